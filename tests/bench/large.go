package main

import "github.com/sluice/sluice/runtime"

const largeDocumentMegabytes = 16

func init() {
	for _, store := range stores {
		for _, c := range []struct {
			name string
			send documentSender
		}{{"emit", emitAndAwait}, {"request", requestAndWait}} {
			register(scenario{
				name: "target/large/" + c.name + "/" + store.name, subject: measureSplitDocument(store, c.send, 1),
				peer: "sixteen of 1 MB", baseline: measureSplitDocument(store, c.send, largeDocumentMegabytes), target: 0.834,
			})
		}
	}
}

// documentSender passes message through the echo guest, and returns its outcome.
type documentSender func(e *env, rt *runtime.Runtime, message runtime.Message) (runtime.Status, error)

func emitAndAwait(e *env, rt *runtime.Runtime, message runtime.Message) (runtime.Status, error) {
	id, err := rt.Emit(e.ctx, "echo", message)
	if err != nil {
		return runtime.Status{}, err
	}
	return rt.Await(e.ctx, id)
}

func requestAndWait(e *env, rt *runtime.Runtime, message runtime.Message) (runtime.Status, error) {
	return rt.Request(e.ctx, "echo", message, runtime.RequestOptions{Sync: true})
}

// measureSplitDocument times largeDocumentMegabytes of input as one operation, sent as partCount messages.
func measureSplitDocument(store storeKind, send documentSender, partCount int) setupFunc {
	return func(e *env) round {
		rt, inputs := e.openRuntime(store.open, "echo"), generateOrdersOfSize(e, largeDocumentMegabytes*1e6/partCount)
		return e.newSerialRound(func(i int) (status runtime.Status, err error) {
			for part := 0; part < partCount && err == nil; part++ {
				status, err = send(e, rt, runtime.Message{Document: inputs.at(i)})
			}
			return status, err
		}, func(i int, status runtime.Status) error { return inputs.check(i, status.Document) })
	}
}
