package server_test

import (
	"testing"

	"github.com/sluice/sluice/runtime"
)

func TestSuspensionRefusesWebhooksAndEndpoints(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	_, secret, err := f.client.Hooks().Create(ctx, runtime.HookSettings{Channel: "echo"})
	requireNoError(t, err)
	must(f.rt.Endpoints().Put(ctx, "echo", runtime.Endpoint{Channel: "echo"}))
	statuses := map[string]int{"POST /hooks/" + secret: 202, "POST /endpoints/default/echo": 200, "POST /v1/channels/echo/call": 200}
	must(f.client.Tenants().Suspend(ctx, "default"))
	f.send("GET /v1/tenants/default", "").assert(t, 200, `"suspended":true`)
	for line := range statuses {
		f.send(line, "hi").assertProblem(t, 423, runtime.ErrSuspended, "")
	}
	must(f.client.Tenants().Resume(ctx, "default"))
	for line, status := range statuses {
		f.send(line, "hi").assert(t, status, "")
	}
}
