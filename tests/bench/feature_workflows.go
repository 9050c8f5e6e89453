package main

import (
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/tests/bench/guests/steps"
)

func (t trial) emitWaitingMessage(channel string, i int) (id string) {
	id = must(t.rt.Emit(t.ctx, channel, runtime.Message{Document: t.inputs.at(i)}))
	t.waitUntilWaiting(id)
	return id
}

func (t trial) waitUntilWaiting(id string) (status runtime.Status) {
	t.waitUntil(func() bool {
		if status = must(t.rt.Status(t.ctx, id)); !status.Finished.IsZero() {
			t.Fatalf("the message is %s, expected waiting: %s", status.State, status.ErrorDetail)
		}
		return status.State == runtime.Waiting
	})
	return status
}

// resume times a parked message from its notification to its outcome.
func (t trial) resume() operation {
	channel := t.deployGuest("resume")
	return func(i int, timed func(func())) {
		id := t.emitWaitingMessage(channel, i)
		var result runtime.Result
		timed(func() {
			must(t.Notify(t.ctx, signalConfig, "resume", []byte("{}")))
			result = t.await(id)
		})
		t.expectEcho(i, result)
	}
}

// repeatWait times a message that passes each of its notifications to the probe, which gets one before the next is sent.
func (t trial) repeatWait() operation {
	channel := t.deployGuest("repeated-wait")
	return func(i int, timed func(func())) {
		var received [steps.Count][]byte
		var result runtime.Result
		timed(func() {
			id := t.emit(channel, t.inputs.at(i))
			for n := range received {
				must(t.Notify(t.ctx, signalConfig, "repeated-wait", t.inputs.at(i+n)))
				received[n] = t.probe.next().document
			}
			result = t.await(id)
		})
		t.expectEcho(i, result)
		for n, document := range received {
			t.check(t.inputs.check(i+n, document))
		}
	}
}

// upgradeWaitingMessage moves one message between two versions, which are deployed in turn.
func (t trial) upgradeWaitingMessage() operation {
	id := t.emitWaitingMessage(t.deployGuest("resume"), 0)
	t.Cleanup(func() { _ = t.rt.Cancel(t.common.ctx, id) })
	return func(i int, timed func(func())) {
		expected := must(t.rt.Deploy(t.ctx, t.buildChannel("resume", (i+1)%2))).Version
		timed(func() { t.check(t.Upgrade(t.ctx, id)) })
		if version := t.waitUntilWaiting(id).Version; version != expected {
			t.Fatalf("the upgraded message has version %s, expected %s", version, expected)
		}
	}
}

// restartWaitingMessage times a waiting message from its restart until it waits again.
func (t trial) restartWaitingMessage() operation {
	id := t.emitWaitingMessage(t.deployGuest("resume"), 0)
	t.Cleanup(func() { _ = t.rt.Cancel(t.common.ctx, id) })
	return func(_ int, timed func(func())) {
		before, after := t.waitUntilWaiting(id), runtime.Status{}
		timed(func() {
			t.check(t.Redrive(t.ctx, id, runtime.RedriveOptions{Restart: true}))
			after = t.waitUntilWaiting(id)
		})
		if !after.WaitingFor.Since.After(before.WaitingFor.Since) {
			t.Fatalf("the restarted message waits since %s, expected a time after %s", after.WaitingFor.Since, before.WaitingFor.Since)
		}
	}
}
