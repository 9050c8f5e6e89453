package runtime_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/queues/redisqueue"
	"github.com/sluice/sluice/runtime"
)

// createTenant creates the tenant acme with a channel for each of the node's functions in names, and returns a node that acts for it.
func (n testNode) createTenant(names ...string) testNode {
	n.Helper()
	acme := n.putAcmeTenant(runtime.Caps{Functions: names})
	for _, name := range names {
		acme.putChannel(name, runtime.Settings{Processor: name, Allow: runtime.Allow{State: true}})
	}
	return acme
}

// gatedSource emits one item after release is closed.
type gatedSource struct{ release chan struct{} }

func (s gatedSource) Run(ctx context.Context, sink *runtime.Sink) error {
	cursor, err := sink.LoadCursor(ctx, "gated")
	if err != nil {
		return err
	}
	select {
	case <-s.release:
	case <-ctx.Done():
		return ctx.Err()
	}
	return cursor.Emit(ctx, runtime.SourceItem{Message: newMessage("from the source"), Position: "1"})
}

func TestSuspendedTenantRefusesAndKeepsItsWork(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		ctx, received := s.Context(), newSink()
		config := runtime.Config{Functions: functions{"work": received.newFunction()}}
		root := s.openNode(config)
		acme := root.createTenant("work")
		s.must(errorOf(acme.rt.Channels().Pause(ctx, "work")))
		id := acme.emit("work", "queued")
		s.must(errorOf(root.rt.Tenants().Suspend(ctx, "acme")))
		s.must(errorOf(root.rt.Tenants().Put(ctx, "acme", runtime.Caps{Functions: []string{"work"}, Concurrency: 3})))
		s.must(errorOf(acme.rt.Channels().Resume(ctx, "work")))
		if s.redis == nil {
			root.closeNow()
		}
		other := s.openNode(config)
		acme.rt = other.rt.Tenant("acme")
		source := gatedSource{make(chan struct{})}
		close(source.release)
		s.must(acme.rt.StartSource("gated", "work", source))
		s.waitUntil("the source is blocked", func() bool { return other.rt.ListSources()[0].State == runtime.SourceBlocked })
		for _, err := range []error{
			errorOf(acme.rt.Call(ctx, "work", newMessage(""))), errorOf(acme.rt.Emit(ctx, "work", newMessage(""))), errorOf(acme.rt.Request(ctx, "work", newMessage(""))),
			errorOf(acme.rt.Notify(ctx, "config", "key", nil)), errorOf(acme.rt.Workers().Claim(ctx, "work", 0)),
		} {
			s.expectError(err, runtime.ErrSuspended, `"acme" is suspended`)
		}
		other.await(other.emit("work", "another tenant"))
		expectEqual(s, "the only document processed", string(receive(s, received).Document), "another tenant")
		expectEqual(s, "queued messages", acme.countQueue("work", runtime.QueueWork), 1)
		s.must(errorOf(other.rt.Tenants().Resume(ctx, "acme")))
		acme.expectResult(acme.await(id).Result, "success", "")
		received.expectDocuments(acme, "work", "queued", "from the source")
	})
}

// listTenantKeys returns the store's keys that name the tenant acme or hold marker. On disk it closes n first.
func (n testNode) listTenantKeys(marker string) (keys []string) {
	n.Helper()
	const tenant = "acme"
	if n.redis != nil {
		keys, err := n.redis.AdminClient().Keys(n.Context(), "*"+tenant+"*").Result()
		n.must(err)
		return keys
	}
	n.closeNow()
	db, err := bolt.Open(filepath.Join(n.dir, "sluice.db"), 0, &bolt.Options{ReadOnly: true})
	n.must(err)
	defer db.Close()
	n.must(db.View(func(tx *bolt.Tx) error {
		return tx.ForEach(func(name []byte, bucket *bolt.Bucket) error {
			// No other tenant has entries or large values.
			mustBeEmpty := slices.Contains([]string{"entries", "order", "lines", "leases"}, string(name))
			return bucket.ForEach(func(key, value []byte) error {
				if nested := bucket.Bucket(key); nested != nil {
					_, value = nested.Cursor().First()
				}
				if mustBeEmpty || bytes.Contains(key, []byte(tenant)) || bytes.Contains(key, []byte(marker)) || bytes.Contains(value, []byte(marker)) {
					keys = append(keys, fmt.Sprintf("%s %q", name, key))
				}
				return nil
			})
		})
	}))
	return keys
}

