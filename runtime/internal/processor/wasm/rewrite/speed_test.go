package rewrite

import (
	"slices"
	"testing"
	"time"

	"github.com/tetratelabs/wazero/api"

	"github.com/sluice/sluice/internal/guestbuild"
)

// BenchmarkGoGuest alternates between the original and the rewritten module and compares their median times, a ratio that is
// stable on a busy machine.
func BenchmarkGoGuest(b *testing.B) {
	wasm := guestbuild.BuildGo(b, "testdata/workload")
	h := newCompilerRuntime(b)
	instances := []api.Module{h.instantiateBinary(b, wasm), h.instantiateBinary(b, mustRewrite(b, wasm).Binary)}
	for name, arg := range map[string]uint64{"transform": 1, "hash": 100, "shuffle": 1000} {
		b.Run(name, func(b *testing.B) {
			functions := []api.Function{instances[0].ExportedFunction(name), instances[1].ExportedFunction(name)}
			var times [2][]time.Duration
			h.yieldCount = 0
			for b.Loop() {
				for index, function := range functions {
					start := time.Now()
					if _, err := function.Call(b.Context(), arg); err != nil {
						b.Fatal(err)
					}
					times[index] = append(times[index], time.Since(start))
				}
			}
			original, rewritten := getMedian(times[0]), getMedian(times[1])
			b.ReportMetric(original, "original-ns")
			b.ReportMetric(rewritten, "rewritten-ns")
			b.ReportMetric(original/rewritten, "speedup")
			b.ReportMetric(float64(h.yieldCount)/float64(b.N), "yields/op")
		})
	}
}

func getMedian(times []time.Duration) float64 {
	slices.Sort(times)
	return float64(times[len(times)/2])
}
