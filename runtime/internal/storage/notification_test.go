package storage

import (
	"encoding/hex"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/queues"
)

// TestEntryTypesKeepTheirStoredEncoding compares the first entry that each operation writes with its format 1 encoding,
// and checks that decoding it returns the original value.
func TestEntryTypesKeepTheirStoredEncoding(t *testing.T) {
	created, expires := time.UnixMilli(1e12), time.UnixMilli(2e12)
	broadcast := Notification{
		ID: ID{1}, Config: "c", Key: "k", Data: []byte("{}"), ContentType: "application/json", IsBroadcast: true,
		Created: created, Expires: expires, Principal: "p", ParentID: ID{2}, HopCount: 3, TraceContext: "t",
	}
	offered := broadcast
	offered.IsBroadcast = false
	caller := Waiter{ID: ID{4}, Config: "c", Key: "k", Created: created, Deadline: expires, Node: "n"}
	parked := Waiter{ID: ID{4}, Config: "c", Key: "k", Created: created, Deadline: expires, MessageID: ID{5}, ResultKey: "r"}
	keyTask := MatchTask{Config: "c", Key: "k", DeadNode: "n"}
	allKeysTask := MatchTask{Config: "c", IsForAllKeys: true}

	toNotification := func(e *Entry) any { return e.ToNotification() }
	toWaiter := func(e *Entry) any { return e.ToWaiter() }
	toOffer := func(e *Entry) any { return e.ToOffer() }
	toMatchTask := func(e *Entry) any { return e.ToMatchTask() }
	type storedEntry struct{ queue, key, bodyHex string }
	for _, test := range []struct {
		name           string
		write          func(*Batch)
		decode         func(*Entry) any
		expectedValue  any
		expectedStored storedEntry
	}{
		{
			"notification", func(b *Batch) { b.AddNotification(&broadcast) }, toNotification, broadcast,
			storedEntry{"pending/c", "=k", "0880a094a58d1d32106170706c69636174696f6e2f6a736f6e420170a2011002000000000000000000000000000000a80103c80180c0a8ca9a3aea010163f201016bf80101b20201741a027b7d"},
		},
		{
			"in-memory waiter", func(b *Batch) { b.AddWaiter(&caller) }, toWaiter, caller,
			storedEntry{"waiters/c", "=k", "0880a094a58d1dc80180c0a8ca9a3aea010163f201016b9202016e"},
		},
		{
			"parked waiter", func(b *Batch) { b.AddWaiter(&parked) }, toWaiter, parked,
			storedEntry{"waiters/c", "=k", "0880a094a58d1da2011005000000000000000000000000000000c80180c0a8ca9a3aea010163f201016b8a020172"},
		},
		{
			"offer", func(b *Batch) { b.OfferNotification(&caller, &broadcast, false) }, toOffer, Offer{Notification: offered, Node: "n"},
			storedEntry{"offered/", "", "0880a094a58d1d32106170706c69636174696f6e2f6a736f6e420170a2011002000000000000000000000000000000a80103c80180c0a8ca9a3aea010163f201016b820210010000000000000000000000000000009202016eb20201741a027b7d"},
		},
		{
			"extra copy", func(b *Batch) { b.OfferNotification(&caller, &broadcast, true) }, toOffer, Offer{Notification: offered, Node: "n", IsExtraCopy: true},
			storedEntry{"offered/", "", "0880a094a58d1d32106170706c69636174696f6e2f6a736f6e420170a2011002000000000000000000000000000000a80103c80180c0a8ca9a3aea010163f201016bf80101820210010000000000000000000000000000009202016eb20201741a027b7d"},
		},
		{
			"taken notification", func(b *Batch) { b.TakeNotification(caller.ID, &broadcast) }, toOffer, Offer{Notification: offered},
			storedEntry{"taken/c", "=k", "0880a094a58d1d32106170706c69636174696f6e2f6a736f6e420170a2011002000000000000000000000000000000a80103c80180c0a8ca9a3aea010163f201016b82021001000000000000000000000000000000b20201741a027b7d"},
		},
		{
			"match task", func(b *Batch) { b.AddMatchTask(keyTask, created) }, toMatchTask, keyTask,
			storedEntry{"chore/match", "c/k", "0880a094a58d1d9a0103632f6bea010163f201016b9202016e"},
		},
		{
			"match task for all keys", func(b *Batch) { b.AddMatchTask(allKeysTask, created) }, toMatchTask, allKeysTask,
			storedEntry{"chore/match", "c/", "0880a094a58d1d9a0102632fea010163f80101"},
		},
		{
			"schedule timer", func(b *Batch) { b.AddScheduleTimer(ID{6}, "s", created) }, func(e *Entry) any { return e.TaskTarget() }, "s",
			storedEntry{"chore/tick", "", "0880a094a58d1df2010173"},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			var batch Batch
			test.write(&batch)
			item := slices.Concat(batch.commit.Puts, batch.commit.Moves)[0]
			if actual := (storedEntry{item.Queue.Name, item.Key, hex.EncodeToString(item.Body[checksumHeaderSize:])}); actual != test.expectedStored {
				t.Errorf("stored %+v, expected %+v", actual, test.expectedStored)
			}
			var entry Entry
			entry.load(&queues.Entry{Item: item})
			if actual := test.decode(&entry); !reflect.DeepEqual(actual, test.expectedValue) {
				t.Errorf("decoded %+v, expected %+v", actual, test.expectedValue)
			}
		})
	}
}
