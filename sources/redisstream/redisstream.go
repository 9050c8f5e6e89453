// Package redisstream is a source that consumes a Redis stream through a consumer group.
//
// All nodes read as one consumer, so each can take over another's pending entries at once. The stored position lists
// the entries that are stored but may not be acknowledged. A node acknowledges those before it reads, and its commit
// requires that the position has not changed since, so no entry is stored twice.
package redisstream

import (
	"context"
	"errors"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/internal/fieldpath"
	"github.com/sluice/sluice/queues/redisqueue"
	"github.com/sluice/sluice/runtime"
)

const (
	defaultClaimAfter = time.Minute
	// maxClaimInterval is the longest time between searches for other consumers' idle entries.
	maxClaimInterval = 5 * time.Second
)

// Config describes the stream. A zero field takes its default.
type Config struct {
	// URL has the syntax of the Redis store's URL. It is never logged.
	URL    string `json:"url"`
	Stream string `json:"stream"`
	// Group is the consumer group. If it does not exist, it is created at the start of the stream.
	Group string `json:"group"`
	// Field names the field whose value is the document. By default, the document is a JSON object of all fields.
	Field string `json:"field"`
	// ContentType is the content type of Field's value.
	ContentType string `json:"contentType"`
	// ClaimAfter is how long an entry must be pending on another consumer before it is taken over. Default 1m.
	ClaimAfter runtime.Duration `json:"claimAfter" range:"1ms to 876000h"`
}

type source struct{ Config }

// New checks config, and returns its source. It does not connect.
func New(config Config) (runtime.Source, error) {
	switch {
	case config.Stream == "" || config.Group == "":
		return nil, runtime.ErrInvalid.Errorf("stream and group are required: name the stream's key and a consumer group")
	case config.ClaimAfter < 0:
		return nil, fieldpath.Wrap("claimAfter", runtime.ErrInvalid.Errorf("claimAfter is negative: use a duration such as 1m"))
	case config.ContentType != "" && config.Field == "":
		return nil, fieldpath.Wrap("contentType", runtime.ErrInvalid.Errorf("contentType describes the value of field: set field too, or leave it out"))
	}
	if err := abi.CheckContentType(config.ContentType); err != nil {
		return nil, fieldpath.Wrap("contentType", runtime.ErrInvalid.Errorf("%w", err))
	}
	if err := redisqueue.CheckURL(config.URL); err != nil {
		return nil, fieldpath.Wrap("url", runtime.ErrInvalid.Errorf("%w", err))
	}
	if config.ClaimAfter == 0 {
		config.ClaimAfter = runtime.Duration(defaultClaimAfter)
	}
	return source{config}, nil
}

// Run implements runtime.Source.
func (s source) Run(ctx context.Context, sink *runtime.Sink) error {
	c, err := openConsumer(ctx, s.Config, sink.Runtime().Limits())
	if err != nil {
		return err
	}
	defer c.client.Close()
	var conflictRetrier backoff.Retrier
	for {
		switch err := consume(ctx, c, sink); {
		case err == nil:
			conflictRetrier.Reset()
		// A node that loses commits backs off, which leaves the stream to the other node while that makes progress.
		case !errors.Is(err, runtime.ErrConflict) || !conflictRetrier.WaitAfterFailure(ctx, err):
			return err
		}
	}
}

// consume stores the pending and new entries until the next claim is due, or waits briefly if there are none.
func consume(ctx context.Context, c *consumer, sink *runtime.Sink) error {
	if err := c.claimIdleEntries(ctx); err != nil {
		return err
	}
	cursor, err := sink.LoadCursor(ctx, c.name)
	if err != nil {
		return err
	}
	entries, err := c.acknowledgeAndRead(ctx, strings.Fields(cursor.Position()), "0", "")
	if err != nil {
		return err
	}
	if len(entries.ids) > 0 {
		return emitBatches(ctx, c, cursor, entries)
	}
	if hasEntry, err := c.waitForEntry(ctx); err != nil || hasEntry || cursor.Position() == "" {
		return err
	}
	return cursor.Clear(ctx)
}

// emitBatches stores current and the batches after it. During each commit, it acknowledges the previous batch and reads the next.
func emitBatches(ctx context.Context, c *consumer, cursor *runtime.Cursor, current batch) error {
	for previous := (batch{}); len(current.ids) > 0; {
		var (
			group errgroup.Group
			next  batch
		)
		if !c.isClaimDue() {
			group.Go(func() (err error) {
				next, err = c.acknowledgeAndRead(ctx, previous.ids, current.ids[len(current.ids)-1], current.idList)
				return err
			})
		}
		emitErr := cursor.Emit(ctx, current.items...)
		if readErr := group.Wait(); emitErr != nil || readErr != nil {
			return errors.Join(emitErr, readErr)
		}
		previous, current = current, next
	}
	return nil
}
