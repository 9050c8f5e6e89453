package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/sluice/sluice/runtime"
)

const (
	searchChannel     = "orders"
	smallSearchCount  = 1000
	scannedCount      = 50_000
	targetScansPerSec = 100_000
)

func init() {
	for _, store := range stores {
		register(scenario{
			name: "target/search/key/" + store.name, subject: func(e *env) round { return lookUpKeys(e, store, backlog) },
			peer: "Sluice, 1,000 messages", baseline: func(e *env) round { return lookUpKeys(e, store, smallSearchCount) }, target: 0.5, byLatency: true,
		})
		register(scenario{
			name: "target/search/text/" + store.name, subject: func(e *env) round { return scanText(e, store) },
			peer: "100,000 messages a second", target: 1,
			baseline: func(*env) round {
				return func() sample { return newScanSample(scannedCount * time.Second / targetScansPerSec) }
			},
		})
		register(scenario{
			name: "target/search/indexed-emit/" + store.name, subject: emitWithIndex(store, "/id"),
			peer: "Sluice, no index", baseline: emitWithIndex(store), target: 0.8,
		})
	}
}

// fillSearchChannel returns a runtime with count queued messages.
func fillSearchChannel(e *env, store storeKind, count int, index []string, getDocument func(i int) []byte) *runtime.Runtime {
	rt := e.openRuntime(store.open)
	must(rt.Channels().Put(e.ctx, searchChannel, runtime.Settings{Processor: "external", Index: index, MaxDepth: int64(count) + 1}))
	for first := 0; first < count; first += fillBatchSize {
		emissions := make([]runtime.Emission, min(fillBatchSize, count-first))
		for i := range emissions {
			emissions[i] = runtime.Emission{Channel: searchChannel, Message: runtime.Message{Document: getDocument(first + i)}}
		}
		must(rt.EmitAll(e.ctx, emissions, ""))
	}
	return rt
}

func lookUpKeys(e *env, store storeKind, count int) round {
	rt := fillSearchChannel(e, store, count, []string{"/id"}, func(i int) []byte { return fmt.Appendf(nil, `{"id":%d}`, i) })
	random, key := rand.New(rand.NewPCG(seed, 0)), ""
	return e.newSerialRound(func(int) (runtime.Page[runtime.Item], error) {
		key = fmt.Sprint(random.IntN(count))
		return rt.Messages().Search(e.ctx, runtime.Filter{Key: key})
	}, func(_ int, page runtime.Page[runtime.Item]) error {
		if len(page.Items) != 1 || page.Items[0].Indexed["/id"] != key {
			return fmt.Errorf("the key %s found %+v, expected one message", key, page.Items)
		}
		return nil
	})
}

// scanText searches all pages for the text of the oldest message. Each message counts as one operation.
func scanText(e *env, store storeKind) round {
	inputs := generateOrders(e)
	rt := fillSearchChannel(e, store, scannedCount, nil, func(i int) []byte {
		if i == 0 {
			return []byte("sku-needle")
		}
		return inputs.at(i)
	})
	return func() sample {
		start, matchCount := time.Now(), 0
		for cursor, hasMore := "", true; hasMore; hasMore = cursor != "" {
			page := must(rt.Messages().Search(e.ctx, runtime.Filter{Text: "sku-needle"}, runtime.PageOptions{Cursor: cursor}))
			matchCount, cursor = matchCount+len(page.Items), page.Next
		}
		if matchCount != 1 {
			e.Fatalf("the scan found %d messages, expected 1", matchCount)
		}
		return newScanSample(time.Since(start))
	}
}

func newScanSample(elapsed time.Duration) sample {
	s := sample{elapsed: elapsed, latencies: make([]time.Duration, scannedCount)}
	for i := range s.latencies {
		s.latencies[i] = elapsed / scannedCount
	}
	return s
}

// emitWithIndex is emitOnSluice with an index setting, and with a new random id in each order.
func emitWithIndex(store storeKind, index ...string) setupFunc {
	return func(e *env) round {
		rt, orders, random := e.openRuntime(store.open, "echo"), generateOrders(e), rand.New(rand.NewPCG(seed, 1))
		must(rt.Channels().Put(e.ctx, "echo", runtime.Settings{Index: index}))
		return func() sample {
			inputs := make(documents, roundMessages)
			for i := range inputs {
				inputs[i] = bytes.Clone(orders.at(i))
				_, afterPrefix, _ := bytes.Cut(inputs[i], []byte("order-"))
				copy(afterPrefix, fmt.Sprintf("%08x", random.Uint32()))
			}
			return measureEmitRound(e, rt, inputs)
		}
	}
}