func TestDeletedTenantLeavesNothing(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		const marker = "owned"
		ctx, started, stopped := s.Context(), make(chan struct{}), make(chan struct{})
		config := runtime.Config{Functions: functions{
			"save": newFunction(func(c *guest.Context) error {
				c.Log(abi.LevelInfo, marker)
				return c.SetState(marker, c.Document())
			}),
			"work": failOnRequest,
			"hang": {Process: func(ctx context.Context, _ *guest.Context) error {
				close(started)
				<-ctx.Done()
				close(stopped)
				return nil
			}},
		}}
		worker := s.openNode(config)
		root := worker
		if s.redis != nil {
			root = s.openNode(runtime.Config{NoWorkers: true})
		}
		acme := worker.createTenant("save", "work", "hang")
		acme.call("save", strings.Repeat(marker, 1000))
		acme.await(acme.emit("work", "fail "+strings.Repeat(marker, 100_000)))
		acme.emit("work", marker, runtime.EmitOptions{Delay: time.Hour, OrderKey: marker, IdempotencyKey: marker})
		acme.emit("hang", marker)
		receive(s, started)
		_, token, err := acme.rt.Tokens().Issue(ctx, runtime.Grant{Role: runtime.RoleAdmin, Name: marker})
		s.must(err)
		_, hook, err := acme.rt.Hooks().Create(ctx, runtime.HookSettings{Channel: "work", Headers: []string{marker}})
		s.must(err)
		s.must(errorOf(acme.rt.Schedules().Put(ctx, marker, runtime.Schedule{Cron: "@yearly", Channel: "work"})))
		s.must(errorOf(acme.rt.Endpoints().Put(ctx, marker, runtime.Endpoint{Channel: "work"})))
		s.must(acme.rt.StartSource(marker, "work", gatedSource{}))
		acme.sumUsage("work")

		s.expectError(root.rt.Tenants().Delete(ctx, "acme", false), runtime.ErrConflict, "holds 3 unfinished or failed")
		s.expectError(root.rt.Tenants().Delete(ctx, "default", true), runtime.ErrInvalid, "cannot be deleted")
		s.must(root.rt.Tenants().Delete(ctx, "acme", true))
		receive(s, stopped)
		s.expectError(errorOf(root.rt.Tokens().Find(ctx, token)), runtime.ErrNotFound, "no such token")
		s.expectError(errorOf(root.rt.Hooks().Find(ctx, hook)), runtime.ErrNotFound, "no such webhook")
		_, _, err = acme.rt.Tokens().Issue(ctx, runtime.Grant{Role: runtime.RoleAdmin})
		s.expectError(err, runtime.ErrNotFound, "no tenant")
		s.waitUntil("the source is removed", func() bool { return len(worker.rt.ListSources()) == 0 })
		if s.redis != nil {
			s.waitUntil("Redis has no key of the tenant", func() bool { return len(root.listTenantKeys(marker)) == 0 })
		} else {
			expectEqual(s, "keys of the tenant", fmt.Sprint(root.listTenantKeys(marker)), "[]")
			worker = s.openNode(config)
		}

		next := worker.createTenant("work")
		channels, err1 := next.rt.Channels().List(ctx)
		schedules, err2 := next.rt.Schedules().List(ctx)
		endpoints, err3 := next.rt.Endpoints().List(ctx)
		logs, err4 := next.rt.Logs(ctx)
		health, err5 := worker.rt.StoreHealth(ctx)
		s.must(errors.Join(err1, err2, err3, err4, err5))
		expectEqual(s, "channels, schedules, endpoints, log lines, runs and failed messages",
			fmt.Sprint(len(channels), len(schedules), len(endpoints), len(logs.Items), next.sumUsage("work").Runs, next.countQueue("work", runtime.QueueFailure)), "1 0 0 0 0 0")
		expectEqual(s, "reported data loss", health.DataLoss, "")
		next.expectResult(next.await(next.emit("work", "ok")).Result, "success", "")
		s.must(worker.rt.Tenants().Delete(ctx, "acme", false))
	})
}

