package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/storage"
)

// malformedReplyDigest is the ReplyDigest of an outcome whose stored reply cannot be decoded.
const malformedReplyDigest = "malformed"

// handleEarlyReply reports whether commitErr means that a reply was stored before m.batch could be committed.
// If so, it rebuilds m.batch to keep the attempt's effects and make the message due in the deferred queue.
func (c *Completer) handleEarlyReply(m *claimedMessage, commitErr error) bool {
	conflict, isConflict := errors.AsType[*storage.ConflictError](commitErr)
	switch {
	case !isConflict || conflict.Key != storage.ReplyKey(m.entry.ID):
		return false
	case m.entry.Kind == storage.QueueDeferred:
		m.releaseNow()
	default:
		m.deferUntil(c.Store.Now())
		m.batch.ExpediteEntry(m.entry.ID)
	}
	return true
}

// completeDeferred finishes a deferred message with its reply, or with a timeout if it has none by its deadline.
func (c *Completer) completeDeferred(ctx context.Context, m *claimedMessage) error {
	entry := m.entry
	reply, err := c.Store.GetResult(ctx, storage.ReplyKey(entry.ID))
	switch {
	case storage.IsOutage(err):
		return err
	case err != nil:
		return c.failMessage(ctx, m, abi.EdgeFail, fmt.Sprintf("the reply cannot be read: %v", err))
	case reply != nil:
		reply.ReturnedRegisters, reply.ModuleVersion = entry.Outcome.ReturnedRegisters, entry.Outcome.ModuleVersion
		if reply.IsSuccess() {
			reply.Edges, _ = abi.SuccessEdges(reply.ReturnedRegisters[abi.EdgeRegister]) // The run that deferred has passed this check.
		}
		return c.finishMessage(ctx, m, *reply, entry.Progress.Attempts+1)
	case entry.Envelope.Expires.After(c.Store.Now()):
		m.releaseAt(entry.Envelope.Expires)
		m.batch.ExpectNoReply(entry.ID)
		return nil
	default:
		return c.failMessage(ctx, m, abi.EdgeTimeout, "the reply was deferred, and none came in time")
	}
}

// attachStoredReply copies entry's reply, if it has one, into failure. The reply must not be lost, because it may have been acknowledged.
func (c *Completer) attachStoredReply(ctx context.Context, entry *storage.Entry, failure *storage.Outcome) error {
	reply, err := c.Store.GetResult(ctx, storage.ReplyKey(entry.ID))
	if reply == nil {
		return err
	}
	failure.HasOutput, failure.Document, failure.ContentType = true, reply.Document, reply.ContentType
	failure.ReplyDigest = cmp.Or(reply.ReplyDigest, malformedReplyDigest)
	failure.Error += " (after a reply, whose data is the document)"
	return nil
}
