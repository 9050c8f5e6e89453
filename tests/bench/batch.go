package main

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/runtime"
)

const batchSize = 500

type emitter interface {
	Emit(context.Context, string, runtime.Message, ...runtime.EmitOptions) (string, error)
	EmitAll(context.Context, []runtime.Emission, string) ([]string, error)
}

func init() {
	for _, store := range stores {
		for _, via := range []string{"go", "http"} {
			newSetup := func(messagesPerCall int) setupFunc {
				return func(e *env) round {
					rt := e.openRuntime(store.open, "echo")
					if via == "http" {
						return measureSingleProducer(e, rt, e.newClient(e.serveAPI(rt)), messagesPerCall)
					}
					return measureSingleProducer(e, rt, rt, messagesPerCall)
				}
			}
			register(scenario{name: "target/batch/" + via + "/" + store.name, subject: newSetup(batchSize), peer: "single emits", baseline: newSetup(1), target: 10})
		}
	}
}

// measureSingleProducer times messages until they are accepted, while the channel runs, and then checks each outcome.
func measureSingleProducer(e *env, rt *runtime.Runtime, target emitter, messagesPerCall int) round {
	inputs := generateOrders(e)
	emissions := make([]runtime.Emission, messagesPerCall)
	return func() (s sample) {
		var ids []string
		s.allocations = countAllocations(func() {
			for s.elapsed < serialRoundDuration {
				for i := range emissions {
					emissions[i] = runtime.Emission{Channel: "echo", Message: runtime.Message{Document: inputs.at(len(ids) + i)}}
				}
				accepted, start := make([]string, 1), time.Now()
				var err error
				if messagesPerCall == 1 {
					accepted[0], err = target.Emit(e.ctx, "echo", emissions[0].Message)
				} else {
					accepted, err = target.EmitAll(e.ctx, emissions, "")
				}
				elapsed := time.Since(start)
				e.check(err)
				ids, s.elapsed = append(ids, accepted...), s.elapsed+elapsed
				s.latencies = append(s.latencies, slices.Repeat([]time.Duration{elapsed}, messagesPerCall)...)
			}
		})
		runOnProducers(e, len(s.latencies), func(i int) error {
			status, err := rt.Await(e.ctx, ids[i])
			return cmp.Or(err, inputs.check(i, status.Document))
		})
		return s
	}
}
