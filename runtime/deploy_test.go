package runtime_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/runtime"
)

// buildConstantModule returns a module whose result document is output.
func buildConstantModule(t testing.TB, output string) []byte {
	return guestbuild.AssembleWAT(t, fmt.Sprintf(`(module
		(import "sluice_v1" "document_write" (func $write (param i32 i32)))
		(memory (export "memory") 1) (data (i32.const 0) %q)
		(func (export "process") (result i32) (call $write (i32.const 0) (i32.const %d)) (i32.const 0)))`, output, len(output)))
}

func TestRedeployUnderLoadDropsNoMessage(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n := s.openNode(runtime.Config{})
		one, two := buildConstantModule(s, "one"), buildConstantModule(s, "two")
		for _, name := range []string{"swapped", "steady"} {
			n.deploy(name, one, runtime.Settings{})
		}
		var stop atomic.Bool
		var load sync.WaitGroup
		for _, channel := range []string{"swapped", "steady"} {
			load.Go(func() {
				for !stop.Load() {
					if result, err := n.rt.Call(s.Context(), channel, newMessage("")); err != nil || !result.Succeeded() {
						s.Errorf("call %s: %v, %+v", channel, err, result)
					}
					id, err := n.rt.Emit(s.Context(), channel, newMessage(""))
					if status, awaitErr := n.rt.Await(s.Context(), id); err != nil || !status.Succeeded() {
						s.Errorf("emit %s: %v, %v, %+v", channel, err, awaitErr, status)
					}
				}
			})
		}
		defer load.Wait()
		defer stop.Store(true)
		for range 15 {
			n.deploy("swapped", two, runtime.Settings{})
			n.expectResult(n.call("swapped", ""), "success", "two")
			n.deploy("swapped", one, runtime.Settings{})
			n.deploy("passing", one, runtime.Settings{})
			n.must(n.rt.Channels().Delete(s.Context(), "passing", false))
		}
	})
}

func TestRejectedUploadKeepsPreviousVersion(t *testing.T) {
	t.Parallel()
	n := newDiskFixture(t).openNode(runtime.Config{})
	good := buildConstantModule(t, "good")
	n.deploy("a", good, runtime.Settings{})
	for expected, module := range map[string][]byte{
		"empty":   nil,
		"refused": good[:len(good)/2],
		"socket":  guestbuild.AssembleWAT(t, `(module (import "env" "socket" (func)) (memory (export "memory") 1) (func (export "process") (result i32) (i32.const 0)))`),
		"process": guestbuild.AssembleWAT(t, `(module (memory (export "memory") 1))`),
	} {
		n.expectError(errorOf(n.rt.Deploy(t.Context(), runtime.Channel{Name: "a", Module: module})), runtime.ErrInvalidModule, expected)
	}
	n.expectResult(n.call("a", ""), "success", "good")
}

func TestDeploymentsAndMessagesSurviveARestart(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		first := s.openNode(runtime.Config{NoWorkers: true})
		info := first.deploy("a", buildConstantModule(s, "kept"), runtime.Settings{Concurrency: 3})
		id := first.emit("a", "")
		expectEqual(s, "state", first.getStatus(id).State, runtime.Queued)
		first.closeNow()
		first.expectError(errorOf(first.rt.Call(s.Context(), "a", newMessage(""))), runtime.ErrClosed, "closed")

		second := s.openNode(runtime.Config{})
		second.expectResult(second.await(id).Result, "success", "kept")
		found, err := second.rt.Channels().Get(s.Context(), "a")
		s.must(err)
		expectEqual(s, "channel", fmt.Sprint(found), fmt.Sprint(info))
	})
}

func TestDeploymentPropagatesToEveryNode(t *testing.T) {
	t.Parallel()
	s := newRedisFixture(t)
	local, remote := s.openNode(runtime.Config{}), s.openNode(runtime.Config{})
	local.deploy("a", buildConstantModule(t, "one"), runtime.Settings{})
	remote.expectResult(remote.call("a", ""), "success", "one")
	local.deploy("a", buildConstantModule(t, "two"), runtime.Settings{})
	s.waitUntil("the new version has propagated", func() bool { return string(remote.call("a", "").Document) == "two" })
	s.must(local.rt.Channels().Delete(t.Context(), "a", false))
	s.waitUntil("the deletion has propagated", func() bool { return remote.call("a", "").Took("notfound") })
}

func TestChannelSettingsValidationAndDeletion(t *testing.T) {
	t.Parallel()
	n := newDiskFixture(t).openNode(runtime.Config{})
	channels := n.rt.Channels()
	n.must(errorOf(channels.Put(t.Context(), "a", runtime.Settings{MaxDepth: 7})))
	n.patchChannel("a", `{"timeout": "2s"}`)
	info, err := channels.Get(t.Context(), "a")
	n.must(err)
	expectEqual(t, "settings", fmt.Sprint(info.MaxDepth, info.Timeout, info.Memory), "7 2s 128MiB")
	for patch, expected := range map[string]string{`{"timout": "2s"}`: "timout", `{"timeout": "soon"}`: "timeout", `{"concurrency": -1}`: "concurrency"} {
		n.expectError(errorOf(channels.Patch(t.Context(), "a", []byte(patch))), runtime.ErrInvalid, expected)
	}
	n.expectError(errorOf(channels.Put(t.Context(), "a/b", runtime.Settings{})), runtime.ErrInvalid, "cannot name")
	n.expectError(errorOf(n.rt.Call(t.Context(), "a", newMessage(""))), runtime.ErrNotCallable, "no module")

	id := n.emit("a", "")
	n.expectError(channels.Delete(t.Context(), "a", false), runtime.ErrConflict, "force")
	n.must(channels.Delete(t.Context(), "a", true))
	n.expectError(errorOf(n.rt.Status(t.Context(), id)), runtime.ErrNotFound, id)
}
