package messaging

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// Outcomes reads the statuses of one tenant's messages, and administers its queues.
type Outcomes struct {
	Store   *storage.TenantStore
	Catalog *catalog.Catalog
	Limits  model.Limits
	// ShutdownCtx is cancelled when the node has stopped processing messages, and ends every wait for an outcome.
	ShutdownCtx context.Context
	// GetThrottleEnd, unless nil, returns when a channel's throttle ends, or the zero time.
	GetThrottleEnd func(channel string) time.Time

	receipts receiptBuffer
}

// FindEntry reads a message's entry or, if that has been deleted, the unread copy of its outcome.
func (o *Outcomes) FindEntry(ctx context.Context, id storage.ID) (*storage.Entry, error) {
	entry, err := o.Store.FindEntry(ctx, id)
	if errors.Is(err, model.ErrNotFound) {
		unread, unreadErr := o.Store.FindEntry(ctx, id.CompanionID())
		if unreadErr == nil && unread.Kind == storage.QueueUnread {
			unread.ID = id
			return unread, nil
		}
		if unreadErr != nil && !errors.Is(unreadErr, model.ErrNotFound) {
			err = unreadErr
		}
	} else if err == nil && (entry.Kind == storage.QueueUnread || !slices.Contains(storage.ChannelQueueKinds, entry.Kind)) {
		return nil, model.ErrNotFound.Errorf("there is no message %s: check the id", id)
	}
	return entry, err
}

// LookupEntry is FindEntry for an ID in text form.
func (o *Outcomes) LookupEntry(ctx context.Context, idText string) (*storage.Entry, error) {
	id, err := storage.ParseID(idText)
	if err != nil {
		return nil, err
	}
	return o.FindEntry(ctx, id)
}

// UpdateMessage passes the entry of the message with this id to update, and reads it again while update fails with *storage.ConflictError.
func (o *Outcomes) UpdateMessage(ctx context.Context, id string, update func(context.Context, *storage.Entry) error) error {
	for {
		entry, err := o.LookupEntry(ctx, id)
		if err == nil {
			err = update(ctx, entry)
		}
		if !storage.IsConflict(err) {
			return err
		}
	}
}

// GetStatus returns a message's current status, as DeliverStatus does.
func (o *Outcomes) GetStatus(ctx context.Context, id string) (model.Status, error) {
	entry, err := o.LookupEntry(ctx, id)
	if err != nil {
		return model.Status{}, err
	}
	return o.DeliverStatus(ctx, entry)
}

// DeliverStatus returns the status of entry with its output document, and marks a request's outcome as received.
func (o *Outcomes) DeliverStatus(ctx context.Context, entry *storage.Entry) (status model.Status, err error) {
	status = o.DescribeEntry(entry)
	status.Document, err = o.LoadDocument(ctx, entry.Outcome.Document)
	if errors.Is(err, storage.ErrPayloadDeleted) {
		return status, model.ErrUnavailable.Errorf("the message moved while it was being read: retry the request")
	}
	if err == nil && status.WaitingFor != nil {
		status.Awaits, err = o.listAwaits(ctx, entry, status.WaitingFor)
	}
	// An unread copy that is the only copy is kept, in case this response is lost.
	if err == nil && entry.Envelope.IsRequest && entry.IsFinished() && entry.Kind != storage.QueueUnread {
		o.addReceipt(entry.ID)
	}
	return status, err
}

// DescribeEntry returns the status of entry without reading a chunked document, which may be large.
func (o *Outcomes) DescribeEntry(entry *storage.Entry) model.Status {
	status := o.summarizeEntry(entry)
	if status.State == model.Queued {
		status.Warnings = o.Catalog.ListQueueWarnings(entry.Channel)
	}
	if history := entry.GetHistory(); history != nil {
		status.History, status.Logs, status.Children = history.Attempts, history.Logs, history.ListChildMessageIDs()
	}
	return status
}

// summarizeEntry is DescribeEntry without warnings or execution history.
func (o *Outcomes) summarizeEntry(entry *storage.Entry) model.Status {
	status := model.Status{ID: entry.ID.String(), Channel: entry.Channel, Created: entry.Created, Version: getModuleVersion(entry)}
	if !entry.Envelope.ParentID.IsZero() {
		status.Parent = entry.Envelope.ParentID.String()
	}
	if file := entry.Progress.File; file != nil {
		status.Progress = &file.Progress
	}
	if entry.Outcome.ResultsFile.ChunkedBytes > 0 {
		status.PayloadRef = FormatResultsRef(entry.ID)
	}
	if o.exceedsDocumentLimit(entry.Outcome.Document) {
		status.DocumentRef = status.ID + documentSuffix
	}
	if entry.IsFinished() {
		status.Attempts, status.Finished = entry.Attempts, entry.Added
		status.State, status.Result = describeOutcome(&entry.Outcome)
		return status
	}
	status.State, status.Attempts, status.ErrorDetail = model.Queued, entry.Progress.Attempts, entry.Progress.LastError
	switch {
	case entry.Kind == storage.QueueDeferred:
		status.State, status.NotBefore = model.Waiting, entry.Envelope.Expires
		status.WaitingFor = &model.Wait{Kind: model.WaitReply, Since: entry.Added, Deadline: status.NotBefore}
	case entry.Leased:
		status.State = model.Running
	case entry.NotBefore.After(o.Store.Now()):
		status.NotBefore = entry.NotBefore
		if waits := entry.Progress.ListWaits(); len(waits) > 0 {
			status.State, status.WaitingFor = model.Waiting, &waits[0]
		}
	}
	if status.State != model.Queued {
		status.Attempts++ // Progress.Attempts excludes the attempt in progress.
	}
	o.describeLimit(entry, &status)
	if !entry.BlockedBy.IsZero() {
		status.BlockedBy = entry.BlockedBy.String()
	}
	return status
}

// describeOutcome converts outcome to its public form, which includes the document only if that is inline.
func describeOutcome(outcome *storage.Outcome) (state model.State, result model.Result) {
	switch {
	case outcome.IsSuccess():
		state = model.Succeeded
	case outcome.Edges.Took(abi.EdgeCancelled):
		state = model.Cancelled
	default:
		state = model.Failed
	}
	return state, model.Result{
		Edges: outcome.Edges, Document: outcome.Document.Inline, ContentType: outcome.ContentType, ErrorDetail: outcome.Error,
		Registers: abi.Registers(nil).Receive(abi.NamespaceCalled, outcome.ReturnedRegisters),
	}
}
