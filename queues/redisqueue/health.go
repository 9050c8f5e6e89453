package redisqueue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/queues"
)

// maxClockSkew is how far the clocks of masters may differ before Health reports it.
const maxClockSkew = time.Second

// Health implements queues.Store. A Cluster is healthy while any master is, since
// that master's tenants are served. Now is the time of the first master to reply.
func (s *Store) Health(ctx context.Context) (queues.Health, error) {
	if err := s.getFormatError(); err != nil {
		return queues.Health{}, err
	}
	type probeResult struct {
		now time.Time
		err error
	}
	masters := s.masters.list()
	probeResults := make(chan probeResult, len(masters))
	for _, m := range masters {
		// Returning does not cancel the others, since cancellation closes a connection.
		go func() {
			timeoutCtx, cancel := context.WithTimeout(ctx, callTimeout)
			defer cancel()
			var result probeResult
			_, result.err = s.inspect(timeoutCtx, m, false)
			if result.err == nil {
				result.now, result.err = m.probe(timeoutCtx)
			}
			probeResults <- result
		}()
	}
	err := errNoMaster
	for range masters {
		result := <-probeResults
		err = result.err
		if err == nil && s.lifetimeCtx.Err() == nil {
			return queues.Health{
				Now: fromMillis(result.now.UnixMilli()), Durability: describeDurability(masters),
				WriteRejection: describeWriteRejection(masters), DataLoss: s.history.describeLoss(),
			}, nil
		}
	}
	return queues.Health{}, s.translateError(ctx, err)
}

// probe returns the master's time. It also reads a key, since a server that
// is loading its data, or whose Cluster is down, still replies to INFO and TIME.
func (m *master) probe(ctx context.Context) (time.Time, error) {
	pipe := m.client.Pipeline()
	now, read := pipe.Time(ctx), pipe.Get(ctx, formatKey)
	_, err := pipe.Exec(ctx)
	_, moved := redis.IsMovedError(read.Err())
	_, isAsk := redis.IsAskError(read.Err())
	if moved || isAsk || errors.Is(read.Err(), redis.Nil) {
		err = now.Err()
	}
	return now.Val(), err
}

// describeWriteRejection names each master of a Cluster whose tenants cannot store a new message.
func describeWriteRejection(masters []*master) string {
	var reasons []string
	for _, m := range masters {
		r, reason := m.info.Load(), "it is not responding"
		if r != nil && r.unsupportedError != nil {
			reason = r.unsupportedError.Error()
		} else if r != nil && (len(masters) == 1 || !m.needsInspection.Load()) {
			reason = r.writeRejection
		}
		if len(masters) == 1 {
			return reason
		}
		if reason != "" {
			reasons = append(reasons, m.describeAddress()+": "+reason)
		}
	}
	slices.Sort(reasons)
	return strings.Join(reasons, "; ")
}

// describeDurability returns one description if all masters have the same, and otherwise one for each.
func describeDurability(masters []*master) string {
	var descriptions, withAddress []string
	var minOffsets, maxOffsets []time.Duration
	for _, m := range masters {
		description := "It is not responding."
		if r := m.info.Load(); r != nil && r.unsupportedError != nil {
			description = "It is not used: " + r.unsupportedError.Error() + "."
		} else if r != nil && (len(masters) == 1 || !m.needsInspection.Load()) {
			description, minOffsets, maxOffsets = r.describeGuarantee(), append(minOffsets, r.minClockOffset), append(maxOffsets, r.maxClockOffset)
		}
		descriptions, withAddress = append(descriptions, description), append(withAddress, m.describeAddress()+": "+description)
	}
	descriptions = slices.Compact(descriptions)
	if len(descriptions) > 1 {
		descriptions = slices.Sorted(slices.Values(withAddress))
	}
	if len(minOffsets) > 1 {
		if skew := slices.Max(minOffsets) - slices.Min(maxOffsets); skew > maxClockSkew {
			descriptions = append(descriptions, fmt.Sprintf("The masters' clocks differ by %v, and delays and expiries with them.", skew.Round(time.Second)))
		}
	}
	return strings.Join(descriptions, " ")
}
