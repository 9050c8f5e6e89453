package redisqueue

import (
	"context"
	"encoding/binary"
	"log/slog"
	"math/rand/v2"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/queues"
)

// These keep one claim from stalling Redis. A result that they truncate has a NextPollDelay of 0.
const (
	maxClaimEntries = 4096
	maxClaimBytes   = 16 << 20
)

// Indexes in the reply of lua/claim.lua.
const (
	claimSweepDelay = iota
	claimToken
	claimDroppedCount
	claimFirstResult
)

// Indexes in each result of that reply.
const (
	resultRequestIndex = iota
	resultPollDelay
	resultReclaimedRows
	resultFirstRow
)

// Claim implements queues.Store.
func (s *Store) Claim(ctx context.Context, tenant string, claim queues.Claim) (queues.ClaimResponse, error) {
	if s.options.ReadOnly {
		return queues.ClaimResponse{}, errReadOnly
	}
	maxBytes := maxClaimBytes
	if claim.MaxBytes > 0 {
		maxBytes = min(maxBytes, claim.MaxBytes)
	}
	results := make([]queues.ClaimResult, len(claim.Requests))
	args := make([]any, 6, 6+len(claim.Requests))
	limits := make([]byte, 0, 5*len(claim.Requests))
	for i, request := range claim.Requests {
		results[i].NextPollDelay = queues.NeverPoll
		limits = binary.BigEndian.AppendUint32(limits, uint32(min(max(request.MaxEntries, 0), maxClaimEntries)))
		limits = append(limits, boolToByte(request.ExpiredOnly))
		args = append(args, workPrefix+request.Queue)
	}
	args[0], args[1], args[2], args[3] = max(claim.LeaseDuration.Milliseconds(), 1), maxBytes, maxClaimEntries, limits
	args[4], args[5] = binary.BigEndian.AppendUint64(nil, rand.Uint64()), 0

	response, err := s.executeClaim(ctx, tenant, args)
	if err != nil {
		return queues.ClaimResponse{}, err
	}
	s.sweeps.schedule(tenant, response.getDelay(claimSweepDelay))
	if droppedCount := response.getInt(claimDroppedCount); droppedCount > 0 {
		slog.WarnContext(ctx, "dropped entries whose stream segments were deleted or damaged in Redis",
			"tenant", tenant, "entries", droppedCount)
	}
	claimed := queues.ClaimResponse{Results: results}
	for i := claimFirstResult; i < len(response); i++ {
		result := response.getArray(i)
		index, rows := result.getInt(resultRequestIndex), result[resultFirstRow:]
		entries := decodeEntries(queues.Queue{Kind: queues.Work, Name: claim.Requests[index].Queue}, rows)
		reclaimed := 0
		for row := range int(result.getInt(resultReclaimedRows)) {
			reclaimed += countRowEntries(rows.getArray(row))
		}
		for j := range reclaimed {
			entries[j].Reclaimed = true
		}
		results[index] = queues.ClaimResult{Entries: entries, NextPollDelay: result.getDelay(resultPollDelay)}
		if len(entries) > 0 {
			claimed.Token = queues.LeaseToken(response.getString(claimToken))
		}
	}
	return claimed, nil
}

// executeClaim returns the reply of lua/claim.lua to args, with all bodies.
func (s *Store) executeClaim(ctx context.Context, tenant string, args []any) (response reply, err error) {
	const isRetryIndex = 5
	joined := &joinedClaim{args: args}
	if err := s.joinBatch(ctx, tenant, joined); err != nil {
		return nil, s.translateError(ctx, err)
	}
	if response = joined.reply; response == nil {
		args[isRetryIndex] = boolToByte(joined.isSent)
		if response, err = s.execute(ctx, &request{function: claimFunction, tenant: tenant, args: args, isRetryArg: &args[isRetryIndex]}); err != nil {
			return nil, err
		}
	}
	return response, s.fetchBodies(ctx, tenant, response[claimFirstResult:])
}

// fetchBodies reads the bodies of the rows that have a rowBodiesKey. It drops a row whose key no longer exists,
// which means that all its entries have left the lease since the claim.
func (s *Store) fetchBodies(ctx context.Context, tenant string, results reply) error {
	var rows []reply
	for i := range results {
		for _, row := range results.getArray(i)[resultFirstRow:] {
			if row := reply(row.([]any)); len(row) > rowBodiesKey {
				rows = append(rows, row)
			}
		}
	}
	if len(rows) == 0 {
		return nil
	}
	err := s.runWithRetries(ctx, tenantKey(tenant), func(ctx context.Context, m *master, _ *serverInfo, _ bool) error {
		pipe := m.client.Pipeline()
		for _, row := range rows {
			from, to := getBodyRange(row)
			pipe.GetRange(ctx, row.getString(rowBodiesKey), from, to-1)
		}
		fetched, err := pipe.Exec(ctx)
		for i := range fetched {
			rows[i][rowBodies] = fetched[i].(*redis.StringCmd).Val()
		}
		return err
	})
	for i := range results {
		results[i] = []any(dropIncompleteRows(results.getArray(i)))
	}
	return err
}

// dropIncompleteRows removes the rows of result whose bodies could not be fetched.
func dropIncompleteRows(result reply) reply {
	for i := len(result) - 1; i >= resultFirstRow; i-- {
		row := result.getArray(i)
		if from, to := getBodyRange(row); int64(len(row.getString(rowBodies))) == to-from {
			continue
		}
		if reclaimedRows := result.getInt(resultReclaimedRows); int64(i-resultFirstRow) < reclaimedRows {
			result[resultReclaimedRows] = reclaimedRows - 1
		}
		result = slices.Delete(result, i, i+1)
	}
	return result
}

func boolToByte(set bool) byte {
	if set {
		return 1
	}
	return 0
}
