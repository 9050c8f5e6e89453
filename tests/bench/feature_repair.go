package main

import (
	"encoding/json"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/tests/bench/guests/steps"
	"github.com/sluice/sluice/tests/bench/guests/work"
)

const listedMessages = 5

func (t trial) emitFailingMessage(channel string, i int) (id string) {
	id = must(t.rt.Emit(t.ctx, channel, runtime.Message{Document: t.inputs.at(i)}))
	must(t.rt.Await(t.ctx, id))
	return id
}

func (t trial) list() operation {
	channel := t.deployGuest("fail")
	for i := range listedMessages {
		t.emitFailingMessage(channel, i)
	}
	return func(_ int, timed func(func())) {
		var page runtime.Page[runtime.Item]
		timed(func() { page = must(t.List(t.ctx, channel, runtime.QueueFailure)) })
		if len(page.Items) != listedMessages {
			t.Fatalf("%d failures are listed, expected %d", len(page.Items), listedMessages)
		}
	}
}

// redrive times a failed message from its redrive to its next failure.
func (t trial) redrive() operation {
	id := t.emitFailingMessage(t.deployGuest("fail"), 0)
	return func(_ int, timed func(func())) {
		before := must(t.rt.Status(t.ctx, id)).Finished
		timed(func() {
			t.check(t.Redrive(t.ctx, id))
			t.await(id)
		})
		// Stored times may be too coarse to tell two quick runs apart.
		if after := must(t.rt.Status(t.ctx, id)); after.State != runtime.Failed || after.Finished.Before(before) {
			t.Fatalf("the redriven message is %s, since %s", after.State, after.Finished)
		}
	}
}

// fillIndexedChannel stores listedMessages failures. It returns the id of the oldest, and the order id that only that one has.
func (t trial) fillIndexedChannel() (id, orderID string) {
	channel := t.deployGuest("indexed")
	id = t.emitFailingMessage(channel, 0)
	for range listedMessages - 1 {
		t.emitFailingMessage(channel, 1)
	}
	var order work.Order
	t.check(json.Unmarshal(t.inputs.at(0), &order))
	return id, order.ID
}

func (t trial) searchByKey() operation {
	id, orderID := t.fillIndexedChannel()
	return t.newSearchOperation(runtime.Filter{Channel: "indexed", Key: orderID}, id)
}

func (t trial) searchByText() operation {
	id, orderID := t.fillIndexedChannel()
	return t.newSearchOperation(runtime.Filter{Channel: "indexed", Text: orderID}, id)
}

// newSearchOperation follows the cursor, since a page ends after a bounded scan even if it has no match.
func (t trial) newSearchOperation(filter runtime.Filter, expectedID string) operation {
	return func(_ int, timed func(func())) {
		var found []runtime.Item
		timed(func() {
			for cursor, hasMore := "", true; hasMore; hasMore = cursor != "" {
				page := must(t.messages.Search(t.ctx, filter, runtime.PageOptions{Cursor: cursor}))
				found, cursor = append(found, page.Items...), page.Next
			}
		})
		if len(found) != 1 || found[0].ID != expectedID {
			t.Fatalf("the filter %+v found %d messages, expected only %s", filter, len(found), expectedID)
		}
	}
}

// repairByFilter times a redrive of the one failure that has a text, until it has failed again.
func (t trial) repairByFilter() operation {
	id, orderID := t.fillIndexedChannel()
	return func(_ int, timed func(func())) {
		var result runtime.RepairResult
		timed(func() {
			result = must(t.messages.Redrive(t.ctx, runtime.Filter{Channel: "indexed", Text: orderID}))
			t.await(id)
		})
		if result.Count != 1 {
			t.Fatalf("the repair changed %d messages, expected 1", result.Count)
		}
	}
}

// editFailedMessage times the replacement of a failure's document, until it has failed again.
func (t trial) editFailedMessage() operation {
	id := t.emitFailingMessage(t.deployGuest("fail"), 0)
	return func(i int, timed func(func())) {
		timed(func() {
			t.check(t.Redrive(t.ctx, id, runtime.RedriveOptions{Edit: &runtime.InputEdit{Document: t.inputs.at(i + 1)}}))
			t.await(id)
		})
		t.check(t.inputs.check(i+1, must(t.rt.Outcomes().Get(t.ctx, id)).Input.Document))
	}
}

func (t trial) readFlow() operation {
	id := t.emit(t.deployGuest("fan-out"), t.inputs.at(0))
	t.expectEcho(0, t.await(id))
	return func(_ int, timed func(func())) {
		var page runtime.Page[runtime.FlowNode]
		timed(func() { page = must(t.messages.Flow(t.ctx, id)) })
		if expected := 1 + steps.Count; len(page.Items) != expected {
			t.Fatalf("the flow has %d members, expected %d", len(page.Items), expected)
		}
	}
}
