package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/sluice/sluice/runtime"
)

const orderedMessages = 3

// newEchoOperation times exchange, which must return its document unchanged.
func (t trial) newEchoOperation(name string, exchange func(name string, document []byte) runtime.Result) operation {
	return func(i int, timed func(func())) {
		var result runtime.Result
		timed(func() { result = exchange(name, t.inputs.at(i)) })
		t.expectEcho(i, result)
	}
}

func (t trial) expectEcho(i int, result runtime.Result) {
	if result.ErrorDetail != "" {
		t.Fatalf("message %d failed: %s", i, result.ErrorDetail)
	}
	t.check(t.inputs.check(i, result.Document))
}

func (t trial) call(channel string, document []byte) runtime.Result {
	return must(t.Call(t.ctx, channel, runtime.Message{Document: document}))
}

func (t trial) emit(channel string, document []byte, options ...runtime.EmitOptions) (id string) {
	return must(t.Emit(t.ctx, channel, runtime.Message{Document: document}, options...))
}

func (t trial) await(id string) runtime.Result { return must(t.Await(t.ctx, id)).Result }

func (t trial) emitAndAwait(channel string, document []byte) runtime.Result {
	return t.await(t.emit(channel, document))
}

func (t trial) emitAndFollow(channel string, document []byte) runtime.Result {
	t.emit(channel, document)
	return runtime.Result{Document: t.probe.next().document}
}

func (t trial) request(channel string, document []byte) runtime.Result {
	return must(t.Request(t.ctx, channel, runtime.Message{Document: document}, runtime.RequestOptions{Sync: true})).Result
}

func (t trial) requestAndReply(channel string, document []byte) runtime.Result {
	id := must(t.Request(t.ctx, channel, runtime.Message{Document: []byte("{}")})).ID
	t.check(t.Reply(t.ctx, runtime.Reply{Service: channel, ID: id, Data: document, IsSuccess: true}))
	return t.await(id)
}

func (t trial) notifyAndWait(config string, data []byte) (result runtime.Result) {
	must(t.Notify(t.ctx, config, "key", data))
	if notification := must(t.Wait(t.ctx, config, "key", time.Minute)); notification != nil {
		result.Document = notification.Data
	}
	return result
}

func (t trial) orderedEmit() operation {
	return func(i int, timed func(func())) {
		var ids []string
		var last runtime.Result
		timed(func() {
			for n := range orderedMessages {
				ids = append(ids, t.emit("echo", t.inputs.at(i+n), runtime.EmitOptions{OrderKey: "key"}))
			}
			last = t.await(ids[orderedMessages-1])
		})
		t.expectEcho(i+orderedMessages-1, last)
		for n, id := range ids[:orderedMessages-1] {
			// The earlier messages share the last one's ordering key, so they have finished.
			t.expectEcho(i+n, must(t.rt.Status(t.ctx, id)).Result)
		}
	}
}

// emitPastConcurrencyLimit emits more messages than the channel may run at once.
func (t trial) emitPastConcurrencyLimit() operation {
	return func(i int, timed func(func())) {
		var ids [orderedMessages]string
		var results [orderedMessages]runtime.Result
		timed(func() {
			for n := range ids {
				ids[n] = t.emit("concurrency-limited", t.inputs.at(i+n))
			}
			for n, id := range ids {
				results[n] = t.await(id)
			}
		})
		for n, result := range results {
			t.expectEcho(i+n, result)
		}
	}
}

func (t trial) externalWorker() operation {
	ctx, stop := context.WithCancel(t.ctx)
	var worker sync.WaitGroup
	worker.Go(func() {
		if err := t.work(ctx, "external"); ctx.Err() == nil {
			fmt.Fprintln(os.Stderr, "the external worker stopped:", err)
		}
	})
	t.Cleanup(worker.Wait)
	t.Cleanup(stop)
	return t.newEchoOperation("external", t.request)
}

func (t trial) records() operation {
	size, block := len(t.inputs.at(0)), generateOrderLines(true)
	file := append([]byte(linesHeader), bytes.Repeat(block, size/len(block)+1)...)[:size]
	file = file[:bytes.LastIndexByte(file, '\n')+1]
	rows := bytes.Count(file, []byte("\n")) - 1
	return func(_ int, timed func(func())) {
		var result runtime.Result
		timed(func() { result = t.emitAndAwait(linesChannel, file) })
		// A large result comes as a reference, and the command line gives no registers.
		if result.Registers["called.accepted"] != strconv.Itoa(rows) && bytes.Count(result.Document, []byte("}\n")) != rows {
			t.Fatalf("not all of %d rows were accepted: %v %s", rows, result.Registers, result.ErrorDetail)
		}
	}
}

func (t trial) state() operation {
	t.call(t.deployGuest("state"), t.inputs.at(0))
	return func(i int, timed func(func())) {
		var result runtime.Result
		timed(func() { result = t.call("state", t.inputs.at(i+1)) })
		t.expectEcho(i, result)
	}
}
