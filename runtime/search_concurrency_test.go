package runtime_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime"
)

// searchHookStore calls afterRead once, after a search has read the number of queues in readsLeft.
type searchHookStore struct {
	queues.Store
	readsLeft atomic.Int64
	afterRead func()
}

func (s *searchHookStore) Browse(ctx context.Context, tenant string, browse queues.BrowseRequest) (queues.Page, error) {
	page, err := s.Store.Browse(ctx, tenant, browse)
	if browse.Reverse && s.readsLeft.Add(-1) == 0 {
		s.afterRead()
	}
	return page, err
}

func (s storeFixture) openHookedSearchNode(channels ...string) (testNode, *searchHookStore) {
	s.Helper()
	store := &searchHookStore{Store: s.openStore()}
	return s.openSearchNodeOn(store, indexedOrders, channels...), store
}

func TestSearchListsAMessageThatFinishesDuringItOnce(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n, store := s.openHookedSearchNode("a", "b")
		n.finishMessage("b", "earlier") // Only a has an empty success queue.
		for _, channel := range []string{"a", "b"} {
			s.must(errorOf(n.rt.Channels().Pause(s.Context(), channel)))
			id := n.emit(channel, "order")
			store.afterRead = func() {
				s.must(errorOf(n.rt.Channels().Resume(s.Context(), channel)))
				n.await(id)
			}
			store.readsLeft.Store(1)
			items := n.searchAllPages(runtime.Filter{Channel: channel, Text: "order"}, 100)
			expectEqual(s, "the matches", strings.Join(listItemIDs(items), " "), id)
			expectEqual(s, "the state", items[0].State, runtime.Succeeded)
		}
	})
}

func TestRepairSkipsAMessageThatNoLongerMatches(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n, store := s.openHookedSearchNode("a")
		for _, document := range []string{"corrected", "another bad order"} {
			id := n.finishMessage("a", "bad duplicate")
			n.finishMessage("a", "bad duplicate")
			store.afterRead = func() {
				s.must(n.rt.Outcomes().Redrive(s.Context(), id, runtime.RedriveOptions{Edit: &runtime.InputEdit{Document: []byte(document)}}))
				n.await(id)
			}
			store.readsLeft.Store(1)
			result, err := n.rt.Messages().Purge(s.Context(), runtime.Filter{State: runtime.Failed, Text: "duplicate"})
			s.must(err)
			expectEqual(s, "the result", result, runtime.RepairResult{Count: 1, Skipped: 1})
			n.expectMatches(runtime.Filter{Text: document}, id)
		}
	})
}
