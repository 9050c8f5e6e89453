package storage

import (
	"context"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/processor"
)

// Outcome is the result of a message, or of one of its waits.
type Outcome struct {
	Edges abi.Edges
	// HasOutput is true if the processor wrote Document and ContentType.
	HasOutput         bool
	Document          Payload
	ContentType       string
	ReturnedRegisters abi.Registers
	Error             string
	ModuleVersion     string
	// ResultsFile lists the rejected records of a record file, if there are any.
	ResultsFile Payload
	// ReplyDigest identifies the reply that produced the outcome, and LeaseToken
	// the lease of the external worker that did. They are used to recognise a duplicate.
	ReplyDigest string
	LeaseToken  LeaseToken
}

// ToAnswer converts the outcome of the message with this id to the result of a host operation. Document must be inline.
func (o *Outcome) ToAnswer(id string) processor.Answer {
	answer := abi.Answer{Data: o.Document.Inline, ContentType: o.ContentType, Error: o.Error, ID: id}
	answer.Status, answer.Edge = o.Edges.Status()
	answer.Returned = o.ReturnedRegisters
	return processor.Answer{Answer: answer}
}

// IsSuccess reports whether Edges includes the success edge.
func (o *Outcome) IsSuccess() bool { return o.Edges.Took(abi.EdgeSuccess) }

// A result record passes an Outcome to a message: its reply, or the result of one of its waits. It is written only once.

// replyKeySuffix follows a message's attachment prefix in its ReplyKey.
const replyKeySuffix = "reply"

// ReplyKey returns the key of the result record that holds a message's reply until a worker stores it as the outcome.
func ReplyKey(id ID) string { return id.AttachmentPrefix() + replyKeySuffix }

// ExpectNoReply makes the commit fail with a *ConflictError for ReplyKey(id) if the message has a reply.
func (b *Batch) ExpectNoReply(id ID) { b.ExpectVersion(ReplyKey(id), 0) }

// SetResult creates the result record with this key. The commit fails with *ConflictError if it exists.
func (b *Batch) SetResult(key string, result *Outcome, now time.Time) {
	b.ExpectVersion(key, 0)
	b.SetRecord(key, (&body{Created: now, Outcome: *result}).encode(0), time.Time{})
}

// GetResult returns the outcome in the result record with this key, or nil if there is none.
func (s *TenantStore) GetResult(ctx context.Context, key string) (*Outcome, error) {
	record, err := s.GetRecord(ctx, key)
	if err != nil || record.Version == 0 {
		return nil, err
	}
	return decodeResult(record.Value)
}

func decodeResult(value []byte) (*Outcome, error) {
	var decoded body
	return &decoded.Outcome, decoded.decode(value)
}

// WakeMessage makes a waiting message check for its result, whether it waits in memory or is parked in the store.
func (b *Batch) WakeMessage(id ID) {
	b.ExpediteEntry(id)
	b.SignalSubscribers(id)
}
