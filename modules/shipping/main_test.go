package main

import (
	_ "embed"
	"testing"

	"github.com/sluice/sluice/modules/internal/filetest"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/runtime/runtimetest"
)

//go:embed order.json
var sample []byte

func TestPendingNotificationStartsMessageAfterDeploy(t *testing.T) {
	rt, ctx := runtimetest.New(t), t.Context()
	if _, err := rt.Notifications().Put(ctx, "approved", runtime.NotifyConfig{Schema: []byte("{}")}); err != nil {
		t.Fatal(err)
	}
	if _, err := rt.Notify(ctx, "approved", "A-1001", sample); err != nil {
		t.Fatal(err)
	}
	rt.DeployGo("shipping", ".", filetest.LoadSettings(t))
	rt.Advance(0)
	labels, err := rt.Outcomes().List(ctx, "shipping", runtime.QueueSuccess)
	if err != nil || len(labels.Items) != 1 {
		t.Fatalf("got %+v, %v", labels, err)
	}
	label, err := rt.Status(ctx, labels.Items[0].ID)
	if err != nil || string(label.Document) != `{"order":"A-1001","insured":true}` {
		t.Errorf("got %q, %v", label.Document, err)
	}
}
