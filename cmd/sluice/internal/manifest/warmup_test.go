package manifest

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/runtime/runtimetest"
)

func TestChangedSampleIsDeployed(t *testing.T) {
	directory, rt := t.TempDir(), runtimetest.New(t, runtime.Config{})
	module := guestbuild.AssembleWAT(t, `(module (memory (export "memory") 1) (func (export "process") (result i32) (i32.const 0)))`)
	for i, step := range []struct {
		sample   string
		expected Action
	}{{"1", Created}, {"1", Unchanged}, {"2", Updated}} {
		for name, content := range map[string][]byte{"a.wasm": module, "a.json": []byte(step.sample)} {
			if err := os.WriteFile(filepath.Join(directory, name), content, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		m, err := Read(filepath.Join(directory, "m.yaml"), strings.NewReader("channels: {a: {module: a.wasm, warmup: [a.json]}}"))
		if err != nil {
			t.Fatal(err)
		}
		plan, err := m.Plan(t.Context(), NewLocalTarget(rt.Runtime), runtimetest.New(t, runtime.Config{}).Runtime, io.Discard)
		if err != nil {
			t.Fatal(err)
		}
		if err := plan.Apply(t.Context()); err != nil || plan.Changes[0].Action != step.expected {
			t.Errorf("step %d: got %s and the error %v, expected %s", i, plan.Changes[0].Action, err, step.expected)
		}
		info, err := rt.Channels().Get(t.Context(), "a")
		if expected := (runtime.Warmup{{Document: []byte(step.sample), ContentType: "application/json"}}).Hash(); err != nil || info.WarmupHash != expected {
			t.Errorf("step %d: got the hash %q and the error %v, expected %q", i, info.WarmupHash, err, expected)
		}
	}
}
