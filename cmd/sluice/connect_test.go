package main

import (
	"os"
	"testing"
)

// resolveServer only reads files, so this test opens no connection.
func TestDataDirectoryTokenIsNotSentToRemoteHost(t *testing.T) {
	t.Setenv(tokenVariable, "")
	data := dataDirectory(t.TempDir())
	tokens, err := data.ensureTokens()
	if err != nil {
		t.Fatal(err)
	}
	if err := data.writeLine(addressFile, "http://recorded.invalid", os.Rename); err != nil {
		t.Fatal(err)
	}
	for server, allowed := range map[string]bool{
		"":                               true,
		"http://recorded.invalid":        true,
		"http://localhost:1":             true,
		"http://[::1]:1":                 true,
		"https://other.invalid":          false,
		"http://localhost@other.invalid": false,
	} {
		config, err := (&app{data: string(data), server: server}).resolveServer()
		if (config.Token == tokens[0]) != allowed || (err == nil) != allowed {
			t.Errorf("%q: got the token %q and the error %v, expected allowed=%v", server, config.Token, err, allowed)
		}
	}
}