// commitHookStore calls intercept, if it is set, before each commit. An error fails the commit.
type commitHookStore struct {
	queues.Store
	intercept atomic.Pointer[func(tenant string, commit *queues.Commit) error]
}

func (s *commitHookStore) setIntercept(intercept func(tenant string, commit *queues.Commit) error) {
	s.intercept.Store(&intercept)
}

func (s *commitHookStore) Commit(ctx context.Context, tenant string, commit *queues.Commit) error {
	if intercept := s.intercept.Load(); intercept != nil {
		if err := (*intercept)(tenant, commit); err != nil {
			return err
		}
	}
	return s.Store.Commit(ctx, tenant, commit)
}

func TestInterruptedDeletionIsResumed(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		store, config := &commitHookStore{Store: s.openStore()}, runtime.Config{Functions: functions{"work": failOnRequest}}
		root := s.openNode(runtime.Config{Store: store, Functions: config.Functions})
		root.createTenant("work").emit("work", "", runtime.EmitOptions{Delay: time.Hour})
		store.setIntercept(func(_ string, commit *queues.Commit) error {
			if len(commit.Clears) > 0 {
				return queues.ErrUnavailable
			}
			return nil
		})
		s.expectError(root.rt.Tenants().Delete(s.Context(), "acme", true), runtime.ErrUnavailable, "unavailable")
		s.expectError(errorOf(root.rt.Tenants().Put(s.Context(), "acme", runtime.Caps{})), runtime.ErrConflict, "being deleted")
		root.closeNow()
		root = s.openNode(config)
		s.waitUntil("the tenant is deleted", func() bool {
			return errors.Is(errorOf(root.rt.Tenants().Get(s.Context(), "acme")), runtime.ErrNotFound)
		})
		expectEqual(s, "keys of the tenant", fmt.Sprint(root.listTenantKeys("owned")), "[]")
	})
}

// delayEmit emits to acme's channel "work", and holds that commit until the returned function is called, which returns the emit's error.
func delayEmit(acme testNode, store *commitHookStore) (finish func() error) {
	arrived, release, result := make(chan struct{}), make(chan struct{}), make(chan error)
	store.setIntercept(func(_ string, commit *queues.Commit) error {
		if len(commit.Puts) > 0 {
			close(arrived)
			<-release
		}
		return nil
	})
	go func() {
		result <- errorOf(acme.rt.Emit(acme.Context(), "work", newMessage("late"), runtime.EmitOptions{Delay: time.Hour}))
	}()
	receive(acme, arrived)
	store.intercept.Store(nil)
	return sync.OnceValue(func() error {
		close(release)
		return <-result
	})
}

func TestLateCommitOfADeletedTenantDoesNotReachItsSuccessor(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		store := &commitHookStore{Store: s.openStore()}
		root := s.openNode(runtime.Config{Store: store, Functions: functions{"work": failOnRequest}})
		finishEmit := delayEmit(root.createTenant("work"), store)
		s.must(root.rt.Tenants().Delete(s.Context(), "acme", false))
		next := root.createTenant("work")
		s.expectError(finishEmit(), runtime.ErrUnavailable, "being deleted")
		expectEqual(s, "queued messages", next.countQueue("work", runtime.QueueWork), 0)
	})
}

// outdatedRegistryStore fails the reads of the tenant registry while isOutdated is set.
type outdatedRegistryStore struct {
	queues.Store
	isOutdated atomic.Bool
}

func (s *outdatedRegistryStore) Get(ctx context.Context, tenant string, keys ...string) ([]queues.Record, error) {
	if tenant == "$access" && s.isOutdated.Load() {
		return nil, queues.ErrUnavailable
	}
	return s.Store.Get(ctx, tenant, keys...)
}

