package worker

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/queues/diskqueue"
	"github.com/sluice/sluice/runtime/internal/budget"
	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/internal/executor"
	"github.com/sluice/sluice/runtime/internal/messaging"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/processor/native"
	"github.com/sluice/sluice/runtime/internal/processor/wasm"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

const (
	testLeaseDuration = 8 * time.Second
	testMemoryBytes   = 64 << 20
)

// recordingStore records the claims and commits that reach a driver, and lets a test intercept them.
type recordingStore struct {
	queues.Store

	mu      sync.Mutex
	claims  []queues.Claim
	commits []queues.Commit
	// claimErr, unless nil, fails every claim.
	claimErr error
	// beforeCommit, unless nil, runs before each commit, and fails it by returning an error.
	beforeCommit func(*queues.Commit) error
}

func (s *recordingStore) Claim(ctx context.Context, tenant string, claim queues.Claim) (queues.ClaimResponse, error) {
	s.mu.Lock()
	s.claims = append(s.claims, claim)
	err := s.claimErr
	s.mu.Unlock()
	if err != nil {
		return queues.ClaimResponse{}, err
	}
	return s.Store.Claim(ctx, tenant, claim)
}

func (s *recordingStore) Commit(ctx context.Context, tenant string, commit *queues.Commit) error {
	s.mu.Lock()
	s.commits = append(s.commits, *commit)
	beforeCommit := s.beforeCommit
	s.mu.Unlock()
	if beforeCommit != nil {
		if err := beforeCommit(commit); err != nil {
			return err
		}
	}
	return s.Store.Commit(ctx, tenant, commit)
}

func (s *recordingStore) setClaimError(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.claimErr = err
}

func (s *recordingStore) setBeforeCommit(beforeCommit func(*queues.Commit) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.beforeCommit = beforeCommit
}

// takeRecorded waits until all goroutines are idle, and returns the requests recorded since its last call.
func (s *recordingStore) takeRecorded() (claims []queues.Claim, commits []queues.Commit) {
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	claims, commits = s.claims, s.commits
	s.claims, s.commits = nil, nil
	return claims, commits
}

// fixture is one tenant's worker components on a disk store. Nothing is claimed before startDispatcher.
type fixture struct {
	*Completer
	t         *testing.T
	driver    *recordingStore
	external  *ExternalService
	functions map[string]processor.Processor
	// shutDown interrupts all runs and long polls.
	shutDown context.CancelFunc
	// stopDispatcher ends the dispatcher's ClaimCtx.
	stopDispatcher context.CancelFunc
}

// withFixture runs test on a fake clock, which advances only while every goroutine is blocked.
func withFixture(t *testing.T, test func(t *testing.T, f *fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, newFixture(t)) })
}

func newFixture(t *testing.T) *fixture {
	disk, err := diskqueue.Open(t.TempDir())
	requireNoError(t, err)
	f := &fixture{t: t, driver: &recordingStore{Store: disk}, functions: map[string]processor.Processor{}}
	client, err := storage.Open(t.Context(), f.driver)
	requireNoError(t, err)
	t.Cleanup(func() { requireNoError(t, client.Close()) })

	logger, limits, nodeBudget := slog.New(slog.DiscardHandler), model.Limits{}.WithDefaults(), budget.New(testMemoryBytes)
	engine, err := wasm.NewEngine(wasm.EngineConfig{Budget: nodeBudget, Logger: logger})
	requireNoError(t, err)
	t.Cleanup(func() { requireNoError(t, engine.Close(context.Background())) })
	store, share := client.NewTenantStore("acme"), nodeBudget.NewShare()
	channels, err := catalog.Open(t.Context(), catalog.Config{Store: store, Engine: engine, Budget: share, Functions: f.functions, Limits: limits, Logger: logger})
	requireNoError(t, err)

	shutdownCtx, shutDown := context.WithCancel(t.Context())
	producer := &messaging.Producer{Store: store, Catalog: channels, Limits: limits, ShutdownCtx: shutdownCtx}
	outcomes := &messaging.Outcomes{Store: store, Catalog: channels, Limits: limits, ShutdownCtx: shutdownCtx}
	f.Completer = &Completer{
		Store: store, Catalog: channels, Producer: producer, Outcomes: outcomes, Logger: logger,
		Executor: &executor.Executor{
			Store: store, Catalog: channels, Producer: producer, Budget: share, Limits: limits, Logger: logger,
			Requester:   &messaging.Requester{Store: store, Producer: producer, Outcomes: outcomes, Limits: limits},
			ShutdownCtx: shutdownCtx, StateLeaseDuration: testLeaseDuration,
		},
	}
	f.external = &ExternalService{Completer: f.Completer, LeaseDuration: testLeaseDuration}
	f.shutDown = shutDown
	return f
}

