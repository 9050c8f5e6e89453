package diskqueue

import (
	"fmt"

	"github.com/sluice/sluice/queues"
)

const (
	// On a full disk a commit must leave this many bytes available, by its kind. New commits leave reserveBytes.
	// The margins keep large results from using the pages that a deletion, or an operator's change, needs.
	entryMarginBytes  = 2 << 20
	recordMarginBytes = 1 << 20
	// maxSmallCommitBytes bounds the records of a commit to which recordMarginBytes applies.
	maxSmallCommitBytes = 64 << 10
	// maxRejectedBytes keeps one oversized commit from making Health report a rejection while ordinary ones fit.
	maxRejectedBytes = 1 << 20
	// entryOverheadBytes estimates the index space of one entry.
	entryOverheadBytes = 256
)

var errDiskFull = fmt.Errorf("%w: its disk has no free space, or its file cannot grow; finish or purge messages, or free %d MiB", queues.ErrFull, 2*reserveBytes>>20)

// spaceBudget is the number of bytes that one transaction may still add. Rejecting
// a commit in advance matters: bbolt reads its whole tree after each write that fails.
type spaceBudget struct {
	// diskBytes is free pages plus possible growth. quotaBytes is the remainder of Options.MaxBytes.
	diskBytes, quotaBytes int64
}

func (s *Store) getSpaceBudget(usedBytes int64) spaceBudget {
	budget := spaceBudget{unlimitedSize, unlimitedSize}
	sizeLimit := s.sizeLimit.Load()
	if s.options.MaxBytes <= 0 && sizeLimit == unlimitedSize {
		return budget
	}
	freeBytes := int64(s.db.Stats().FreeAlloc)
	budget.diskBytes = max(sizeLimit-usedBytes, 0) + freeBytes
	if s.options.MaxBytes > 0 {
		budget.quotaBytes = s.options.MaxBytes - (usedBytes - freeBytes)
	}
	return budget
}

// checkNewCommit returns the error for a commit of size bytes that is not Draining, or nil if it fits.
func (s *Store) checkNewCommit(budget spaceBudget, size int64) error {
	switch {
	case size > budget.diskBytes-reserveBytes:
		return errDiskFull
	case size > budget.quotaBytes:
		return fmt.Errorf("%w: it may use %d bytes; finish or purge messages, or raise the limit", queues.ErrFull, s.options.MaxBytes)
	default:
		return nil
	}
}

// admit charges r to budget, or returns an error that wraps queues.ErrFull.
func (s *Store) admit(tx *writeTx, t *tenantState, r *commitRequest, budget *spaceBudget) error {
	size, entryCount := int64(r.size), len(r.commit.Puts)+len(r.commit.Moves)
	switch {
	case !r.commit.Draining:
		if err := s.checkNewCommit(*budget, size); err != nil {
			s.rejectedBytes.Store(min(size, maxRejectedBytes))
			return err
		}
		s.rejectedBytes.Store(0)
	case size == 0:
	case entryCount == 0 && size <= maxSmallCommitBytes:
		if size > budget.diskBytes-recordMarginBytes {
			return errDiskFull
		}
	case size > budget.diskBytes-entryMarginBytes:
		if size > budget.diskBytes || size > tx.measureReplacedBytes(t, r.commit) {
			return errDiskFull
		}
	}
	budget.diskBytes -= size + int64(entryCount)*entryOverheadBytes
	budget.quotaBytes -= size
	return nil
}

// measureReplacedBytes adds up the sizes of the entries that c moves.
func (tx *writeTx) measureReplacedBytes(t *tenantState, c *queues.Commit) (total int64) {
	for i := range c.Moves {
		if r, found := tx.loadRow(t, c.Moves[i].ID); found {
			total += r.accountedBytes() + int64(len(r.metadata)+len(r.key))
		}
	}
	return total
}
