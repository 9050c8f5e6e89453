package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/sources/redisstream"
)

const streamRoundEntries = 2 * roundMessages

func init() {
	for _, store := range stores {
		register(scenario{
			name: "target/source/stream/" + store.name,
			subject: func(e *env) round {
				return measureStreamSource(e, redistest.Start(e), e.openRuntime(store.open, "echo"))
			},
			peer: "batch emit", target: 0.7,
			baseline: func(e *env) round {
				rt := e.openRuntime(store.open, "echo")
				return measureSingleProducer(e, rt, rt, batchSize)
			},
		})
	}
}

// measureStreamSource times a new source until it has stored a prefilled stream, while the channel runs, and then waits for every success.
func measureStreamSource(e *env, server *redistest.Server, rt *runtime.Runtime) round {
	inputs, roundCount := generateOrders(e), 0
	return func() (s sample) {
		roundCount++
		name, pipeline := fmt.Sprintf("stream-%04d", roundCount), server.AdminClient().Pipeline()
		for i := range streamRoundEntries {
			pipeline.XAdd(e.ctx, &redis.XAddArgs{Stream: name, Values: []any{"order", inputs.at(i)}})
		}
		_, err := pipeline.Exec(e.ctx)
		e.check(err)
		source, err := redisstream.New(redisstream.Config{URL: server.URL(), Stream: name, Group: "bench", Field: "order"})
		e.check(err)
		s.allocations = countAllocations(func() {
			start := time.Now()
			e.check(rt.StartSource(name, "echo", source))
			e.waitUntil(func() bool { return rt.ListSources()[roundCount-1].Emitted == streamRoundEntries })
			s.elapsed = time.Since(start)
		})
		s.latencies = slices.Repeat([]time.Duration{s.elapsed}, streamRoundEntries)
		e.waitUntil(func() bool {
			stats, err := rt.Stats(e.ctx)
			e.check(err)
			return stats.Channels[0].Queued.ByResult["success"] == uint64(roundCount*streamRoundEntries)
		})
		e.check(server.AdminClient().XTrimMaxLen(e.ctx, name, 0).Err())
		return s
	}
}
