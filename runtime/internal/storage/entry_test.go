package storage

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/queues"
)

// decodeWorkEntry decodes an entry of a work queue from its stored body and metadata.
func decodeWorkEntry(body, metadata []byte) *Entry {
	entry := new(Entry)
	entry.load(&queues.Entry{ID: ID{1}, Queue: QueueWork.Of("c").toQueue(), Body: body, Metadata: metadata, Added: time.UnixMilli(1)})
	return entry
}

// FuzzEntry checks that any stored bytes decode to an entry that survives re-encoding, and that every transition accepts.
func FuzzEntry(f *testing.F) {
	now := time.UnixMilli(1e12)
	chunked := Payload{Prefix: "@x/", ChunkedBytes: 5}
	fullBody := body{
		Created: now, Attempts: 2, ExecutionHistory: &ExecutionHistory{ChildIDs: []string{"a"}},
		Envelope: Envelope{Document: chunked, Registers: abi.Registers{"a": "b=c"}, Priority: 9, ParentID: ID{2}, IsRequest: true, Expires: now, NotifyKey: "k", TraceContext: "t"},
		Outcome:  Outcome{Edges: abi.Edges{"success", "x"}, HasOutput: true, Document: Payload{Inline: []byte("out")}, ResultsFile: chunked, Error: "e"},
	}
	minimalBody := (&body{Created: now}).encode(0)
	progress := Progress{Attempts: 1, Checkpoint: &Checkpoint{Count: 1}, Wait: &Wait{Waiter: []byte{1}}, File: &FileProgress{Output: chunked}}
	f.Add(fullBody.encode(0), progress.encode())
	f.Add(minimalBody, []byte(nil))
	f.Add((&body{Created: now, Envelope: Envelope{Priority: 10}}).encode(0), []byte(nil))
	f.Add(minimalBody, []byte(`{"file":{"output":{"prefix":"p","stored":-1}}}`))
	f.Add(minimalBody, []byte(`{"wait":{}}`))
	f.Fuzz(func(t *testing.T, body, metadata []byte) {
		entry := decodeWorkEntry(body, metadata)
		item := entry.toItem()
		reencoded := decodeWorkEntry(item.Body, item.Metadata)
		if (reencoded.DecodeError == nil) != (entry.DecodeError == nil) {
			t.Fatalf("DecodeError after re-encoding = %v, expected %v", reencoded.DecodeError, entry.DecodeError)
		}
		expected, _ := json.Marshal(entry.Envelope)
		actual, _ := json.Marshal(reencoded.Envelope)
		if string(actual) != string(expected) {
			t.Fatalf("envelope after re-encoding = %s, expected %s", actual, expected)
		}
		if item.Priority > queues.MaxPriority {
			t.Fatalf("priority = %d, expected at most %d", item.Priority, queues.MaxPriority)
		}
		for _, payload := range entry.listChunkedPayloads() {
			if payload.ChunkedBytes < 0 {
				t.Fatalf("ChunkedBytes = %d, expected at least 0", payload.ChunkedBytes)
			}
		}
		entry.Outcome.ToAnswer("")
		var batch Batch
		batch.ExpectOwnership(entry)
		batch.FinishMessage(entry, &Outcome{Edges: abi.Edges{abi.EdgeFail}}, 1, now)
		batch.RedriveMessage(entry, false)
		batch.DiscardEntry(entry)
	})
}
