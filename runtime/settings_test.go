package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/runtime"
)

func buildEmptyModule(t testing.TB) []byte {
	return guestbuild.AssembleWAT(t, `(module (import "sluice_v1" "document_write" (func (param i32 i32)))
		(memory (export "memory") 1) (func (export "process") (result i32) (i32.const 0)))`)
}

func (n testNode) getChannel(name string) runtime.ChannelInfo {
	n.Helper()
	info, err := n.rt.Channels().Get(n.Context(), name)
	n.must(err)
	return info
}

func (n testNode) putChannel(name string, settings runtime.Settings) runtime.ChannelInfo {
	n.Helper()
	info, err := n.rt.Channels().Put(n.Context(), name, settings)
	n.must(err)
	return info
}

// expectWarnings checks that there is one warning for each prefix, in order.
func expectWarnings(t testing.TB, warnings []string, prefixes ...string) {
	t.Helper()
	if !slices.EqualFunc(warnings, prefixes, strings.HasPrefix) {
		t.Fatalf("got the warnings %q, expected %q", warnings, prefixes)
	}
}

func TestUnresolvedReferencesWarnUntilResolved(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		handler := newSink().newFunction()
		handler.HandleResults = func(context.Context, *guest.Context) error { return nil }
		n, ctx := s.openNode(runtime.Config{Functions: functions{"handler": handler}}), s.Context()
		settings := runtime.Settings{Processor: "externl", Routes: map[string][]string{"success": {"handler", "audit"}}, HandleResults: "audit", Receive: runtime.Receive{Config: "signoff"}}
		unresolved := []string{`processor names "externl"`, `routes.success[1] names "audit"`, `handleResults names "audit"`, `receive.config names "signoff"`}
		expectWarnings(s, n.putChannel("inbox", settings).Warnings, unresolved...)
		id := n.emit("inbox", "stalled")
		expectWarnings(s, n.getStatus(id).Warnings, unresolved...)

		expectWarnings(s, n.putChannel("audit", runtime.Settings{Processor: "csv", Records: &runtime.Records{To: "line"}}).Warnings, `records.to names "line"`)
		config, err := n.rt.Notifications().Put(ctx, "signoff", runtime.NotifyConfig{OnExpire: "late"})
		s.must(err)
		expectWarnings(s, config.Warnings, `onExpire names "late"`)
		n.patchChannel("inbox", `{"processor": "external"}`)
		expectWarnings(s, n.getChannel("inbox").Warnings, `handleResults names "audit", which has no handle_results`)
		n.patchChannel("inbox", `{"handleResults": "handler"}`)
		expectWarnings(s, n.getChannel("inbox").Warnings)
		expectWarnings(s, n.getStatus(id).Warnings)
		expectWarnings(s, n.putChannel("shadowed", runtime.Settings{Receive: settings.Receive}).Warnings, "receive is the same")
		expectWarnings(s, n.getStatus(n.emit("shadowed", "")).Warnings, `the channel "shadowed" has no module`)

		s.must(errorOf(n.rt.Schedules().Put(ctx, "yearly", runtime.Schedule{Cron: "@yearly", Channel: "audit"})))
		_, _, err = n.rt.Hooks().Create(ctx, runtime.HookSettings{Channel: "audit"})
		s.must(err)
		s.must(n.rt.Channels().Delete(ctx, "audit", true))
		expectWarnings(s, n.getChannel("inbox").Warnings, `routes.success[1] names "audit"`)
		schedules, err := n.rt.Schedules().List(ctx)
		s.must(err)
		expectWarnings(s, schedules[0].Warnings, `channel names "audit"`)
		hooks, err := n.rt.Hooks().List(ctx)
		s.must(err)
		expectWarnings(s, hooks[0].Warnings, `channel names "audit"`)
	})
}

