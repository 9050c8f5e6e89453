package server_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
)

func TestIfMatchPreventsLostUpdates(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for path, bodies := range map[string][2]string{
		"/v1/channels/edited":      {`{"secrets": {"key": "first"}}`, `{"secrets": {"key": "second"}}`},
		"/v1/notifications/edited": {`{"ttl": "1h"}`, `{"ttl": "2h"}`},
		"/v1/schedules/edited":     {`{"cron": "@yearly", "channel": "echo"}`, `{"cron": "@monthly", "channel": "echo"}`},
		"/v1/tenants/edited":       {`{"concurrency": 1}`, `{"concurrency": 2}`},
	} {
		put := "PUT " + path
		f.send(put, bodies[0], "If-Match: *").assertProblem(t, 412, runtime.ErrPreconditionFailed, "no longer exists")
		stale := f.send(put, bodies[0], "If-None-Match: *").header.Get(api.HeaderETag)
		f.send("GET "+path, "").assert(t, 200, `"revision":`+stale)
		f.send(put, bodies[1], "If-None-Match: *").assertProblem(t, 412, runtime.ErrPreconditionFailed, "already exists")
		f.send(put, bodies[1], "If-Match: W/"+stale).assertProblem(t, 412, runtime.ErrPreconditionFailed, "weak")
		f.send(put, bodies[1], "If-Match: "+strings.Trim(stale, `"`)).assertProblem(t, 400, runtime.ErrInvalid, "double quotes")

		current := f.send(put, bodies[1], `If-Match: "other", `+stale).header.Get(api.HeaderETag)
		f.send(put, bodies[0], "If-Match: "+stale).assertProblem(t, 412, runtime.ErrPreconditionFailed, "was modified")
		if got := f.send("GET "+path, "").header.Get(api.HeaderETag); got != current || got == stale {
			t.Errorf("%s: got the ETag %s, expected %s, which is not %s", path, got, current, stale)
		}
		if !strings.Contains(path, "tenants") {
			f.send("DELETE "+path, "", "If-Match: "+stale).assertProblem(t, 412, runtime.ErrPreconditionFailed, "was modified")
			f.send("DELETE "+path, "", "If-Match: "+current).assert(t, 204, "")
		}
	}
}

func TestClientSendsPreconditions(t *testing.T) {
	t.Parallel()
	f := newPopulatedFixture(t)
	c, ctx := f.client, t.Context()
	for operation, err := range map[string]error{
		"create channel":  getError(c.Channels().IfMatch("").Put(ctx, "mine", runtime.Settings{})),
		"patch channel":   getError(c.Channels().IfMatch("stale").Patch(ctx, "mine", []byte("{}"))),
		"delete channel":  c.Channels().IfMatch("stale").Delete(ctx, "mine", true),
		"put config":      getError(c.Notifications().IfMatch("stale").Put(ctx, "mine-note", runtime.NotifyConfig{})),
		"delete config":   c.Notifications().IfMatch("stale").Delete(ctx, "mine-note", true),
		"put schedule":    getError(c.Schedules().IfMatch("stale").Put(ctx, "mine", runtime.Schedule{Cron: "@daily", Channel: "mine"})),
		"delete schedule": c.Schedules().IfMatch("stale").Delete(ctx, "mine"),
		"put tenant":      getError(c.Tenants().IfMatch(runtime.AnyRevision).Put(ctx, "absent", runtime.Caps{})),
	} {
		if !errors.Is(err, runtime.ErrPreconditionFailed) {
			t.Errorf("%s: got the error %v, expected precondition_failed", operation, err)
		}
	}
	must(c.Channels().IfMatch(must(c.Channels().Get(ctx, "mine")).Revision).Patch(ctx, "mine", []byte(`{"timeout": "1s"}`)))
}

func getError[T any](_ T, err error) error { return err }

func TestForcedUploadNeedsAnAdmin(t *testing.T) {
	t.Parallel()
	f := newPopulatedFixture(t)
	upload := "PUT /v1/channels/mine-csv/module"
	f.send(upload, string(f.module)).assertProblem(t, 409, runtime.ErrConflict, `processor "csv"`)
	f.send(upload+"?force", string(f.module), f.issueToken("", runtime.RoleDeploy)).assertProblem(t, 403, runtime.ErrForbidden, "admin")
	f.send("GET /v1/channels/mine-csv", "").assert(t, 200, `"records"`)
	if info := must(f.client.Deploy(t.Context(), "mine-csv", f.module, "", runtime.DeployOptions{Force: true})); info.Processor != "wasm" {
		t.Errorf("got the processor %q, expected wasm", info.Processor)
	}
}
