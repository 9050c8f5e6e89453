package runtime_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime"
)

// failingCommitStore fails every commit after the first remainingCommits.
type failingCommitStore struct {
	queues.Store
	remainingCommits int
}

func (f *failingCommitStore) Commit(ctx context.Context, tenant string, commit *queues.Commit) error {
	f.remainingCommits--
	if f.remainingCommits < 0 {
		return errors.New("injected commit failure")
	}
	return f.Store.Commit(ctx, tenant, commit)
}

func TestBackupRoundTripsBetweenDiskAndRedis(t *testing.T) {
	t.Parallel()
	s, ctx, seen := newDiskFixture(t), t.Context(), newSink()
	config := runtime.Config{Functions: functions{"ordered": seen.newFunction()}}
	defaultNode := s.openNode(config)
	n := defaultNode.putAcmeTenant(runtime.Caps{})
	_, secret, err := n.rt.Tokens().Issue(ctx, runtime.Grant{Role: runtime.RoleRead})
	s.must(err)
	n.deployScript(runtime.Settings{Allow: runtime.Allow{State: true}}, "script")
	s.must(errorOf(n.rt.Notifications().Put(ctx, "go", runtime.NotifyConfig{})))
	parked, delayed := n.emit("script", "count k\nwait go k 1h\ncount k"), n.emit("script", "", runtime.EmitOptions{Delay: time.Hour})
	large := "fail no\n" + strings.Repeat("x", 1<<20)
	failed, err := n.rt.Outcomes().Get(ctx, n.await(n.emit("script", large)).ID)
	s.must(err)
	n.waitUntil("the message is waiting", func() bool { return n.getStatus(parked).State == runtime.Waiting })
	s.must(errorOf(defaultNode.rt.Channels().Pause(ctx, "ordered")))
	emissions := make([]runtime.Emission, 1500)
	for i := range emissions {
		emissions[i] = runtime.Emission{Channel: "ordered", Message: newMessage(fmt.Sprint(i)), Options: runtime.EmitOptions{OrderKey: fmt.Sprint(i % 50), Priority: new(i % 7)}}
	}
	s.must(errorOf(defaultNode.rt.EmitAll(ctx, emissions, "")))
	defaultNode.closeNow()

	for _, next := range []storeFixture{newRedisFixture(t), newDiskFixture(t)} {
		var file bytes.Buffer
		s.must(errorOf(runtime.Backup(ctx, s.openStore(), &file)))
		complete := bytes.NewReader(file.Bytes())
		s.expectError(errorOf(runtime.Restore(ctx, s.openStore(), complete)), runtime.ErrConflict, "not empty")
		s = next
		s.expectError(errorOf(runtime.Restore(ctx, s.openStore(), bytes.NewReader(file.Bytes()[:file.Len()-3]))), runtime.ErrInvalid, "cut short")
		s.expectError(errorOf(runtime.Restore(ctx, &failingCommitStore{s.openStore(), 4}, complete)), runtime.ErrUnavailable, "injected commit failure")
		s.expectError(errorOf(runtime.Open(ctx, runtime.Config{Store: s.openStore()})), runtime.ErrConflict, "not finished")
		s.expectError(errorOf(runtime.Backup(ctx, s.openStore(), io.Discard)), runtime.ErrConflict, "not finished")
		s.must(errorOf(runtime.Restore(ctx, s.openStore(), complete)))
	}

	defaultNode = s.openNode(config)
	token, err := defaultNode.rt.Tokens().Find(ctx, secret)
	s.must(err)
	n = testNode{s, defaultNode.rt.Tenant(token.Tenant)}
	item, err := n.rt.Outcomes().Get(ctx, failed.ID)
	if err != nil || string(item.Input.Document) != large || item.Finished.Sub(failed.Finished).Abs() > 50*time.Millisecond {
		t.Errorf("the failure finished at %v, not %v: %v", item.Finished, failed.Finished, err)
	}
	if remaining := time.Until(n.getStatus(delayed).NotBefore); remaining <= 50*time.Minute {
		t.Fatalf("got a remaining delay of %s, expected more than 50m", remaining)
	}
	s.must(errorOf(n.rt.Notify(ctx, "go", "k", nil)))
	s.expectResult(n.await(parked).Result, "success", "0\ngot \n1")
	s.must(errorOf(defaultNode.rt.Channels().Resume(ctx, "ordered")))
	var nextIndexByKey [50]int
	for range emissions {
		i, err := strconv.Atoi(string(receive(t, seen).Document))
		s.must(err)
		expectEqual(t, "index within the ordering key", i/50, nextIndexByKey[i%50])
		nextIndexByKey[i%50]++
	}
}

// scanHookStore calls beforeScan before each Scan.
type scanHookStore struct {
	queues.Store
	beforeScan func()
}

func (m scanHookStore) Scan(ctx context.Context, tenant string, scan queues.ScanRequest) ([]queues.Record, error) {
	m.beforeScan()
	return m.Store.Scan(ctx, tenant, scan)
}

func TestBackupRejectsStoreInUse(t *testing.T) {
	t.Parallel()
	s := newRedisFixture(t)
	n := s.openNode(runtime.Config{Functions: functions{"sink": newSink().newFunction()}})
	s.expectError(errorOf(runtime.Backup(t.Context(), scanHookStore{s.openStore(), func() { n.emit("sink", "") }}, io.Discard)), runtime.ErrConflict, "stop every node")
}

func TestBackupUnderLoadHasEveryMessageAcceptedBeforeIt(t *testing.T) {
	t.Parallel()
	s, ctx := newDiskFixture(t), t.Context()
	// Each message emits one child in the commit of its own outcome, so only a consistent copy has as many children as successes.
	config := runtime.Config{Functions: functions{"parent": newFunction(func(c *guest.Context) error { return c.Emit("child", nil) })}}
	n := s.openNode(config)
	s.must(errorOf(n.rt.Channels().Put(ctx, "child", runtime.Settings{Processor: "external"})))
	accepted, stop := make(chan string, 20_000), make(chan struct{})
	var senders sync.WaitGroup
	for range 8 {
		senders.Go(func() {
			for range cap(accepted) / 8 {
				id, err := n.rt.Emit(ctx, "parent", newMessage(strings.Repeat("x", 500)))
				if err != nil {
					t.Error(err)
					return
				}
				select {
				case accepted <- id:
				case <-stop:
					return
				}
			}
		})
	}
	defer senders.Wait()
	defer close(stop)
	var ids []string
	for len(ids) < 500 || len(accepted) > 0 {
		ids = append(ids, receive(t, accepted))
	}
	backup, err := n.rt.CreateBackup(ctx)
	s.must(err)
	defer backup.Close()
	n.await(n.emit("parent", "an unread backup delays no commit"))
	content, err := io.ReadAll(backup)
	s.must(err)
	expectEqual(t, "size of the backup", int64(len(content)), backup.Size)

	target := newDiskFixture(t)
	s.must(errorOf(runtime.Restore(ctx, target.openStore(), bytes.NewReader(content))))
	restored := target.openNode(runtime.Config{NoWorkers: true})
	for _, id := range ids {
		restored.getStatus(id)
	}
	expectEqual(t, "children", restored.countQueue("child", runtime.QueueWork), restored.countQueue("parent", runtime.QueueSuccess))
}
