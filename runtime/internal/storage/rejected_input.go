package storage

import (
	"time"

	"github.com/sluice/sluice/abi"
)

// AddFailure adds a message that never ran to the failure queue of channel. Unlike
// RejectMessage, it keeps the whole input until the message is redriven or purged.
func (b *Batch) AddFailure(id ID, channel string, envelope Envelope, reason string, now time.Time) {
	if uploadPrefix := envelope.Document.Prefix; uploadPrefix != "" {
		b.commit.Persists = append(b.commit.Persists, uploadPrefix)
	}
	entry := Entry{ID: id, QueueRef: QueueFailure.Of(channel), Created: now, Envelope: envelope, Outcome: Outcome{Edges: abi.Edges{abi.EdgeFail}, Error: reason}}
	b.chunkInputIfLarge(&entry)
	entry.attachedBytes = entry.Envelope.Document.ChunkedBytes
	b.putEntry(&entry)
}
