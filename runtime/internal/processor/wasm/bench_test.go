package wasm

import (
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/internal/guestbuild"
)

func BenchmarkEcho(b *testing.B) {
	for name, spec := range map[string]ModuleSpec{"go": newSpec(guestbuild.BuildGo(b, "testdata/echo")), "wat": newWATSpec(b, echoWAT)} {
		m := prepareModule(b, newEngine(b, EngineConfig{}), spec)
		b.Run(name, func(b *testing.B) {
			fresh, _ := newTask(b, strings.Repeat("x", 1024), time.Hour)
			task := *fresh
			b.ReportAllocs()
			for b.Loop() {
				task = *fresh
				if result := m.Run(abi.StepProcess, &task); result.Err != nil || len(task.Body.Bytes) != 1024 || !task.IsWritten {
					b.Fatal(result)
				}
			}
		})
	}
}
