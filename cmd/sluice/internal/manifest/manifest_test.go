package manifest

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func readText(text string) (*Manifest, error) {
	m, err := Read("m.yaml", strings.NewReader(text))
	if err == nil {
		err = m.getErrors()
	}
	if validationErrors, ok := errors.AsType[ValidationErrors](err); ok {
		err = errors.New(validationErrors[0].String())
	}
	return m, err
}

func TestReadAcceptsEveryEncodingAndLineEnding(t *testing.T) {
	const plain = "# café\nschedules:\n  s:\n    cron: '@daily' # why\n\n    document: |\n      é\n      007\n"
	expected, err := readText(plain)
	if err != nil || expected.Schedules["s"].Document != "é\n007\n" {
		t.Fatalf("got %+v and %v, expected the document %q", expected, err, "é\n007\n")
	}
	utf16Text, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	for _, text := range []string{"\ufeff" + plain, strings.ReplaceAll(plain, "\n", "\r\n"), strings.ReplaceAll(plain, "\n", "\r"), utf16Text, plain + "---\n"} {
		if got, err := readText(text); err != nil || !reflect.DeepEqual(got.content, expected.content) || !reflect.DeepEqual(got.lines, expected.lines) {
			t.Errorf("%q: got %+v and %v, expected %+v", text, got, err, expected)
		}
	}
}

func TestReadErrorsNameTheirCause(t *testing.T) {
	aliasBomb := []byte("x-0: &a0 [a, a]\n")
	for i := range 60 {
		aliasBomb = fmt.Appendf(aliasBomb, "x-%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for text, expected := range map[string]string{
		"":                                   "m.yaml:1: the manifest is empty",
		"channels:\n\ta: {}":                 "m.yaml:2: the line is indented with a tab",
		"channels:\n  caf\xe9: {}":           "m.yaml:2: this is not UTF-8",
		"channels:\n  a: {}\n  a: {}":        "m.yaml:3: ",
		"channels: {a: {}, a: {}}":           "m.yaml:1: ",
		"channels: {}\n---\nchannels: {}":    "m.yaml:3: a second YAML document",
		"channels: &self {a: *self}":         "no anchor",
		"channels: *hunter2":                 "m.yaml:1: this alias has no anchor",
		strings.Repeat("[", 100_000):         "depth",
		`channels: "\uFDD0"`:                 "noncharacter",
		"x-a: ! b":                           "no YAML tags",
		"x-a: 1\nx-b: a\x1b":                 "m.yaml:2: the line has a control character",
		"channels: !!binary aGk=":            "no YAML tags",
		"channels: [":                        "not valid YAML",
		"- a":                                "must be a mapping",
		"channels: {a: {timeout: [1s]}}":     "must be a duration",
		"channels: {a: {allow: {state: y}}}": "must be true or false",
		"channels: {a: {schema: {a: 0x1F}}}": "not a JSON number",
		"channels: {a: {secrets: hunter2}}":  "not text",
		string(aliasBomb):                    "aliases expanded",
		strings.Repeat("[", 100) + strings.Repeat("]", 100):                              "nest more than",
		strings.Repeat("- ", 100):                                                        "nest more than",
		"? " + strings.Repeat("k", 100_000) + "\n: [" + strings.Repeat("a,", 1000) + "]": "under long keys",
		strings.Repeat("- k: 1\n", maxKeys+1):                                            "keys: split it",
		"channels:\u00a0{}":                                                              "no-break space",
		strings.Repeat("#", maxFileBytes+1):                                              "larger than 1MiB",
	} {
		if _, err := readText(text); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%.60q: got %v, expected %q", text, err, expected)
		}
	}
}

func TestReadExamplesManifest(t *testing.T) {
	const path = "../../../../modules/sluice.yaml"
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	m, err := Read(path, file)
	if err != nil || len(m.errors) > 0 {
		t.Fatalf("got %+v and %v, expected no errors", m, err)
	}
	for name, channel := range m.Channels {
		if _, err := os.Stat(m.resolvePath(channel.Module)); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestReadPreservesScalarText(t *testing.T) {
	for source, expected := range map[string]string{
		"007": "007", "1.10": "1.10", "no": "no", "True": "True", "1_000": "1_000", "2027-01-02": "2027-01-02", "0x1F": "0x1F",
		"https://a.test:8/b?c=d": "https://a.test:8/b?c=d", "a\u2028b": "a\u2028b", "'a\u0085b'": "a\u0085b", "<<": "<<",
		`"a\/b"`: "a/b", `"\ud83d\ude00"`: "😀", `'\ud83d\ude00'`: `\ud83d\ude00`, `"\\ud83d\\ude00"`: `\ud83d\ude00`, `"\\\uD83D\uDE00"`: `\😀`,
	} {
		for _, layout := range []string{"schedules: {s: {document: %s}}", "%%YAML 1.2\n---\nschedules:\n  s:\n    document: %s\n", "{\n\t\"schedules\": {\n\t\t\"s\": {\"document\": %s}\n\t}\n}"} {
			text := fmt.Sprintf(layout, source)
			if m, err := readText(text); err != nil {
				t.Errorf("%q: got %v, expected %q", text, err, expected)
			} else if got := m.Schedules["s"].Document; got != expected {
				t.Errorf("%q: got %q, expected %q", text, got, expected)
			}
		}
	}
}

func TestExplicitKeysOverrideMergedKeys(t *testing.T) {
	m, err := readText("x-a: &a {cron: a, channel: a}\nx-b: &b {channel: b, document: b}\nschedules:\n  s:\n    <<: [*a, *b]\n    cron: own\n")
	if err != nil {
		t.Fatal(err)
	}
	s := m.Schedules["s"]
	if got, expected := fmt.Sprintln(s.Cron, s.Channel, s.Document, m.lines["schedules.s.cron"]), "own a b 6\n"; got != expected {
		t.Errorf("got %q, expected %q", got, expected)
	}
}
