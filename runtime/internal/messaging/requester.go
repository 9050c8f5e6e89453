package messaging

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/runtime/internal/budget"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

const (
	// confirmationKeyPrefix starts the key of the record with which a synchronous caller confirms a reply.
	confirmationKeyPrefix = "received/"
	confirmationTTL       = 7 * 24 * time.Hour
)

// Requester sends one tenant's requests, which are stored messages whose outcome returns to the sender, and replies to them.
type Requester struct {
	Store    *storage.TenantStore
	Producer *Producer
	Outcomes *Outcomes
	Limits   model.Limits
}

// Send stores a request. If options.Sync is true, it then waits for the outcome for up to options.Timeout.
// Once the request is stored, the returned status has its ID, even if there is an error.
func (r *Requester) Send(ctx context.Context, sender Sender, channel string, message model.Message, options model.RequestOptions) (model.Status, error) {
	return r.SendWithID(ctx, storage.NewID(), sender, channel, message, options)
}

// SendWithID is Send for a caller that chooses the request's id, so that it can cancel the request after any error.
func (r *Requester) SendWithID(ctx context.Context, id storage.ID, sender Sender, channel string, message model.Message, options model.RequestOptions) (model.Status, error) {
	options.Timeout = cmp.Or(options.Timeout, model.DefaultRequestTimeout)
	watcher := r.Outcomes.watchEntry(id)
	defer func() { watcher.Close() }()
	watcher.skipFirstRead = true
	submissions := []Submission{{ID: id, Channel: channel, Message: message, Options: options, IsRequest: true, HasSyncCaller: options.Sync}}
	if err := r.Producer.Submit(ctx, sender, options.IdempotencyKey, submissions); err != nil {
		return model.Status{}, err
	}
	if originalID := submissions[0].ID; originalID != id {
		watcher.Close()
		watcher = r.Outcomes.watchEntry(originalID)
	}
	status := model.Status{ID: watcher.id.String(), Channel: channel, State: model.Queued}
	if !options.Sync {
		return status, nil
	}
	// Release the stored document's memory, which the worker that answers may need.
	submissions[0].Message = model.Message{}
	budget.GetReservation(ctx).Release()
	err := r.waitForOutcome(ctx, watcher, options.Timeout, &status)
	return status, err
}

// waitForOutcome updates status until it is final or timeout has passed. A timeout is not an error.
func (r *Requester) waitForOutcome(ctx context.Context, watcher *entryWatcher, timeout time.Duration, status *model.Status) error {
	waitCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := watcher.waitUntil(waitCtx, func(entry *storage.Entry) (bool, error) {
		// A deferred message with a reply is about to finish, whereas a running one may be waiting for this caller's confirmation.
		return r.receiveStatus(waitCtx, entry, entry.Kind == storage.QueueWork, status)
	})
	if !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
		return err
	}
	// The sender of a reply that was stored just before the timeout waits for this caller's confirmation.
	if entry, err := r.Outcomes.FindEntry(ctx, watcher.id); err == nil {
		_, _ = r.receiveStatus(ctx, entry, true, status) // A timeout guarantees only that the request is stored.
	}
	return nil
}

// receiveStatus updates status from entry. If the outcome is a reply, it records that the caller received it.
// If acceptEarlyReply is true, it also accepts a stored reply that no worker has yet committed as the entry's outcome.
func (r *Requester) receiveStatus(ctx context.Context, entry *storage.Entry, acceptEarlyReply bool, status *model.Status) (isFinal bool, err error) {
	latest, err := r.Outcomes.DeliverStatus(ctx, entry)
	if err != nil {
		return false, err
	}
	outcome := &entry.Outcome
	if !entry.IsFinished() && acceptEarlyReply {
		outcome, err = r.Store.GetResult(ctx, storage.ReplyKey(entry.ID))
		if err != nil {
			return false, err
		}
		if outcome != nil {
			latest.State, latest.Result = describeOutcome(outcome)
		}
	}
	*status = latest
	if latest.State.Final() && outcome.ReplyDigest != "" {
		var batch storage.Batch
		batch.SetRecord(confirmationKeyPrefix+entry.ID.String(), []byte(outcome.ReplyDigest), r.Store.Now().Add(confirmationTTL))
		batch.SignalSubscribers(entry.ID)
		batch.MarkDraining()
		_ = r.Store.Commit(ctx, &batch) // If this fails, the caller still has the reply, and its sender gets ErrUnconfirmed.
	}
	return latest.State.Final(), nil
}
