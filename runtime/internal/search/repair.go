package search

import (
	"cmp"
	"context"
	"errors"
	"hash/crc32"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// repairConcurrency is the number of messages that a repair changes at a time, so that they share commits.
const repairConcurrency = 64

// Operation is what a repair does to each match.
type Operation struct {
	// Name is the verb for error messages.
	Name string
	// DefaultQueues are searched if the filter has no state and no queue, and AllowedQueues otherwise.
	DefaultQueues, AllowedQueues []model.Queue
	// Apply changes one message. It returns model.ErrConflict if the message's state does not
	// allow that, and *storage.ConflictError if entry is outdated.
	Apply func(ctx context.Context, entry *storage.Entry) error
}

// repairTarget is a match. Those with the same partition are changed in order.
type repairTarget struct {
	key       sortKey
	partition uint8
}

// Repair applies operation to the messages that match filter both when it starts and when their turn comes, oldest first.
// After an error, the result counts the messages that were changed before it.
func (s *Searcher) Repair(ctx context.Context, operation Operation, filter model.Filter, options model.RepairOptions) (model.RepairResult, error) {
	result := model.RepairResult{DryRun: options.DryRun}
	queues := operation.AllowedQueues
	if filter.State == "" && filter.Queue == "" {
		queues = operation.DefaultQueues
	}
	q, err := s.newQuery(ctx, filter, queues)
	switch {
	case err != nil:
		return result, err
	case len(q.queues) == 0:
		return result, model.ErrInvalid.Errorf("the state %q and the queue %q select nothing to %s: it applies to the queues %v", filter.State, filter.Queue, operation.Name, queues)
	case filter.SelectsWholeQueues() && !options.All && !options.DryRun:
		return result, model.ErrInvalid.Errorf("the filter has no key, text, error, errorGroup, since or until: add one, or set all to %s every message that it selects", operation.Name)
	}
	// The matches are listed first, since changing a work queue reorders it.
	var targets []repairTarget
	err = q.visitMatches(ctx, func(entry *storage.Entry) {
		hash := uint32(len(targets))
		if orderKey := entry.Envelope.OrderKey; orderKey != "" {
			hash = crc32.ChecksumIEEE([]byte(orderKey))
		}
		targets = append(targets, repairTarget{newSortKey(entry), uint8(hash % repairConcurrency)})
	})
	if err != nil {
		return result, err
	}
	slices.SortFunc(targets, func(a, b repairTarget) int { return a.key.compare(b.key) })
	targets = slices.CompactFunc(targets, func(a, b repairTarget) bool { return a.key == b.key })
	if options.DryRun {
		result.Count = len(targets)
		return result, nil
	}
	return q.applyToTargets(ctx, operation, targets)
}

// applyIfMatch applies operation to the message with this id, unless it has changed so that it no longer matches.
func (q *query) applyIfMatch(ctx context.Context, operation Operation, id storage.ID) error {
	return q.Outcomes.UpdateMessage(ctx, id.String(), func(ctx context.Context, entry *storage.Entry) error {
		isMatch, err := q.isFullMatch(ctx, entry)
		if isMatch {
			return operation.Apply(ctx, entry)
		}
		return cmp.Or(err, error(model.ErrConflict))
	})
}

func (q *query) applyToTargets(ctx context.Context, operation Operation, targets []repairTarget) (model.RepairResult, error) {
	var changedCount, skippedCount atomic.Int64
	group, groupCtx := errgroup.WithContext(ctx)
	for partition := range uint8(repairConcurrency) {
		group.Go(func() error {
			ownQuery := *q // A query counts the bytes that it reads.
			for _, target := range targets {
				if target.partition != partition {
					continue
				}
				if err := groupCtx.Err(); err != nil {
					return err
				}
				switch err := ownQuery.applyIfMatch(ctx, operation, target.key.ID); {
				case err == nil:
					changedCount.Add(1)
				case errors.Is(err, model.ErrConflict), errors.Is(err, model.ErrNotFound):
					skippedCount.Add(1)
				default:
					return err
				}
			}
			return nil
		})
	}
	err := group.Wait()
	result := model.RepairResult{Count: int(changedCount.Load()), Skipped: int(skippedCount.Load())}
	if code := model.CodeOf(err); code != "" {
		err = code.Errorf("the %s stopped after %d of %d messages: %w", operation.Name, result.Count, len(targets), err)
	}
	return result, err
}
