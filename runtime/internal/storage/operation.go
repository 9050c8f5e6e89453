package storage

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/internal/jsoncodec"
	"github.com/sluice/sluice/runtime/model"
)

// A queued message has one record for each of its pending waits and synchronous requests. Whatever ends an operation writes
// a result record beside it. The checkpoint that journals the result deletes both, so a wake-up reads only new results.

// These follow a message's attachment prefix.
const (
	pendingPrefix   = "pending/"
	operationPrefix = pendingPrefix + "operation/"
	resultPrefix    = pendingPrefix + "result/"
	// resultSignalSuffix is rewritten with every result, so that one guard covers all of them. It sorts before them.
	resultSignalSuffix = resultPrefix + "-"
)

// resultPageSize bounds the memory of one read, since a notification may have 1 MiB.
const resultPageSize = 64

// Operation is a wait or a synchronous request that a queued message has committed.
type Operation struct {
	// ID is that of the waiter's entry, or of the request.
	ID ID `json:"-"`
	model.Wait
	// Handle is zero unless the operation is concurrent.
	Handle abi.Handle `json:"handle,omitzero"`
}

// Await describes the host call that was in progress at a message's last checkpoint.
// If OperationID is nil and IsForAny is false, it ends only with Timer.
type Await struct {
	// OperationID is the operation that a blocking wait or request waits for.
	OperationID []byte `json:"operation,omitzero"`
	// IsForAny is true for abi.OpAwait, which the result of any operation ends.
	IsForAny bool        `json:"any,omitzero"`
	Timer    *model.Wait `json:"timer,omitzero"`
	// First is the awaited operation with the earliest deadline, or nil.
	First *model.Wait `json:"first,omitzero"`
	// CanPark is true while only a result in the store or a deadline can end the call.
	CanPark bool `json:"canPark,omitzero"`
	// ClockLag is how far the guest's clock was behind the store's when Timer was set.
	ClockLag int64 `json:"clockLag,omitzero"`
}

// GetOperationID returns OperationID as an ID, which is zero if OperationID is nil.
func (a *Await) GetOperationID() (id ID) {
	copy(id[:], a.OperationID)
	return id
}

// ListWaits returns what Progress alone knows that the message waits for: at most one operation, and then a timer.
// It is empty unless the message is at a wait.
func (p *Progress) ListWaits() (waits []model.Wait) {
	if p.Wait != nil {
		return []model.Wait{p.Wait.Wait}
	}
	if p.Await == nil || !p.Await.CanPark {
		return nil
	}
	for _, wait := range []*model.Wait{p.Await.First, p.Await.Timer} {
		if wait != nil {
			waits = append(waits, *wait)
		}
	}
	return waits
}

// GetWaitDeadline returns the earliest deadline of ListWaits.
func (p *Progress) GetWaitDeadline() (deadline time.Time) {
	for _, wait := range p.ListWaits() {
		if deadline.IsZero() || wait.Deadline.Before(deadline) {
			deadline = wait.Deadline
		}
	}
	return deadline
}

// CountOperations returns the number of the message's operation records.
func (p *Progress) CountOperations() int {
	if p.Checkpoint == nil {
		return 0
	}
	return p.Checkpoint.OperationCount
}

func formatOperationKey(messageID, operationID ID) string {
	return messageID.AttachmentPrefix() + operationPrefix + operationID.String()
}

func formatResultKey(messageID, operationID ID) string {
	return messageID.AttachmentPrefix() + resultPrefix + operationID.String()
}

// isResultKey reports whether key is a result of formatResultKey.
func isResultKey(key string) bool {
	_, suffix, _ := strings.Cut(key, "/")
	return strings.HasPrefix(key, "@") && strings.HasPrefix(suffix, resultPrefix)
}

// AddOperation stores operation as pending for the message messageID. The caller adds the request or the waiter.
func (b *Batch) AddOperation(messageID ID, operation *Operation) {
	_ = b.SetJSONRecord(formatOperationKey(messageID, operation.ID), operation) // Its fields cannot fail to encode.
}

// NewWaiter returns the waiter of operation, a wait of the message messageID.
func (o *Operation) NewWaiter(messageID ID) *Waiter {
	return &Waiter{
		ID: o.ID, Config: o.Config, Key: o.Key, Created: o.Since, Deadline: o.Deadline,
		MessageID: messageID, ResultKey: formatResultKey(messageID, o.ID),
	}
}

