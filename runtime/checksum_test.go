package runtime_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime"
)

const checksumMessage = "checksum does not match"

// changeByte changes one byte of marker in each entry body, entry metadata and record of the default tenant that has it and whose
// queue name or key contains location. No node may be open.
func (s storeFixture) changeByte(location, marker string) {
	s.Helper()
	store, ctx, commit := s.openStore(), s.Context(), new(queues.Commit)
	defer store.Close()
	change := func(name string, value *[]byte) bool {
		index := bytes.Index(*value, []byte(marker))
		if index < 0 || !strings.Contains(name, location) {
			return false
		}
		*value = bytes.Clone(*value)
		(*value)[index] ^= 1
		return true
	}
	usage, err := store.Measure(ctx, runtime.DefaultTenant)
	s.must(err)
	for _, queue := range usage.Queues {
		page, err := store.Browse(ctx, runtime.DefaultTenant, queues.BrowseRequest{Queue: queue.Queue, Limit: 100})
		s.must(err)
		for _, e := range page.Entries {
			if change(e.Queue.Name, &e.Body) || change(e.Queue.Name, &e.Metadata) {
				commit.Moves = append(commit.Moves, e.Item)
			}
		}
	}
	records, err := store.Scan(ctx, runtime.DefaultTenant, queues.ScanRequest{Limit: 1000})
	s.must(err)
	for _, record := range records {
		if change(record.Key, &record.Value) {
			commit.Sets = append(commit.Sets, record)
		}
	}
	if len(commit.Moves)+len(commit.Sets) == 0 {
		s.Fatalf("nothing under %q contains %q", location, marker)
	}
	s.must(store.Commit(ctx, runtime.DefaultTenant, commit))
}

func TestChangedDocumentFailsOnlyItsMessage(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		seen, routed := newSink(), newSink()
		config := runtime.Config{Functions: functions{"f": seen.newFunction(), "failures": routed.newFunction()}, NoWorkers: true}
		n := s.openNode(config)
		n.patchChannel("f", `{"routes": {"fail_operation": ["failures"]}}`)
		ordered := runtime.EmitOptions{OrderKey: "key"}
		small, large := n.emit("f", "pay DAMAGED", ordered), n.emit("f", largeDocument+"DAMAGED", ordered)
		healthy := n.emit("f", "healthy", ordered)
		n.closeNow()
		s.changeByte("", "DAMAGED")

		config.NoWorkers = false
		n = s.openNode(config)
		for _, id := range []string{small, large} {
			s.expectResult(n.await(id).Result, abi.EdgeFail, checksumMessage)
			s.must(n.rt.Outcomes().Redrive(s.Context(), id))
			s.expectResult(n.await(id).Result, abi.EdgeFail, checksumMessage)
		}
		n.await(healthy)
		seen.expectDocuments(n, "f", "healthy")
		routed.expectDocuments(n, "failures")
	})
}

func TestChangedOutcomeIsNotReturned(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		config := runtime.Config{Functions: functions{"f": newFunction(func(c *guest.Context) error {
			c.SetDocument(append(c.Document(), "DAMAGED"...))
			return nil
		})}}
		n := s.openNode(config)
		small, large := n.await(n.emit("f", "")).ID, n.await(n.emit("f", largeDocument)).ID
		n.closeNow()
		s.changeByte("", "DAMAGED")
		n = s.openNode(config)
		s.expectResult(n.getStatus(small).Result, abi.EdgeFail, checksumMessage)
		s.expectError(errorOf(n.rt.Status(s.Context(), large)), runtime.ErrDamaged, checksumMessage)
	})
}

func TestChangedJournalOrProgressFailsItsMessage(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n := s.openNode(runtime.Config{})
		s.must(errorOf(n.rt.Notifications().Put(s.Context(), "go", runtime.NotifyConfig{Schema: []byte("{}")})))
		ids := map[string]string{}
		for _, name := range []string{"journal", "progress", "healthy"} {
			n.deploy(name, guestbuild.AssembleWAT(s, waiterWAT), runtime.Settings{Allow: runtime.Allow{State: true}})
			ids[name] = n.emit(name, name)
			n.waitUntil("the message is waiting", func() bool { return n.getStatus(ids[name]).State == runtime.Waiting })
		}
		n.closeNow()
		s.changeByte(ids["journal"]+"/journal/", "")
		s.changeByte("work/progress", `"count"`)

		n = s.openNode(runtime.Config{})
		for range ids {
			s.must(errorOf(n.rt.Notify(s.Context(), "go", "k", []byte(`"now"`))))
		}
		s.expectResult(n.await(ids["journal"]).Result, abi.EdgeFail, checksumMessage)
		s.expectResult(n.await(ids["progress"]).Result, abi.EdgeFail, checksumMessage)
		s.expectResult(n.await(ids["healthy"]).Result, "success", `"now"`)
	})
}

