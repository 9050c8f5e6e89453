package queuetest

import (
	"math/rand/v2"
	"net/url"
	"slices"

	"github.com/sluice/sluice/queues"
)

// bodySize is the length of the bodies that newItem makes.
const bodySize = 32

func newItem(queue queues.Queue) queues.Item {
	id := queues.NewID()
	return queues.Item{ID: id, Queue: queue, Body: []byte(id.String())}
}

func newItems(queue queues.Queue, n int) []queues.Item {
	return newKeyedItems(queue, make([]string, n)...)
}

// newKeyedItems returns an item for each ordering key.
func newKeyedItems(queue queues.Queue, keys ...string) []queues.Item {
	items := make([]queues.Item, len(keys))
	for i, key := range keys {
		items[i] = newItem(queue)
		items[i].Key = key
	}
	return items
}

// generateBytes returns size pseudorandom bytes, determined by seed.
func generateBytes(seed, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(data) // never fails
	return data
}

func collectIDs(items []queues.Item) []queues.ID {
	ids := make([]queues.ID, len(items))
	for i, item := range items {
		ids[i] = item.ID
	}
	return ids
}

func newLeaseGuards(token queues.LeaseToken, items ...queues.Item) []queues.LeaseGuard {
	guards := make([]queues.LeaseGuard, len(items))
	for i, item := range items {
		guards[i] = queues.LeaseGuard{ID: item.ID, Token: token}
	}
	return guards
}

// requireUnorderedEntries is requireEntries without regard to order.
func (f *fixture) requireUnorderedEntries(got []queues.Entry, expected ...queues.Item) {
	f.Helper()
	got = slices.SortedFunc(slices.Values(got), func(a, b queues.Entry) int { return a.ID.Compare(b.ID) })
	expected = slices.SortedFunc(slices.Values(expected), func(a, b queues.Item) int { return a.ID.Compare(b.ID) })
	f.requireEntries(got, expected...)
}

func (f *fixture) requireURLSafe(text string) {
	f.Helper()
	f.require(url.QueryEscape(text) == text, "%q is not URL-safe", text)
}
