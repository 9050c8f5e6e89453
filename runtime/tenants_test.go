package runtime_test

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime"
)

// putAcmeTenant creates or updates the tenant "acme" with caps, and returns the node scoped to it.
func (n testNode) putAcmeTenant(caps runtime.Caps) testNode {
	n.Helper()
	n.must(errorOf(n.rt.Tenants().Put(n.Context(), "acme", caps)))
	return testNode{n.storeFixture, n.rt.Tenant("acme")}
}

func TestTenantsAreIsolated(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		ctx, defaultNode := s.Context(), s.openNode(runtime.Config{NoWorkers: s.redis != nil})
		if s.redis != nil {
			s.openNode(runtime.Config{})
		}
		s.expectError(errorOf(defaultNode.rt.Tenant("acme").Channels().List(ctx)), runtime.ErrNotFound, "no tenant")
		s.expectError(errorOf(defaultNode.rt.Tenants().Put(ctx, "$access", runtime.Caps{})), runtime.ErrInvalid, "cannot name")
		acme := defaultNode.putAcmeTenant(runtime.Caps{})
		acme.deployScript(runtime.Settings{}, "script")
		id := acme.emit("script", "get sys.tenant")
		s.expectResult(acme.await(id).Result, "success", "sys.tenant=acme")
		s.expectError(errorOf(defaultNode.rt.Status(ctx, id)), runtime.ErrNotFound, id)
		s.expectResult(defaultNode.call("script", ""), "notfound", "script")
		stats, err := defaultNode.rt.Stats(ctx)
		s.must(err)
		expectEqual(s, "channels of the default tenant", len(stats.Channels), 0)
	})
}

func TestTokensAreHashedAndRevokedEverywhere(t *testing.T) {
	t.Parallel()
	s, ctx := newRedisFixture(t), t.Context()
	store := s.openStore()
	a, b := s.openNode(runtime.Config{Store: store}), s.openNode(runtime.Config{})
	token, secret, err := a.rt.Tenant("new").Tokens().Issue(ctx, runtime.Grant{Role: runtime.RoleSend})
	s.must(err)
	found, err := b.rt.Tokens().Find(ctx, secret)
	s.must(err)
	expectEqual(t, "the token", found.ID+found.Tenant, token.ID+"new")
	info, err := b.rt.Tenants().Get(ctx, "new")
	if err != nil || info.Concurrency == 0 || info.Memory == 0 || info.StoredBytes == 0 || len(info.Hosts) > 0 {
		t.Errorf("a new tenant has %+v, %v", info.Caps, err)
	}
	records, err := store.Scan(ctx, "$access", queues.ScanRequest{Limit: 10})
	if all := fmt.Sprintf("%+v", records); err != nil || len(records) != 3 || strings.Contains(all, secret) || bytes.Contains(records[2].Value, []byte(secret)) {
		t.Errorf("the store holds %s, %v", all, err)
	}
	s.expectError(a.rt.Tokens().Revoke(ctx, token.ID), runtime.ErrNotFound, "no token")
	s.must(a.rt.Tenant("new").Tokens().Revoke(ctx, token.ID))
	s.expectError(errorOf(a.rt.Tokens().Find(ctx, secret)), runtime.ErrNotFound, "revoked")
	s.waitUntil("the revocation has propagated", func() bool { return errorOf(b.rt.Tokens().Find(ctx, secret)) != nil })
	_, _, err = a.rt.Tokens().Issue(ctx, runtime.Grant{Role: "root"})
	s.expectError(err, runtime.ErrInvalid, "admin deploy")
	_, _, err = a.rt.Tokens().Issue(ctx, runtime.Grant{Role: runtime.RoleSend, Channels: strings.Fields(strings.Repeat("a ", 101))})
	s.expectError(err, runtime.ErrInvalid, "at most 100")
}

func TestCapsOnConcurrencyHostsAndFunctions(t *testing.T) {
	t.Parallel()
	var running, overCapCount atomic.Int64
	s, ctx := newDiskFixture(t), t.Context()
	defaultNode := s.openNode(runtime.Config{Functions: functions{"slow": newFunction(func(*guest.Context) error {
		if running.Add(1) > 2 {
			overCapCount.Add(1)
		}
		time.Sleep(time.Millisecond) // Makes runs overlap.
		running.Add(-1)
		return nil
	})}})
	n := defaultNode.putAcmeTenant(runtime.Caps{})
	for expected, settings := range map[string]runtime.Settings{
		"tenant's functions": {Processor: "slow"}, "tenant's hosts": {Allow: runtime.Allow{Hosts: []string{"a.test"}}}, "cap of 1GiB": {Memory: 2 * runtime.GiB},
	} {
		s.expectError(errorOf(n.rt.Channels().Put(ctx, "x", settings)), runtime.ErrForbidden, expected)
	}
	host := startHTTPServer(t, func(http.ResponseWriter, *http.Request) {})
	defaultNode.putAcmeTenant(runtime.Caps{Concurrency: 2, Functions: []string{"slow"}, Hosts: []string{"127.0.0.0/8"}})
	n.deployScript(runtime.Settings{Allow: runtime.Allow{Hosts: []string{host}}}, "script")
	s.expectResult(n.call("script", "fetch http://"+host), "success", "200  ")
	var ids []string
	for i := range 60 {
		name := fmt.Sprint("slow", i%3)
		s.must(errorOf(n.rt.Channels().Put(ctx, name, runtime.Settings{Processor: "slow"})))
		ids = append(ids, n.emit(name, "", runtime.EmitOptions{Delay: 100 * time.Millisecond}))
	}
	for _, id := range ids {
		s.expectResult(n.await(id).Result, "success", "")
	}
	expectEqual(t, "runs past the cap", overCapCount.Load(), 0)

	defaultNode.putAcmeTenant(runtime.Caps{Concurrency: 1})
	s.expectResult(n.call("slow0", ""), "fail_operation", "tenant's functions")
	s.expectResult(n.call("script", "fetch http://"+host), "fail_operation", "not allowed")
	s.expectResult(n.call("script", "call script print in"), "success", "success[in]")
}

