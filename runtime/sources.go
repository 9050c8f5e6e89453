package runtime

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"slices"
	"sync"

	"github.com/sluice/sluice/runtime/internal/source"
	"github.com/sluice/sluice/runtime/model"
)

type (
	// SourceItem is a Message with the Position after it.
	SourceItem = model.SourceItem
	// SourceStatus describes a source on this node.
	SourceStatus = model.SourceStatus
	// SourceState is the type of SourceStatus.State.
	SourceState = model.SourceState
)

// The states of a source.
const (
	SourceRunning = model.SourceRunning
	SourceBlocked = model.SourceBlocked
	SourceFailing = model.SourceFailing
	SourceStopped = model.SourceStopped
)

// Source feeds a channel from outside. The packages under sources implement it.
type Source interface {
	// Run loads a Cursor, and emits the items after its position until ctx ends. After an error it is
	// called again, with a growing delay. If it returns nil, the source has ended.
	Run(ctx context.Context, sink *Sink) error
}

// sourceSet holds the sources that a node runs, keyed by tenant and name.
type sourceSet struct{ feeds sync.Map }

// StartSource runs src on this node until the runtime closes or the tenant is deleted. Its messages go to channel, with the
// principal "source:" followed by name. Several nodes may run the same source.
func (rt *Runtime) StartSource(name, channel string, src Source) error {
	return rt.runVoidOperation(func() error {
		if err := cmp.Or(model.CheckName("source", name), model.CheckName("channel", channel)); err != nil {
			return err
		}
		n, t := rt.node, rt.tenant
		feed := &source.Feed{
			Producer: t.producer, Sender: t.executor.NewSender(t.claiming, "source:"+name), Memory: t.executor.Budget,
			Logger: t.catalog.Logger.With("source", name), Tenant: rt.tenantName, Name: name, Channel: channel,
		}
		if _, exists := n.sources.feeds.LoadOrStore([2]string{rt.tenantName, name}, feed); exists {
			return ErrConflict.Errorf("the source %q has been started already: choose another name", name)
		}
		// The source is one long operation, so Close waits for it.
		if !n.operations.tryBegin() {
			return errClosed
		}
		go func() {
			defer n.operations.end()
			feed.Supervise(t.claiming, func(ctx context.Context) error { return src.Run(ctx, &Sink{rt, feed}) })
			if t.checkNotDeleted() != nil {
				n.sources.feeds.CompareAndDelete([2]string{rt.tenantName, name}, feed)
			}
		}()
		return nil
	})
}

// ListSources describes this node's sources in every tenant, sorted by tenant and name. It does not read the store.
func (rt *Runtime) ListSources() (statuses []SourceStatus) {
	for _, feed := range rt.node.sources.feeds.Range {
		statuses = append(statuses, feed.(*source.Feed).GetStatus())
	}
	slices.SortFunc(statuses, func(a, b SourceStatus) int {
		return cmp.Or(cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.Name, b.Name))
	})
	return statuses
}

// Sink is a source's connection to its channel. It is safe for concurrent use.
type Sink struct {
	rt   *Runtime
	feed *source.Feed
}

// LoadCursor reads the position that is stored under key. A key has the syntax of a channel's name, and is shared
// by the tenant's sources on all nodes: it must identify the sequence of items that is being read.
func (s *Sink) LoadCursor(ctx context.Context, key string) (*Cursor, error) {
	return s.rt.runOperation(func() (*Cursor, error) {
		cursor, err := s.feed.LoadCursor(ctx, key)
		if err != nil {
			return nil, err
		}
		return &Cursor{cursor}, nil
	})
}

// Runtime returns the runtime of the source's tenant, for a source that reads its messages' outcomes.
func (s *Sink) Runtime() *Runtime { return s.rt }

// Logger returns a logger whose records name the source.
func (s *Sink) Logger() *slog.Logger { return s.feed.Logger }

// ReportRejection counts and logs an item that the source has set aside without emitting it.
func (s *Sink) ReportRejection(cause error) { s.feed.ReportRejection(1, cause) }

// Cursor is a source's stored position. Its methods fail with ErrConflict if another node has changed that position.
// After any error, load it again to learn what was stored. It is for one goroutine.
type Cursor struct{ cursor *source.Cursor }

// Position returns the position of the last item that was stored, or "" if there is none.
func (c *Cursor) Position() string { return c.cursor.Position }

// LastID returns the id of that item's message. It is meaningless if no item has been stored.
func (c *Cursor) LastID() string { return c.cursor.LastID.String() }

// Emit stores items in order, and each commit also stores the position of its last item. It waits while the channel
// is paused or full, or the tenant is suspended. A message that the channel rejects is stored whole in its failure queue.
func (c *Cursor) Emit(ctx context.Context, items ...SourceItem) error {
	return c.cursor.Emit(ctx, items)
}

// EmitFile is Emit for one item whose document is content, which is streamed if it is a record file. The outcome
// is kept until Runtime.Status returns it, as a request's is. A file past the limit is ErrTooLarge, and is not stored.
func (c *Cursor) EmitFile(ctx context.Context, item SourceItem, content *io.SectionReader) error {
	return c.cursor.EmitFile(ctx, item, content)
}

// Clear discards a position that the source no longer needs. The cursor cannot be used afterwards.
func (c *Cursor) Clear(ctx context.Context) error { return c.cursor.Clear(ctx) }