func TestNodeThatMissedADeletionCannotReadOrClaimFromTheSuccessor(t *testing.T) {
	t.Parallel()
	s := newRedisFixture(t)
	ctx, store := s.Context(), &outdatedRegistryStore{Store: s.openStore()}
	outdated := s.openNode(runtime.Config{Store: store}).createTenant()
	s.must(errorOf(outdated.rt.Channels().Put(ctx, "jobs", runtime.Settings{Processor: "external"})))
	root := s.openNode(runtime.Config{})
	store.isOutdated.Store(true)
	outdated.countQueue("jobs", runtime.QueueWork)

	s.must(root.rt.Tenants().Delete(ctx, "acme", true))
	next := root.createTenant()
	s.must(errorOf(next.rt.Channels().Put(ctx, "jobs", runtime.Settings{Processor: "external"})))
	id := next.emit("jobs", "private")
	for _, err := range []error{
		errorOf(outdated.rt.Outcomes().Get(ctx, id)), errorOf(outdated.rt.Outcomes().List(ctx, "jobs", runtime.QueueWork)),
		errorOf(outdated.rt.Messages().Search(ctx, runtime.Filter{})), errorOf(outdated.rt.Logs(ctx)), errorOf(outdated.rt.Usage(ctx)),
		errorOf(outdated.rt.Workers().Claim(ctx, "jobs", 0)),
	} {
		s.expectError(err, runtime.ErrUnavailable, "being deleted")
	}
	expectEqual(s, "the state of the new tenant's message", next.getStatus(id).State, runtime.Queued)
}

func TestTenantIsDeletedOnRedisCluster(t *testing.T) {
	t.Parallel()
	s, cluster := storeFixture{T: t}, redistest.StartCluster(t, redistest.Options{})
	store, err := redisqueue.Open(s.Context(), cluster.URL())
	s.must(err)
	s.redis = cluster.FindMaster("acme")
	root := s.openNode(runtime.Config{Store: store, Functions: functions{"work": failOnRequest}})
	for range 2 {
		acme := root.createTenant("work")
		acme.expectMatches(runtime.Filter{})
		acme.await(acme.emit("work", "fail"))
		acme.emit("work", "delayed", runtime.EmitOptions{Delay: time.Hour})
		s.must(root.rt.Tenants().Delete(s.Context(), "acme", true))
		s.waitUntil("Redis has no key of the tenant", func() bool { return len(root.listTenantKeys("")) == 0 })
	}
	health, err := root.rt.StoreHealth(s.Context())
	s.must(err)
	expectEqual(s, "reported data loss", health.DataLoss, "")
}

func TestScheduleDoesNotTickDuringASuspension(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		ctx, received := s.Context(), newSink()
		root := s.openNode(runtime.Config{Functions: functions{"work": received.newFunction()}})
		acme := root.createTenant("work")
		s.must(errorOf(root.rt.Tenants().Suspend(ctx, "acme")))
		for _, rt := range []*runtime.Runtime{acme.rt, root.rt} {
			s.must(errorOf(rt.Schedules().Put(ctx, "tick", runtime.Schedule{Cron: "@every 1s", Channel: "work"})))
		}
		receive(s, received)
		receive(s, received)
		acme.expectMatches(runtime.Filter{})
		s.must(errorOf(root.rt.Tenants().Resume(ctx, "acme")))
		s.waitUntil("the schedule ticks", func() bool { return acme.countQueue("work", runtime.QueueSuccess) > 0 })
	})
}

func TestDeletionWithoutForceKeepsAMessageAcceptedDuringIt(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		store := &commitHookStore{Store: s.openStore()}
		root := s.openNode(runtime.Config{Store: store, Functions: functions{"work": failOnRequest}})
		acme := root.createTenant("work")
		finishEmit := delayEmit(acme, store)
		store.setIntercept(func(tenant string, commit *queues.Commit) error {
			if tenant == "acme" && len(commit.Sets) == 1 && commit.Sets[0].Key == "fence" {
				return finishEmit()
			}
			return nil
		})
		s.expectError(root.rt.Tenants().Delete(s.Context(), "acme", false), runtime.ErrConflict, "received a message")
		s.waitUntil("the tenant accepts messages again", func() bool { return errorOf(acme.rt.Emit(s.Context(), "work", newMessage(""))) == nil })
		expectEqual(s, "kept messages", len(acme.searchAllPages(runtime.Filter{Text: "late"}, 10)), 1)
	})
}