func TestModuleReplacesAnotherProcessorOnlyWithForce(t *testing.T) {
	t.Parallel()
	n, module := newDiskFixture(t).openNode(runtime.Config{Functions: functions{"function": newSink().newFunction()}}), buildEmptyModule(t)
	for processor, records := range map[string]*runtime.Records{
		"csv": {Separator: ";"}, "fixed-length": {Fields: []runtime.Field{{Name: "a", Start: 1, Length: 1}}}, "external": nil, "function": nil,
	} {
		settings := runtime.Settings{Processor: processor, Records: records}
		before := n.putChannel("target", settings)
		n.expectError(errorOf(n.rt.Deploy(t.Context(), runtime.Channel{Name: "target", Module: module})), runtime.ErrConflict, "force")
		expectEqual(t, "the revision after a rejected upload", n.getChannel("target").Revision, before.Revision)
		n.must(errorOf(n.rt.Deploy(t.Context(), runtime.Channel{Name: "target", Module: module, Force: true})))
		expectEqual(t, "the processor after a forced upload", n.getChannel("target").Processor, "wasm")

		n.putChannel("target", settings)
		n.expectError(errorOf(n.rt.Channels().Rollback(t.Context(), "target", "")), runtime.ErrConflict, "force")
		n.must(errorOf(n.rt.Channels().Rollback(t.Context(), "target", "", runtime.DeployOptions{Force: true})))
		expectEqual(t, "the processor after a forced rollback", n.getChannel("target").Processor, "wasm")
	}
}

func TestChannelRevisionFollowsItsSettings(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n, ctx := s.openNode(runtime.Config{}), s.Context()
		settings := runtime.Settings{Secrets: map[string]string{"key": "first"}}
		created := n.putChannel("edited", settings)
		s.must(errorOf(n.rt.Channels().Pause(ctx, "edited")))
		s.must(errorOf(n.rt.Deploy(ctx, runtime.Channel{Name: "edited", Module: buildEmptyModule(s)})))
		expectEqual(s, "the revision after a pause, an upload and the same settings", n.putChannel("edited", settings).Revision, created.Revision)

		stale := n.rt.Channels().IfMatch(created.Revision)
		s.must(errorOf(stale.Patch(ctx, "edited", []byte(`{"secrets": {"key": "second"}}`))))
		s.expectError(errorOf(stale.Put(ctx, "edited", settings)), runtime.ErrPreconditionFailed, "was modified")
		s.expectError(errorOf(stale.Patch(ctx, "edited", []byte(`{}`))), runtime.ErrPreconditionFailed, "was modified")
		s.expectError(stale.Delete(ctx, "edited", true), runtime.ErrPreconditionFailed, "was modified")

		s.must(n.rt.Channels().Delete(ctx, "edited", false))
		s.expectError(errorOf(stale.Put(ctx, "edited", settings)), runtime.ErrPreconditionFailed, "no longer exists")
		n.putChannel("edited", settings)
		s.expectError(errorOf(stale.Put(ctx, "edited", settings)), runtime.ErrPreconditionFailed, "was modified")
	})
}

func TestConditionalEditsAcrossNodesLoseNoUpdate(t *testing.T) {
	t.Parallel()
	const editsPerWriter = 10
	s := newRedisFixture(t)
	nodes := []testNode{s.openNode(runtime.Config{}), s.openNode(runtime.Config{})}
	nodes[0].putChannel("counter", runtime.Settings{})
	var writers sync.WaitGroup
	for _, n := range slices.Repeat(nodes, 2) {
		writers.Go(func() {
			for editCount := 0; editCount < editsPerWriter; {
				info, err := n.rt.Channels().Get(t.Context(), "counter")
				if err == nil {
					patch := fmt.Appendf(nil, `{"maxDepth": %d}`, info.MaxDepth+1)
					_, err = n.rt.Channels().IfMatch(info.Revision).Patch(t.Context(), "counter", patch)
				}
				if err == nil {
					editCount++
				} else if !errors.Is(err, runtime.ErrPreconditionFailed) {
					t.Error(err)
					return
				}
			}
		})
	}
	writers.Wait()
	expectEqual(t, "maxDepth", nodes[1].getChannel("counter").MaxDepth, 1_000_000+4*editsPerWriter)
}

func TestPatchRejectsUnknownDuplicateAndZeroFields(t *testing.T) {
	t.Parallel()
	n := newDiskFixture(t).openNode(runtime.Config{})
	n.putChannel("patched", runtime.Settings{Concurrency: 3})
	for patch, expected := range map[string]string{
		`{"Concurrency": null}`: "unknown field", `{"concurrency": 1, "concurrency": 2}`: "twice", `{"concurrency": 0}`: "from 1 to 10000",
	} {
		n.expectError(errorOf(n.rt.Channels().Patch(t.Context(), "patched", []byte(patch))), runtime.ErrInvalid, expected)
	}
	expectEqual(t, "concurrency", n.getChannel("patched").Concurrency, 3)
}
