// Package telemetry runs the Rust example as a compiled module.
package telemetry

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/modules/internal/filetest"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/runtime/runtimetest"
)

func TestSampleBatchReturnsExpectedSummary(t *testing.T) {
	rt := runtimetest.New(t)
	if _, err := rt.Deploy(t.Context(), runtime.Channel{Name: "telemetry", Module: guestbuild.BuildRust(t, ".")}); err != nil {
		t.Fatal(err)
	}
	result, err := rt.Call(t.Context(), "telemetry", runtime.Message{Document: []byte(filetest.ReadFile(t, "batch.json"))})
	if expected := strings.TrimSpace(filetest.ReadFile(t, "summary.json")); err != nil || string(result.Document) != expected {
		t.Errorf("got %s (%v, %q)\nexpected %s", result.Document, err, result.ErrorDetail, expected)
	}
}
