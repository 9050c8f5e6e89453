package storage

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime/model"
)

// measure returns the size of the tenant and of the selected queues. With none selected, it lists every non-empty queue.
func (s *TenantStore) measure(ctx context.Context, selected ...queues.Queue) (queues.Usage, error) {
	usage, err := s.driver.Measure(ctx, s.tenant, selected...)
	return usage, translateError(err)
}

// Usage holds the size of each non-empty queue of a tenant.
type Usage struct{ queues []queues.QueueUsage }

// MeasureUsage reads the tenant's Usage.
func (s *TenantStore) MeasureUsage(ctx context.Context) (Usage, error) {
	usage, err := s.measure(ctx)
	return Usage{usage.Queues}, err
}

// Queues yields each queue with the number of its entries that are not delayed.
func (u Usage) Queues() iter.Seq2[QueueRef, int64] {
	return func(yield func(QueueRef, int64) bool) {
		for _, usage := range u.queues {
			if !yield(parseQueueName(usage.Queue.Name), usage.Entries-usage.Delayed) {
				return
			}
		}
	}
}

// CountEntries returns the number of entries in queue that are not delayed.
func (u Usage) CountEntries(queue QueueRef) int64 {
	for candidate, count := range u.Queues() {
		if candidate == queue {
			return count
		}
	}
	return 0
}

// MeasureDepth returns the number of unfinished and failed messages in channel.
func (s *TenantStore) MeasureDepth(ctx context.Context, channel string) (depth int64, err error) {
	usage, err := s.measure(ctx, listQueues(channel, depthQueueKinds)...)
	for _, queue := range usage.Queues {
		depth += queue.Entries
	}
	return depth, err
}

// CountEntries returns the number of entries in each of refs, or in every non-empty queue if refs is empty.
func (s *TenantStore) CountEntries(ctx context.Context, refs ...QueueRef) (map[QueueRef]int64, error) {
	selected := make([]queues.Queue, len(refs))
	for i, ref := range refs {
		selected[i] = ref.toQueue()
	}
	usage, err := s.measure(ctx, selected...)
	counts := make(map[QueueRef]int64, len(usage.Queues))
	for _, queue := range usage.Queues {
		counts[parseQueueName(queue.Queue.Name)] = queue.Entries
	}
	return counts, err
}

// MeasureChannelBytes returns the size of each channel's messages and, under the empty name, the size of the whole tenant.
func (s *TenantStore) MeasureChannelBytes(ctx context.Context) (map[string]int64, error) {
	usage, err := s.measure(ctx)
	sizes := map[string]int64{}
	for _, queue := range usage.Queues {
		if ref := parseQueueName(queue.Queue.Name); slices.Contains(ChannelQueueKinds, ref.Kind) {
			sizes[ref.Channel] += queue.Bytes
		}
	}
	sizes[""] = usage.Bytes
	return sizes, err
}

// FillStats sets the stored size of the tenant and the queue sizes of stats.Channels, which must be sorted by name.
func (s *TenantStore) FillStats(ctx context.Context, stats *model.Stats) error {
	usage, err := s.measure(ctx)
	stats.StoredBytes = usage.Bytes
	stats.Time = s.Now().UTC()
	for _, queue := range usage.Queues {
		ref := parseQueueName(queue.Queue.Name)
		index, found := slices.BinarySearchFunc(stats.Channels, ref.Channel, func(channel model.ChannelStats, name string) int {
			return cmp.Compare(channel.Name, name)
		})
		if !found || !slices.Contains(model.Queues, model.Queue(ref.Kind)) {
			continue
		}
		channel := &stats.Channels[index]
		if channel.Queues == nil {
			channel.Queues = map[model.Queue]int64{}
		}
		channel.Queues[model.Queue(ref.Kind)] = queue.Entries
		if ref.Kind == QueueWork {
			channel.Running, channel.Delayed, channel.Oldest = queue.Leased, queue.Delayed, queue.Oldest.UTC()
		}
	}
	return err
}
