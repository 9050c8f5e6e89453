package server_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/runtime"
)

// populatedFixture is a fixture whose default tenant has every kind of resource, each with "mine" in its name.
type populatedFixture struct {
	*fixture
	module   []byte
	channels []string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// issueToken returns the Authorization header of a new token.
func (f *fixture) issueToken(tenant string, role runtime.Role, channels ...string) string {
	f.t.Helper()
	_, secret, err := f.client.Tenant(tenant).Tokens().Issue(f.t.Context(), runtime.Grant{Role: role, Channels: channels})
	requireNoError(f.t, err)
	return "Authorization: Bearer " + secret
}

func newPopulatedFixture(t *testing.T) *populatedFixture {
	f, ctx := &populatedFixture{fixture: newFixture(t), channels: []string{"spare", "mine-deleted", "mine-script", "mine-wasm"}}, t.Context()
	for name, processor := range map[string]string{"mine": "echo", "mine-fail": "fail", "mine-later": "later", "mine-state": "remember", "mine-jobs": "external"} {
		must(f.rt.Channels().Put(ctx, name, runtime.Settings{Processor: processor, Allow: runtime.Allow{State: true}}))
		f.channels = append(f.channels, name)
	}
	f.send("PUT /v1/channels/mine-csv", `{"processor":"csv","records":{"fields":[{"name":"n","type":"integer","min":1}]}}`).assert(t, 200, "")
	f.channels = append(f.channels, "mine-csv")
	for i := range 2 {
		f.module = guestbuild.AssembleWAT(t, fmt.Sprintf(`(module (import "sluice_v1" "document_write" (func (param i32 i32)))
			(memory (export "memory") %d) (func (export "process") (result i32) (i32.const 0)))`, i+1))
		must(f.rt.Deploy(ctx, runtime.Channel{Name: "mine-wasm", Module: f.module}))
	}
	must(f.rt.Call(ctx, "mine-state", runtime.Message{Document: []byte("v"), Registers: runtime.Registers{"key": "k"}}))
	must(f.rt.Notifications().Put(ctx, "mine-note", runtime.NotifyConfig{Schema: []byte("{}")}))
	must(f.rt.Schedules().Put(ctx, "mine", runtime.Schedule{Cron: "@yearly", Channel: "mine"}))
	must(f.rt.Endpoints().Put(ctx, "mine", runtime.Endpoint{Channel: "mine"}))
	return f
}

// createResource creates a resource of this kind for one request to consume, and returns its name or ID.
func (f *populatedFixture) createResource(kind string) string {
	ctx, rt := f.t.Context(), f.rt
	switch kind {
	case "module":
		return string(f.module)
	case "script":
		return must(rt.Deploy(ctx, runtime.Channel{Name: "mine-script", Script: &runtime.Script{Language: runtime.KindJavaScript, Source: "export default () => {}"}})).Name
	case "channel":
		return must(rt.Channels().Put(ctx, "mine-deleted", runtime.Settings{})).Name
	case "tenant":
		return must(rt.Tenants().Put(ctx, "spare", runtime.Caps{})).Name
	case "config":
		return must(rt.Notifications().Put(ctx, "mine-deleted", runtime.NotifyConfig{})).Name
	case "schedule":
		return must(rt.Schedules().Put(ctx, "mine-deleted", runtime.Schedule{Cron: "@yearly", Channel: "mine"})).Name
	case "endpoint":
		return must(rt.Endpoints().Put(ctx, "mine-deleted", runtime.Endpoint{Channel: "mine"})).Name
	case "pending":
		return must(rt.Notify(ctx, "mine-note", "", []byte("{}")))
	case "deferred":
		return must(rt.Request(ctx, "mine-later", runtime.Message{})).ID
	case "failed":
		return must(rt.Await(ctx, f.emit("mine-fail/emit", "broken"))).ID
	case "results":
		return must(rt.Await(ctx, f.emit("mine-csv/emit", "n\n1\nx\n"))).PayloadRef
	case "queued":
		f.emit("mine-jobs/emit", "job")
		return "mine-jobs"
	case "lease":
		return must(rt.Workers().Claim(ctx, f.createResource("queued"), time.Minute)).Lease.Token
	case "token":
		issued, _, err := rt.Tokens().Issue(ctx, runtime.Grant{Role: runtime.RoleRead})
		return must(issued, err).ID
	case "hook":
		hook, _, err := rt.Hooks().Create(ctx, runtime.HookSettings{Channel: "mine"})
		return must(hook, err).ID
	case "secret":
		_, secret, err := rt.Hooks().Create(ctx, runtime.HookSettings{Channel: "mine"})
		return must(secret, err)
	}
	panic("unknown resource kind: " + kind)
}
