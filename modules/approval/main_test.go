package main

import (
	_ "embed"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/guest-sdk/guesttest"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/runtime/runtimetest"
)

var (
	//go:embed order.json
	sampleOrder []byte
	//go:embed decision.json
	sampleDecision []byte
	//go:embed decision.schema.json
	decisionSchema []byte
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestEscalatesAfterThreeDays(t *testing.T) {
	rt, ctx := runtimetest.New(t), t.Context()
	must(rt.Notifications().Put(ctx, "approval", runtime.NotifyConfig{Schema: decisionSchema}))
	must(rt.Notifications().Put(ctx, "approved", runtime.NotifyConfig{Schema: []byte("{}")}))
	must(rt.Channels().Put(ctx, "inbox", runtime.Settings{Processor: "external"}))
	rt.DeployGo("approval", ".")
	expectRequestsAfter := func(elapsed time.Duration, expected ...string) {
		t.Helper()
		rt.Advance(elapsed)
		var recipients []string
		for job := must(rt.Workers().Claim(ctx, "inbox", 0)); job != nil; job = must(rt.Workers().Claim(ctx, "inbox", 0)) {
			var request approvalRequest
			if err := json.Unmarshal(job.Message.Document, &request); err != nil {
				t.Fatal(err)
			}
			recipients = append(recipients, request.To)
		}
		if !slices.Equal(recipients, expected) {
			t.Fatalf("got requests to %q, expected %q", recipients, expected)
		}
	}

	id := must(rt.Emit(ctx, "approval", runtime.Message{Document: sampleOrder}))
	expectRequestsAfter(0, "manager")
	expectRequestsAfter(71 * time.Hour)
	expectRequestsAfter(time.Hour, "director")
	must(rt.Notify(ctx, "approval", "A-1001", sampleDecision))
	expectRequestsAfter(0)
	if status := must(rt.Status(ctx, id)); !status.Edges.Took("approved") {
		t.Errorf("got %+v, expected the edge approved", status)
	}

	id = must(rt.Emit(ctx, "approval", runtime.Message{Document: []byte(`{"id":"A-1002"}`)}))
	expectRequestsAfter(96*time.Hour, "manager", "director")
	if status := must(rt.Status(ctx, id)); status.State != runtime.Failed || !strings.Contains(status.ErrorDetail, "nobody decided") {
		t.Errorf("got %+v, expected a failure without a decision", status)
	}
	if approved := must(rt.Notifications().Pending(ctx, "approved")).Items; len(approved) != 1 || approved[0].Key != "A-1001" {
		t.Errorf("got %+v, expected one notification for A-1001", approved)
	}
}

func TestRejectedOrderSendsNoNotification(t *testing.T) {
	reject := func(c *guest.Context) error {
		c.SetDocument([]byte(`{"approved":false}`))
		return nil
	}
	got := guesttest.RunQueued(approve, guesttest.Message{Document: sampleOrder}, guesttest.Channels{"inbox": nil, guesttest.NotifyConfig("approval"): reject})
	if !got.Took("rejected") || len(got.Emitted) != 1 || len(got.Notified) != 0 {
		t.Errorf("got %+v, expected the edge rejected, one emit and no notification", got)
	}
}
