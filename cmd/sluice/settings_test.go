package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSettingPairs(t *testing.T) {
	for pair, expected := range map[string]string{
		`retry.maxAttempts=3`:           `{"retry":{"maxAttempts":3}}`,
		`receive.key=17`:                `{"receive":{"key":"17"}}`,
		`routes.a.b=x,y`:                `{"routes":{"a.b":["x","y"]}}`,
		`config.db.port=5432`:           `{"config":{"db.port":"5432"}}`,
		`config.empty=`:                 `{"config":{"empty":""}}`,
		`secrets.key="a=b"`:             `{"secrets":{"key":"\"a=b\""}}`,
		`secrets.key=null`:              `{"secrets":{"key":null}}`,
		`allow.state=true`:              `{"allow":{"state":true}}`,
		`allow.hosts=[::1]:80,*.a.test`: `{"allow":{"hosts":["[::1]:80","*.a.test"]}}`,
		`allow.functions=["sign"]`:      `{"allow":{"functions":["sign"]}}`,
		`allow.channels=17`:             `{"allow":{"channels":["17"]}}`,
		`allow.channels=`:               `{"allow":{"channels":[]}}`,
	} {
		flags := settingsFlags{pairs: []string{pair}}
		if got, err := flags.buildPatch(); string(got) != expected {
			t.Errorf("%s: got %s and %v, expected %s", pair, got, err, expected)
		}
	}
}

func TestSecretsFromFileAndEnvironment(t *testing.T) {
	file := filepath.Join(t.TempDir(), "key")
	if err := os.WriteFile(file, []byte("\ufeff two\nlines\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("THE_KEY", "null")
	flags := settingsFlags{secretFiles: []string{"a=" + file}, secretVariables: []string{"b=THE_KEY"}}
	const expected = `{"secrets":{"a":" two\nlines","b":"null"}}`
	if got, err := flags.buildPatch(); string(got) != expected {
		t.Errorf("got %s and %v, expected %s", got, err, expected)
	}
}

func TestSettingErrorsDoNotRevealSecret(t *testing.T) {
	for _, flags := range []settingsFlags{
		{pairs: []string{"secrets.key:hunter2"}},
		{pairs: []string{"secrets.key=hunter2\xff"}},
		{secretFiles: []string{"key=hunter2"}},
		{secretFiles: []string{"hunter2"}},
		{secretVariables: []string{"key=hunter2"}},
	} {
		if _, err := flags.buildPatch(); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v: got the error %v", flags, err)
		}
	}
}
