package trigger

import (
	"cmp"
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/internal/truncate"
	"github.com/sluice/sluice/runtime/model"
)

// outcomeReadConcurrency overlaps the round trips for a long list of schedules.
const outcomeReadConcurrency = 16

// fillLastOutcome sets info.LastOutcome, if its latest message is still stored.
func (s *Scheduler) fillLastOutcome(ctx context.Context, info *model.ScheduleInfo) error {
	if info.LastMessage == "" {
		return nil
	}
	entry, err := s.Outcomes.LookupEntry(ctx, info.LastMessage)
	if errors.Is(err, model.ErrNotFound) {
		return nil
	}
	if err != nil {
		return storage.IgnoreDamage(err)
	}
	// After a change of channel, the message is in one that the schedule's reader may not be allowed to see.
	if item := s.Outcomes.SummarizeItem(entry); cmp.Or(item.SentTo, item.Channel) == info.Channel {
		info.LastOutcome = model.TickOutcome{State: item.State, Queue: item.Queue, Error: truncate.Text(item.ErrorDetail, storage.MaxAttemptErrorBytes)}
	}
	return nil
}

func (s *Scheduler) fillLastOutcomes(ctx context.Context, list []model.ScheduleInfo) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(outcomeReadConcurrency)
	for index := range list {
		group.Go(func() error { return s.fillLastOutcome(ctx, &list[index]) })
	}
	return group.Wait()
}