// LoadOperations returns the pending operations of a message, oldest first. If some are damaged, it returns the others with the error.
func (s *TenantStore) LoadOperations(ctx context.Context, messageID ID) (operations []Operation, damageErr error) {
	prefix := messageID.AttachmentPrefix() + operationPrefix
	for record, err := range s.ScanRecords(ctx, prefix) {
		if IgnoreDamage(err) != nil {
			return nil, err
		}
		id, idErr := ParseID(record.Key[len(prefix):])
		operation := Operation{ID: id}
		if err != nil || idErr != nil || jsoncodec.Unmarshal(record.Value, &operation) != nil {
			damageErr = cmp.Or(err, ErrJournalDamaged)
			continue
		}
		operations = append(operations, operation)
	}
	return operations, damageErr
}

// OperationResult is the content of a result record.
type OperationResult struct {
	OperationID ID
	// Time is when the notification was sent, or the request finished. With Version, it orders the results of a message.
	Time    time.Time
	Version uint64
	// Outcome has a document with ChunkedBytes and no content if that must be read from the request's entry.
	Outcome Outcome
	// notification is nil unless the result is a notification that must be returned if the guest never receives it.
	notification *Notification
}

// IsPartial reports whether the result lacks its document.
func (r *OperationResult) IsPartial() bool { return r.Outcome.Document.ChunkedBytes > 0 }

// GetNotificationID returns the id of the notification that the result delivers, or the zero ID.
func (r *OperationResult) GetNotificationID() ID {
	if r.notification == nil {
		return ID{}
	}
	return r.notification.ID
}

func decodeOperationResult(record Record) (OperationResult, error) {
	var stored Entry
	id, err := ParseID(record.Key[strings.LastIndexByte(record.Key, '/')+1:])
	if err != nil || stored.decode(record.Value) != nil {
		return OperationResult{}, ErrJournalDamaged
	}
	result := OperationResult{OperationID: id, Time: stored.Created, Version: record.Version, Outcome: stored.Outcome}
	if !stored.notify.notificationID.IsZero() {
		stored.Envelope.Document = stored.Outcome.Document
		result.notification = new(stored.ToNotification())
	}
	return result, nil
}

// setOperationResult writes the result record key of the message messageID, and wakes the message.
func (b *Batch) setOperationResult(messageID ID, key string, result *body) {
	b.SetRecord(key, result.encode(0), time.Time{})
	if isResultKey(key) {
		b.SetRecord(messageID.AttachmentPrefix()+resultSignalSuffix, []byte{1}, time.Time{})
	}
	b.WakeMessage(messageID)
}

// ResultSet is the results of a message's operations at one time.
type ResultSet struct {
	Results []OperationResult
	// guardKey is a record whose version was guardVersion, and which a further result changes.
	guardKey     string
	guardVersion uint64
}

// NewParkGuards returns guards that fail if a further result has been stored. The wake-up of such a result has no effect
// while the message is leased, so the commit that parks the message needs them.
func (r *ResultSet) NewParkGuards() *Batch {
	guards := new(Batch)
	if r.guardKey != "" {
		guards.ExpectVersion(r.guardKey, r.guardVersion)
	}
	return guards
}

// LoadResults returns the results that can end await, the host call of the message messageID.
func (s *TenantStore) LoadResults(ctx context.Context, messageID ID, await *Await) (set ResultSet, err error) {
	if await.OperationID != nil {
		set.guardKey = formatResultKey(messageID, await.GetOperationID())
		record, err := s.GetRecord(ctx, set.guardKey)
		if err != nil || record.Version == 0 {
			return set, err
		}
		result, err := decodeOperationResult(record)
		set.Results = []OperationResult{result}
		return set, err
	}
	if !await.IsForAny {
		return set, nil
	}
	set.guardKey = messageID.AttachmentPrefix() + resultSignalSuffix
	for record, err := range s.scanRecords(ctx, messageID.AttachmentPrefix()+resultPrefix, resultPageSize) {
		if err != nil {
			return set, err
		}
		if record.Key == set.guardKey {
			set.guardVersion = record.Version
			continue
		}
		result, err := decodeOperationResult(record)
		if err != nil {
			return set, err
		}
		set.Results = append(set.Results, result)
	}
	return set, nil
}

// DeleteResult deletes a result that was stored after its operation had ended.
func (b *Batch) DeleteResult(messageID, operationID ID) {
	b.DeleteRecord(formatResultKey(messageID, operationID))
}
