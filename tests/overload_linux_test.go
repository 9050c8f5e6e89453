package tests

import (
	"testing"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/tests/harness"
	"github.com/sluice/sluice/tests/overload"
)

func TestOverloadedNodeStaysWithinMemoryCapAndServesOtherTenant(t *testing.T) {
	for _, load := range overload.Loads {
		t.Run(load.Name, func(t *testing.T) {
			server := harness.New(t, harness.Options{})
			node := overload.Node{Token: harness.Token, Restart: func(memory runtime.Size) (string, int) {
				if server.Process != nil {
					server.Stop()
				}
				server.Args = []string{"--memory", memory.String()}
				server.Start()
				return server.URL, server.PID()
			}}
			result, err := node.Measure(t.Context(), load, load.TestCount, overload.EchoModule())
			harness.RequireNoError(t, err)
			t.Logf("%+v", result)
			if result.PeakResident > load.MemoryCap() {
				t.Errorf("the peak resident size is %s, expected at most %s", result.PeakResident, load.MemoryCap())
			}
			if result.ServedCount == 0 && !load.IsEndless {
				t.Errorf("all %d requests were rejected, expected at least one to be served", result.RejectedCount)
			}
		})
	}
}
