//go:build !wasip1

package guest_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/abi"
)

func TestModule(t *testing.T) {
	h := newStubHost(t)

	t.Run("steps lists what was registered", func(t *testing.T) {
		steps, err := h.module.ExportedFunction(abi.ExportSteps).Call(t.Context())
		if err != nil || abi.Step(steps[0]) != abi.StepProcess {
			t.Errorf("got %v and the error %v, expected %d", steps, err, abi.StepProcess)
		}
	})
	t.Run("an echo changes few pages", func(t *testing.T) {
		h.runMessage(t, strings.Repeat("e", 1024))
		if pages := h.countChangedPages(); pages > 6 {
			t.Errorf("changed %d pages, expected at most 6", pages)
		}
	})
	t.Run("documents of any size echo without growing memory", func(t *testing.T) {
		for _, size := range []int{1, 0, 64 << 10, 64<<10 + 1, 1 << 20} {
			document := strings.Repeat("d", size)
			if h.runMessage(t, document); string(h.output) != document || len(h.memory()) != len(h.image) {
				t.Errorf("%d bytes: got %d bytes, and memory grew from %d to %d", size, len(h.output), len(h.image), len(h.memory()))
			}
		}
	})
	t.Run("every source of randomness differs between messages", func(t *testing.T) {
		seen := map[string]bool{}
		for range 20 {
			h.runMessage(t, "random")
			for value := range strings.SplitSeq(string(h.output), "|") {
				if seen[value] {
					t.Fatalf("the value %s was generated twice", value)
				}
				seen[value] = true
			}
		}
	})
	t.Run("a panic shows its message", func(t *testing.T) {
		if verdict := h.runMessage(t, "panic"); verdict != abi.Failed || h.errorText != "panic: out of cheese" {
			t.Errorf("got verdict %d and %q, expected %d and the panic's message", verdict, h.errorText, abi.Failed)
		}
	})
	t.Run("a retry delay rounds up", func(t *testing.T) {
		if verdict := h.runMessage(t, "retry"); verdict != abi.Retry || h.errorText != "busy" || h.retryMillis != 2 {
			t.Errorf(`got verdict %d and %q after %d ms, expected %d and "busy" after 2 ms`, verdict, h.errorText, h.retryMillis, abi.Retry)
		}
	})
	t.Run("a call sends options and reads a long answer", func(t *testing.T) {
		h.runMessage(t, "call")
		expectedOutput, expectedOptions := longValue+" [success low] map[a:A b.c:B.C]", []string{"pass=order", "timeout=1s"}
		if string(h.output) != expectedOutput || !slices.Equal(h.options, expectedOptions) {
			t.Errorf("got %q with %v, expected %q with %v", h.output, h.options, expectedOutput, expectedOptions)
		}
	})
	// Last, because this host cannot shrink memory again.
	t.Run("garbage is collected within a small limit", func(t *testing.T) {
		if verdict := h.runMessage(t, "garbage"); verdict != abi.Succeeded {
			t.Errorf("got verdict %d and %q, expected %d", verdict, h.errorText, abi.Succeeded)
		}
	})
}

func BenchmarkEcho(b *testing.B) {
	h := newStubHost(b)
	h.runMessage(b, strings.Repeat("e", 1024))
	pages := h.countChangedPages()
	ctx, stack := b.Context(), make([]uint64, 1)
	for b.Loop() {
		if err := h.reseed.CallWithStack(ctx, stack); err != nil {
			b.Fatal(err)
		}
		if err := h.process.CallWithStack(ctx, stack); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(pages), "pages")
	b.ReportMetric(float64(len(h.image)), "image-bytes")
}
