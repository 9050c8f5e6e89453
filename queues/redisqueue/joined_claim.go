package redisqueue

import (
	"context"
	"strings"

	"github.com/sluice/sluice/queues"
)

// joinedClaim is a claim that runs in the transaction of a batch of commits, after them. It shares their round trip
// and their sync, and the bodies that they put are not read back.
type joinedClaim struct {
	args []any
	// isSent is true if Redis may have run the claim. reply is nil unless it succeeded.
	isSent bool
	reply  reply
}

// joinBatch offers claim to the next batch of commits, if the last was a large one of tenant: on a quieter store
// the claim would only wait for it. After an error, claim must not be read.
func (s *Store) joinBatch(ctx context.Context, tenant string, claim *joinedClaim) error {
	m, err := s.findMaster(ctx, tenantKey(tenant))
	if err != nil {
		return nil //nolint:nilerr // The claim's own request reports it.
	}
	if busyTenant := m.busyTenant.Load(); busyTenant != nil && *busyTenant == tenant {
		// A master that is closed or stalled leaves the claim unsent.
		_, _ = m.commits.Submit(ctx, submission{tenant: tenant, claim: claim, stallCount: m.stallCount.Load()}, 0)
	}
	return ctx.Err()
}

// takeJoinedClaim returns the indexes of the submissions that are commits, and one of the claims. Any others are left unsent.
func takeJoinedClaim(submissions []submission, indexes []int) (commitIndexes []int, claim *joinedClaim) {
	commitIndexes = indexes[:0]
	for _, index := range indexes {
		if submissions[index].claim != nil {
			claim = submissions[index].claim
		} else {
			commitIndexes = append(commitIndexes, index)
		}
	}
	return commitIndexes, claim
}

// copyBodies completes each row of c.reply whose entries commits have put, so that it has no rowBodiesKey.
// It must finish before the commits return, after which their callers may reuse the bodies.
func (c *joinedClaim) copyBodies(commits []mergedCommit, results []error) {
	var bodiesByID map[queues.ID][]byte
	for i := claimFirstResult; i < len(c.reply); i++ {
		rows := c.reply.getArray(i)[resultFirstRow:]
		for j := range rows {
			row := rows.getArray(j)
			if len(row) <= rowBodiesKey {
				continue
			}
			if bodiesByID == nil {
				bodiesByID = collectPutBodies(commits, results)
			}
			if bodies, found := concatenateRowBodies(row, bodiesByID); found {
				row[rowBodies], rows[j] = bodies, []any(row[:rowBodiesKey])
			}
		}
	}
}

// collectPutBodies returns the bodies that the applied commits have put, except those that a move may have replaced.
func collectPutBodies(commits []mergedCommit, results []error) map[queues.ID][]byte {
	bodiesByID := map[queues.ID][]byte{}
	for i, merged := range commits {
		if results[i] == nil {
			for _, item := range merged.commit.Puts {
				bodiesByID[item.ID] = item.Body
			}
		}
		for _, item := range merged.commit.Moves {
			delete(bodiesByID, item.ID)
		}
	}
	return bodiesByID
}

// concatenateRowBodies returns false unless bodiesByID has the body of every entry of row.
func concatenateRowBodies(row reply, bodiesByID map[queues.ID][]byte) (string, bool) {
	id := queues.ID(row.getBytes(0))
	if bodiesByID[id] == nil {
		return "", false
	}
	from, to := getBodyRange(row)
	var bodies strings.Builder
	bodies.Grow(int(to - from))
	for range countRowEntries(row) {
		bodies.Write(bodiesByID[id])
		id[slotByte]++
	}
	return bodies.String(), int64(bodies.Len()) == to-from
}