func TestChangedStateFailsItsRead(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		config := runtime.Config{Functions: functions{"f": newFunction(func(c *guest.Context) error {
			key, value, isWrite := strings.Cut(string(c.Document()), "=")
			if isWrite {
				return c.SetState(key, []byte(value))
			}
			stored, err := c.State(key)
			c.SetDocument(stored)
			return err
		})}}
		n := s.openNode(config)
		n.patchChannel("f", `{"allow": {"state": true}}`)
		n.call("f", "a=DAMAGED")
		n.call("f", "b=healthy")
		n.closeNow()
		s.changeByte("state/", "DAMAGED")

		n = s.openNode(config)
		s.expectResult(n.call("f", "a"), abi.EdgeFail, checksumMessage)
		s.expectResult(n.call("f", "b"), "success", "healthy")
		n.call("f", "a=replaced")
		s.expectResult(n.call("f", "a"), "success", "replaced")
	})
}

func TestChangedCatalogFailsOnlyItsChannel(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		buildModule := func(text string) []byte {
			return guestbuild.AssembleWAT(s, `(module (import "sluice_v1" "document_write" (func $write (param i32 i32)))
				(memory (export "memory") 1) (data (i32.const 0) "`+text+`")
				(func (export "process") (result i32) (call $write (i32.const 0) (i32.const 7)) (i32.const 0)))`)
		}
		n := s.openNode(runtime.Config{})
		n.deploy("module", buildModule("DAMAGED"), runtime.Settings{})
		n.deploy("record", buildModule("healthy"), runtime.Settings{Config: map[string]string{"k": "DAMAGED"}})
		n.deploy("healthy", buildModule("healthy"), runtime.Settings{})
		n.closeNow()
		s.changeByte("", "DAMAGED")
		s.changeByte("catalog", "changes")

		n = s.openNode(runtime.Config{})
		s.expectResult(n.call("healthy", ""), "success", "healthy")
		s.expectError(errorOf(n.rt.Call(s.Context(), "record", newMessage(""))), runtime.ErrDamaged, checksumMessage)
		s.expectResult(n.call("module", ""), abi.EdgeFail, checksumMessage)
		queued := n.emit("module", "")
		n.waitUntil("the queued message names the damage", func() bool { return strings.Contains(n.getStatus(queued).ErrorDetail, checksumMessage) })
		n.deploy("module", buildModule("DAMAGED"), runtime.Settings{})
		n.deploy("record", buildModule("healthy"), runtime.Settings{})
		n.closeNow()

		n = s.openNode(runtime.Config{})
		s.expectResult(n.call("module", ""), "success", "DAMAGED")
		s.expectResult(n.call("record", ""), "success", "healthy")
	})
}

func TestChangedNotificationGoesToFallout(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n := s.openNode(runtime.Config{NoWorkers: true})
		s.must(errorOf(n.rt.Notifications().Put(s.Context(), "go", runtime.NotifyConfig{Schema: []byte("{}")})))
		s.must(errorOf(n.rt.Notify(s.Context(), "go", "k", []byte(`"DAMAGED"`))))
		n.closeNow()
		s.changeByte("pending/", "DAMAGED")

		n = s.openNode(runtime.Config{})
		s.must(errorOf(n.rt.Notify(s.Context(), "go", "k", []byte(`"healthy"`))))
		notification, err := n.rt.Wait(s.Context(), "go", "k", waitTimeout)
		s.must(err)
		expectEqual(s, "the notification", string(notification.Data), `"healthy"`)
		s.expectResult(n.listQueue("", runtime.QueueFallout)[0].Result, abi.EdgeFail, checksumMessage)
	})
}

func TestChangedScheduleTimerStillTicks(t *testing.T) {
	t.Parallel()
	s, seen := newDiskFixture(t), newSink()
	config := runtime.Config{Functions: functions{"f": seen.newFunction()}, NoWorkers: true}
	n := s.openNode(config)
	s.must(errorOf(n.rt.Schedules().Put(s.Context(), "often", runtime.Schedule{Cron: "@every 1s", Channel: "f", Document: "tick"})))
	n.closeNow()
	s.changeByte("chore/tick", "often")
	config.NoWorkers = false
	s.openNode(config)
	expectEqual(s, "the tick's document", string(receive(s, seen).Document), "tick")
}
