package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestMessageTypeFollowsFileExtension(t *testing.T) {
	for name, expected := range map[string]string{"a.csv": "text/csv", "a.dat": "application/json"} {
		path := filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(path, []byte("17"), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := new(messageFlags).readMessage([]string{path}); err != nil || got.ContentType != expected {
			t.Errorf("%s: got the type %q and the error %v, expected %q", name, got.ContentType, err, expected)
		}
	}
}
