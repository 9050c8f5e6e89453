// Package filetest reads the examples' settings and files, and sends record files to a real runtime.
package filetest

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/runtime/runtimetest"
)

// ReadFile returns the content of a file in the test's directory.
func ReadFile(t *testing.T, name string) string {
	t.Helper()
	file, err := os.ReadFile(name)
	requireNoError(t, err)
	return string(file)
}

// LoadSettings returns the settings, from the examples' manifest, of the channel that is named after the test's directory.
func LoadSettings(t *testing.T) runtime.Settings {
	t.Helper()
	var manifest struct{ Channels map[string]runtime.Settings }
	var document any
	requireNoError(t, yaml.Load([]byte(ReadFile(t, "../sluice.yaml")), &document))
	converted, err := json.Marshal(document)
	requireNoError(t, err)
	requireNoError(t, json.Unmarshal(converted, &manifest))
	directory, err := os.Getwd()
	requireNoError(t, err)
	settings, found := manifest.Channels[filepath.Base(directory)]
	if !found {
		t.Fatalf("the manifest has no channel for %s", directory)
	}
	return settings
}

// EmitFile emits a file that has invalid records to a channel with the example's settings.
// It returns the accepted records and the results file.
func EmitFile(t *testing.T, file string) (accepted []string, results string) {
	t.Helper()
	ctx, rt := t.Context(), runtimetest.New(t)
	_, err := rt.Channels().Put(ctx, "example", LoadSettings(t))
	requireNoError(t, err)
	id, err := rt.Emit(ctx, "example", runtime.Message{Document: []byte(file)})
	requireNoError(t, err)
	status, err := rt.Await(ctx, id)
	requireNoError(t, err)
	if status.PayloadRef == "" {
		t.Fatalf("no results file: %v %s", status.Edges, status.ErrorDetail)
	}
	payload, err := rt.Outcomes().Payload(ctx, status.PayloadRef)
	requireNoError(t, err)
	rejected, err := io.ReadAll(payload)
	requireNoError(t, err)
	return strings.FieldsFunc(string(status.Document), func(r rune) bool { return r == '\n' }), string(rejected)
}

// ExpectResultRows checks that the results file has one row for each of substrings, in order, that contains it.
func ExpectResultRows(t *testing.T, results string, substrings ...string) {
	t.Helper()
	rows := strings.Split(strings.TrimSpace(results), "\r\n")[1:]
	if len(rows) != len(substrings) {
		t.Fatalf("the results file has %d rows, expected %d:\n%s", len(rows), len(substrings), results)
	}
	for i, substring := range substrings {
		if !strings.Contains(rows[i], substring) {
			t.Errorf("got the row %s, expected it to contain %s", rows[i], substring)
		}
	}
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