func TestStoredBytesCapRejectsEmitsWithoutLoss(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		defaultNode := s.openNode(runtime.Config{Functions: functions{
			"keep": newFunction(func(c *guest.Context) error { return c.Emit("keep", nil) }), "pass": newFunction(func(*guest.Context) error { return nil }),
		}})
		n := defaultNode.putAcmeTenant(runtime.Caps{StoredBytes: 100 * runtime.KiB, Functions: []string{"keep", "pass"}})
		s.must(errorOf(n.rt.Channels().Put(s.Context(), "keep", runtime.Settings{Processor: "keep"})))
		s.must(errorOf(n.rt.Channels().Pause(s.Context(), "keep")))
		var ids []string
		for len(ids) < 20 {
			id, err := n.rt.Emit(s.Context(), "keep", runtime.Message{Document: make([]byte, 30<<10)})
			if err != nil {
				s.expectError(err, runtime.ErrQueueFull, "storedBytes")
				break
			}
			ids = append(ids, id)
		}
		expectEqual(s, "accepted", len(ids), 4)
		s.expectResult(n.call("keep", ""), "fail_operation", "storedBytes")
		defaultNode.emit("pass", strings.Repeat("x", 200<<10))
		n.patchChannel("keep", `{"processor":"pass"}`)
		s.must(errorOf(n.rt.Channels().Resume(s.Context(), "keep")))
		for _, id := range ids {
			s.expectResult(n.await(id).Result, "success", "")
		}
		n.emit("keep", "room again")
	})
}

func TestSchedulesEmitOncePerTick(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		ticks, ctx := newSink(), s.Context()
		config := runtime.Config{Functions: functions{"ticks": ticks.newFunction()}}
		n := s.openNode(config)
		if s.redis != nil {
			s.openNode(config)
			s.openNode(config)
		}
		schedule := runtime.Schedule{Cron: "* * * * * *", TimeZone: "Asia/Kathmandu", Channel: "nowhere", Document: "tick"}
		s.expectError(errorOf(n.rt.Schedules().Put(ctx, "each", schedule)), runtime.ErrChannelNotFound, "nowhere")
		schedule.Channel = "ticks"
		for range 2 {
			s.must(errorOf(n.rt.Schedules().Put(ctx, "each", schedule)))
		}
		seen := map[string]bool{}
		for range 3 {
			message := receive(s, ticks)
			at := message.Registers["schedule.time"]
			if string(message.Document) != "tick" || at == "" || seen[at] {
				s.Fatalf("got %q for %q, after %v", message.Document, at, seen)
			}
			seen[at] = true
		}
		list, err := n.rt.Schedules().List(ctx)
		if err != nil || len(list) != 1 || !list[0].Next.After(list[0].Last) {
			s.Errorf("the schedules are %+v, %v", list, err)
		}
		s.must(n.rt.Schedules().Delete(ctx, "each"))
		s.expectError(errorOf(n.rt.Schedules().Get(context.Background(), "each")), runtime.ErrNotFound, "each")
	})
}

func TestMemoryCapAppliesPerTenant(t *testing.T) {
	t.Parallel()
	defaultNode := newDiskFixture(t).openNode(runtime.Config{})
	n := defaultNode.putAcmeTenant(runtime.Caps{Memory: 48 * runtime.MiB})
	for _, tenantNode := range []testNode{defaultNode, n} {
		tenantNode.deployScript(runtime.Settings{}, "script")
	}
	for _, script := range []string{"exhaust-memory", "recurse script"} {
		n.expectError(errorOf(n.rt.Call(t.Context(), "script", newMessage(script))), runtime.ErrBusy, "memory")
		n.expectResult(n.call("script", "print fine"), "success", "fine")
	}
	n.expectResult(defaultNode.call("script", "recurse script"), "fail_operation", "call depth limit")
}

func TestSettingsCannotGrowInAFullTenant(t *testing.T) {
	t.Parallel()
	n, ctx := newDiskFixture(t).openNode(runtime.Config{}).putAcmeTenant(runtime.Caps{StoredBytes: 10 * runtime.KiB}), t.Context()
	for _, name := range []string{"a", "b"} {
		n.must(errorOf(n.rt.Channels().Put(ctx, name, runtime.Settings{Processor: "external"})))
	}
	large := fmt.Sprintf(`{"config":{"k":%q}}`, strings.Repeat("x", 20<<10))
	n.patchChannel("a", large)
	n.expectError(errorOf(n.rt.Channels().Patch(ctx, "b", []byte(large))), runtime.ErrQueueFull, "storedBytes")
	n.patchChannel("a", `{"concurrency":3}`)
	n.patchChannel("a", `{"config":null}`)
	n.patchChannel("b", large)
}

func TestRollbackFromAnotherProcessorRestoresTheLastModule(t *testing.T) {
	t.Parallel()
	n := newDiskFixture(t).openNode(runtime.Config{})
	n.deployScript(runtime.Settings{}, "script")
	n.patchChannel("script", `{"processor":"external"}`)
	n.must(errorOf(n.rt.Channels().Rollback(t.Context(), "script", "", runtime.DeployOptions{Force: true})))
	n.expectResult(n.call("script", "print back"), "success", "back")
}