// startDispatcher runs a dispatcher until the test ends, and returns once it is idle.
func (f *fixture) startDispatcher() *Dispatcher {
	claimCtx, stop := context.WithCancel(f.t.Context())
	f.stopDispatcher = stop
	d := NewDispatcher(DispatcherConfig{
		Completer: f.Completer, CrashRetryLimiter: NewCrashRetryLimiter(), LeaseDuration: testLeaseDuration,
		ClaimCtx: claimCtx, StoreCtx: context.Background(),
	})
	var running sync.WaitGroup
	running.Go(d.Run)
	f.t.Cleanup(func() {
		running.Wait()
		assertEqual(f.t, "bytes charged after Run", d.chargedBytes, 0)
	})
	synctest.Wait()
	return d
}

// addChannel adds a channel whose processor is handler.
func (f *fixture) addChannel(name string, settings model.Settings, handler model.Handler) {
	f.t.Helper()
	f.functions[name] = native.Processor{Process: handler}
	settings.Processor = name
	f.putChannel(name, settings)
}

func (f *fixture) putChannel(name string, settings model.Settings) {
	f.t.Helper()
	_, err := f.Catalog.Put(f.t.Context(), name, settings, nil)
	requireNoError(f.t, err)
}

// emit enqueues documents in one commit, and returns their IDs once all goroutines are idle.
func (f *fixture) emit(channel string, documents ...string) (ids []storage.ID) {
	f.t.Helper()
	var submissions []messaging.Submission
	for _, document := range documents {
		submissions = append(submissions, messaging.Submission{Channel: channel, Message: model.Message{Document: []byte(document)}})
	}
	requireNoError(f.t, f.Producer.Submit(f.t.Context(), messaging.Sender{}, "", submissions))
	for _, submission := range submissions {
		ids = append(ids, submission.ID)
	}
	synctest.Wait()
	return ids
}

// claimOne leases the next message of channel, as another node would.
func (f *fixture) claimOne(channel string) *claimedMessage {
	f.t.Helper()
	results, err := f.Store.ClaimEntries(f.t.Context(), []storage.ClaimRequest{{QueueRef: storage.QueueWork.Of(channel), MaxEntries: 1}}, testLeaseDuration, 0)
	requireNoError(f.t, err)
	if count := len(results[0].Entries); count != 1 {
		f.t.Fatalf("claimed %d messages of %s, expected 1", count, channel)
	}
	return &claimedMessage{entry: &results[0].Entries[0], channel: f.Catalog.GetChannel(channel)}
}

// revokeLease ends the lease on a message without its holder's knowledge, and delays the message for a day.
func (f *fixture) revokeLease(id storage.ID) {
	f.t.Helper()
	var batch storage.Batch
	batch.ReleaseLease(f.findEntry(id), time.Now().Add(24*time.Hour))
	requireNoError(f.t, f.Store.Commit(f.t.Context(), &batch))
}

func (f *fixture) findEntry(id storage.ID) *storage.Entry {
	f.t.Helper()
	entry, err := f.Store.FindEntry(f.t.Context(), id)
	requireNoError(f.t, err)
	return entry
}

// countStates returns the number of messages among ids in each state, once all goroutines are idle.
func (f *fixture) countStates(ids ...storage.ID) stateCounts {
	f.t.Helper()
	synctest.Wait()
	counts := stateCounts{}
	for _, id := range ids {
		counts[f.Outcomes.DescribeEntry(f.findEntry(id)).State]++
	}
	return counts
}

type stateCounts map[model.State]int

func advanceClock(duration time.Duration) {
	time.Sleep(duration)
	synctest.Wait()
}

func succeed(context.Context, *guest.Context) error { return nil }

// newBlockingHandler returns a handler that blocks, unless its document is "fast", until unblock is called or it is interrupted.
func newBlockingHandler() (handler model.Handler, unblock func()) {
	unblocked := make(chan struct{})
	return func(ctx context.Context, c *guest.Context) error {
		if string(c.Document()) == "fast" {
			return nil
		}
		select {
		case <-unblocked:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}, func() { close(unblocked) }
}

func repeatDocument(document string, count int) []string {
	return slices.Repeat([]string{document}, count)
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func assertEqual[T any](t *testing.T, name string, actual, expected T) {
	t.Helper()
	if !reflect.DeepEqual(actual, expected) {
		t.Errorf("%s: got %v, expected %v", name, actual, expected)
	}
}

func assertErrorIs(t *testing.T, name string, actual, expected error) {
	t.Helper()
	if !errors.Is(actual, expected) {
		t.Errorf("%s: got error %v, expected %v", name, actual, expected)
	}
}

func assertOutcome(t *testing.T, entry *storage.Entry, edge, errorText string) {
	t.Helper()
	if !slices.Equal(entry.Outcome.Edges, abi.Edges{edge}) || !strings.Contains(entry.Outcome.Error, errorText) {
		t.Errorf("got edges %v and error %q, expected [%s] and %q", entry.Outcome.Edges, entry.Outcome.Error, edge, errorText)
	}
}
