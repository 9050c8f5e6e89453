package sources_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/internal/testwait"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/queues/diskqueue"
	"github.com/sluice/sluice/runtime"
)

// sinkSource sends its sink to the test, and runs until its node closes.
type sinkSource chan *runtime.Sink

func (s sinkSource) Run(ctx context.Context, sink *runtime.Sink) error {
	s <- sink
	<-ctx.Done()
	return nil
}

func (f *fixture) openSink() *runtime.Sink {
	source := make(sinkSource, 1)
	requireNoError(f.t, f.StartSource("test", channel, source))
	return <-source
}

func newItem(position string) runtime.SourceItem {
	return runtime.SourceItem{Message: runtime.Message{Document: []byte(position)}, Position: position}
}

func TestCursorConflictsAfterAnotherHasAdvanced(t *testing.T) {
	t.Parallel()
	for _, f := range []*fixture{newFixture(t), newClusterFixture(t)} {
		ctx, sink := t.Context(), f.openSink()
		first := must(sink.LoadCursor(ctx, "rows"))
		requireNoError(t, first.Emit(ctx, newItem("1")))
		requireNoError(t, must(sink.LoadCursor(ctx, "rows")).Emit(ctx, newItem("2")))
		if err := first.Emit(ctx, newItem("2")); !errors.Is(err, runtime.ErrConflict) {
			t.Errorf("Emit: got %v, expected ErrConflict", err)
		}
		if err := first.Clear(ctx); !errors.Is(err, runtime.ErrConflict) {
			t.Errorf("Clear: got %v, expected ErrConflict", err)
		}
		f.assertExactlyOnce(2)
	}
}

func TestCursorOutlivesContextOfEachEmit(t *testing.T) {
	t.Parallel()
	f := newClusterFixture(t)
	cursor := must(f.openSink().LoadCursor(t.Context(), "rows"))
	for position := range strings.SplitSeq("abcdefghij", "") {
		ctx, cancel := context.WithCancel(t.Context())
		err := cursor.Emit(ctx, newItem(position))
		cancel()
		if err != nil || cursor.Position() != position {
			t.Fatalf("got the position %q and error %v, expected %q", cursor.Position(), err, position)
		}
	}
	f.assertExactlyOnce(10)
}

func TestCursorWaitsWhenChannelChangesBetweenEmits(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t), t.Context()
	setMaxDepth := func(maxDepth int64) {
		must(f.Channels().Put(ctx, channel, runtime.Settings{Processor: "external", MaxDepth: maxDepth}))
	}
	const largeDepth, smallDepth = 1_000_000, 4
	setMaxDepth(largeDepth)
	cursor := must(f.openSink().LoadCursor(ctx, "rows"))
	requireNoError(t, cursor.Emit(ctx, newItem("1")))

	// The cursor's estimate of the capacity is now far too large.
	setMaxDepth(smallDepth)
	emitted := make(chan error, 1)
	go func() { emitted <- cursor.Emit(ctx, slices.Repeat([]runtime.SourceItem{newItem("2")}, smallDepth)...) }()
	testwait.Until(t, "the channel is full", func() bool { return f.ListSources()[0].Emitted == smallDepth })
	f.waitForState(runtime.SourceBlocked)
	if got := f.countMessages(); got != smallDepth {
		t.Errorf("got %d messages in a full channel, expected %d", got, smallDepth)
	}
	setMaxDepth(largeDepth)
	requireNoError(t, <-emitted)
	if got := f.countMessages(); got != smallDepth+1 {
		t.Errorf("got %d messages, expected %d", got, smallDepth+1)
	}
}

// slowPositionStore delays each read of a source's position by readDelay.
type slowPositionStore struct {
	queues.Store
	activeReadCount atomic.Int64
}

const readDelay = time.Minute

func (s *slowPositionStore) Get(ctx context.Context, tenant string, keys ...string) ([]queues.Record, error) {
	if slices.Contains(keys, "source/rows") {
		s.activeReadCount.Add(1)
		defer s.activeReadCount.Add(-1)
		time.Sleep(readDelay)
	}
	return s.Store.Get(ctx, tenant, keys...)
}

func TestSlowPositionReadDelaysCloseButNotTimeout(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f, store := &fixture{t: t}, &slowPositionStore{Store: must(diskqueue.Open(t.TempDir()))}
		f.addNode(store)
		cursor := must(f.openSink().LoadCursor(t.Context(), "rows"))
		requireNoError(t, cursor.Emit(t.Context(), newItem("1")))

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		start := time.Now()
		if err := cursor.Emit(ctx, newItem("2")); !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != time.Second {
			t.Errorf("got %v after %s, expected DeadlineExceeded after 1s", err, time.Since(start))
		}
		requireNoError(t, f.Close(t.Context()))
		if count := store.activeReadCount.Load(); count != 0 {
			t.Errorf("got %d active reads after Close, expected 0", count)
		}
	})
}
