package runtime_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime"
)

// searchFunctions has one processor, which fails with the register "error" or a document that contains "bad", and otherwise echoes.
var searchFunctions = functions{"orders": newFunction(func(c *guest.Context) error {
	if reason := c.Register("error"); reason != "" {
		return errors.New(reason)
	}
	if bytes.Contains(c.Document(), []byte("bad")) {
		return errors.New("a bad order")
	}
	c.SetDocument(c.Document())
	return nil
})}

var indexedOrders = runtime.Settings{Processor: "orders", Index: []string{"order.id", "/id"}}

func (s storeFixture) openSearchNode(settings runtime.Settings, channels ...string) testNode {
	s.Helper()
	return s.openSearchNodeOn(s.openStore(), settings, channels...)
}

// openSearchNodeOn opens a node on store with searchFunctions, and creates each of channels with settings.
func (s storeFixture) openSearchNodeOn(store queues.Store, settings runtime.Settings, channels ...string) testNode {
	s.Helper()
	n := s.openNode(runtime.Config{Store: store, Functions: searchFunctions})
	for _, channel := range channels {
		s.must(errorOf(n.rt.Channels().Put(s.Context(), channel, settings)))
	}
	return n
}

// finishMessage emits a message with registers, given as names and values, and waits for its outcome and for the next millisecond.
func (n testNode) finishMessage(channel, document string, registers ...string) string {
	n.Helper()
	message := runtime.Message{Document: []byte(document), Registers: runtime.Registers{}}
	for pair := range slices.Chunk(registers, 2) {
		message.Registers[pair[0]] = pair[1]
	}
	id, err := n.rt.Emit(n.Context(), channel, message)
	n.must(err)
	n.await(id)
	time.Sleep(3 * time.Millisecond)
	return id
}

func (n testNode) searchAllPages(filter runtime.Filter, limit int) []runtime.Item {
	n.Helper()
	return listAllPages(n.storeFixture, limit, func(options runtime.PageOptions) (runtime.Page[runtime.Item], error) {
		return n.rt.Messages().Search(n.Context(), filter, options)
	})
}

func listItemIDs(items []runtime.Item) (ids []string) {
	for _, item := range items {
		ids = append(ids, item.ID)
	}
	return ids
}

// expectMatches checks the ids and the order of the results of filter, for several page sizes.
func (n testNode) expectMatches(filter runtime.Filter, expected ...string) {
	n.Helper()
	for _, limit := range []int{1, 3, 100} {
		if got := listItemIDs(n.searchAllPages(filter, limit)); !slices.Equal(got, expected) {
			n.Fatalf("%+v in pages of %d: got %v, expected %v", filter, limit, got, expected)
		}
	}
}

func TestSearchAppliesEachFilterNewestFirst(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n := s.openSearchNode(indexedOrders, "a", "b")
		first := n.finishMessage("a", `{"id":"A-1","note":"first"}`)
		delayed := n.emit("b", `{"id":7}`, runtime.EmitOptions{Delay: 2 * time.Hour})
		time.Sleep(3 * time.Millisecond)
		failed := n.finishMessage("b", `{"id":"A-1"}`, "error", "timeout after 30s")
		cancelled := n.emit("a", `{"note":"withdrawn"}`, runtime.EmitOptions{Delay: time.Hour})
		s.must(n.rt.Cancel(s.Context(), cancelled))
		time.Sleep(3 * time.Millisecond)
		byRegister := n.finishMessage("a", "plain", "order.id", "A-1", "customer", "Zoë")
		sooner := n.emit("b", `{}`, runtime.EmitOptions{Delay: time.Hour, Priority: new(1)})
		if s.redis != nil {
			n = s.openNode(runtime.Config{NoWorkers: true})
		}

		n.expectMatches(runtime.Filter{}, sooner, byRegister, cancelled, failed, delayed, first)
		n.expectMatches(runtime.Filter{Channel: "a"}, byRegister, cancelled, first)
		n.expectMatches(runtime.Filter{State: runtime.Queued}, sooner, delayed)
		n.expectMatches(runtime.Filter{State: runtime.Succeeded}, byRegister, first)
		n.expectMatches(runtime.Filter{Queue: runtime.QueueCancelled}, cancelled)
		n.expectMatches(runtime.Filter{Since: n.getStatus(failed).Finished, Until: n.getStatus(byRegister).Finished}, cancelled, failed)
		n.expectMatches(runtime.Filter{Error: "timeout"}, failed)
		for text, id := range map[string]string{"first": first, "withdrawn": cancelled, "Zoë": byRegister, "after 30s": failed, ":7": delayed} {
			n.expectMatches(runtime.Filter{Text: text}, id)
		}
		n.expectMatches(runtime.Filter{Key: "A-1"}, byRegister, failed, first)
		n.expectMatches(runtime.Filter{Key: "A-1", Channel: "a"}, byRegister, first)
		n.expectMatches(runtime.Filter{Key: "A-1", State: runtime.Failed}, failed)
		n.expectMatches(runtime.Filter{Key: "7"}, delayed)
		n.expectMatches(runtime.Filter{Key: "A-"})
	})
}

func TestSearchRejectsInvalidInput(t *testing.T) {
	t.Parallel()
	s := newDiskFixture(t)
	n := s.openSearchNode(runtime.Settings{Processor: "orders"}, "a")
	messages := n.rt.Messages()
	s.expectError(errorOf(messages.Search(t.Context(), runtime.Filter{Key: "1"})), runtime.ErrInvalid, "set index")
	s.expectError(errorOf(messages.Search(t.Context(), runtime.Filter{State: "faild"})), runtime.ErrInvalid, `state is "faild"`)
	s.expectError(errorOf(messages.Search(t.Context(), runtime.Filter{Channel: "b"})), runtime.ErrChannelNotFound, `"b"`)
	s.expectError(errorOf(messages.Search(t.Context(), runtime.Filter{}, runtime.PageOptions{Cursor: "abc"})), runtime.ErrInvalid, "cursor")
	for field, expected := range map[string]string{"/a~2": "JSON Pointer", "$.id": "JSONPath", "": "needs a name"} {
		s.expectError(errorOf(n.rt.Channels().Put(t.Context(), "a", runtime.Settings{Index: []string{field}})), runtime.ErrInvalid, expected)
	}
}

func TestSearchPagesListEveryMatchOnce(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n, random := s.openSearchNode(runtime.Settings{}), rand.New(rand.NewPCG(1, 2))
		// There are more queues than one page merges, and one is longer than one read.
		const channelCount = 135
		for i := range channelCount {
			s.must(errorOf(n.rt.Channels().Put(s.Context(), fmt.Sprint("c", i), runtime.Settings{Processor: "external"})))
		}
		var expected []string
		for range 3 {
			emissions := make([]runtime.Emission, 700)
			for i := range emissions {
				channel := fmt.Sprint("c", max(i-len(emissions)+channelCount, 0))
				emissions[i] = runtime.Emission{Channel: channel, Message: newMessage(fmt.Sprint("n", random.IntN(3))), Options: runtime.EmitOptions{Priority: new(random.IntN(3))}}
			}
			ids, err := n.rt.EmitAll(s.Context(), emissions, "")
			s.must(err)
			for i, id := range ids {
				if string(emissions[i].Message.Document) == "n1" {
					expected = append(expected, id)
				}
			}
		}
		slices.Sort(expected)
		for _, limit := range []int{37, 1000} {
			got := slices.Sorted(slices.Values(listItemIDs(n.searchAllPages(runtime.Filter{Text: "n1"}, limit))))
			expectBytes(s, fmt.Sprint("the matches in pages of ", limit), strings.Join(got, " "), strings.Join(expected, " "))
		}
	})
}

func TestSearchScansLargeInputsWithBoundedWork(t *testing.T) {
	t.Parallel()
	s := newDiskFixture(t)
	n := s.openSearchNode(runtime.Settings{Processor: "external"}, "a")
	// The text spans two chunks.
	match := n.emit("a", strings.Repeat("x", 512<<10-3)+"needle"+strings.Repeat("x", 100))
	for range 6 {
		n.emit("a", strings.Repeat("y", 12<<20))
	}
	page, err := n.rt.Messages().Search(t.Context(), runtime.Filter{Text: "needle"})
	s.must(err)
	if len(page.Items) != 0 || page.Next == "" {
		t.Fatalf("got %d items and the cursor %q, expected an empty page with a cursor", len(page.Items), page.Next)
	}
	items := n.searchAllPages(runtime.Filter{Text: "needle"}, 10)
	expectEqual(t, "matches", strings.Join(listItemIDs(items), " "), match)
	expectBytes(t, "the listed input", string(items[0].Input.Document), strings.Repeat("x", 1024))
}

func TestSuccessKeepsRegistersIndexedValuesAndInputPrefix(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n := s.openSearchNode(indexedOrders, "a")
		for _, size := range []int{10, 2000, 300 << 10} {
			document := `{"pad": "` + strings.Repeat("x", size) + `","id":"last"}`
			item, err := n.rt.Outcomes().Get(s.Context(), n.finishMessage("a", document, "customer", "7"))
			s.must(err)
			expectBytes(s, "the input", string(item.Input.Document), document[:min(len(document), 1024)])
			expectBytes(s, "the output", string(item.Document), document)
			got := fmt.Sprint(item.Queue, item.InputSize, item.InputTruncated, item.Input.Registers, item.Indexed, item.Preview[:12])
			expectEqual(s, "the item", got, fmt.Sprint(runtime.QueueSuccess, len(document), size > 1024, map[string]int{"customer": 7}, map[string]string{"/id": "last"}, `{"pad": "xxx`))
		}
		expectEqual(s, "matches of an indexed value past the prefix", len(n.searchAllPages(runtime.Filter{Text: "last"}, 10)), 3)
	})
}

func TestSuccessStoresEchoedInputOnce(t *testing.T) {
	t.Parallel()
	s := newDiskFixture(t)
	store := s.openStore()
	n := s.openSearchNodeOn(store, runtime.Settings{Processor: "orders"}, "a")
	id, err := queues.ParseID(n.finishMessage("a", "a unique document"))
	s.must(err)
	entry, err := store.Find(t.Context(), runtime.DefaultTenant, id)
	s.must(err)
	expectEqual(t, "copies of the document", bytes.Count(entry.Body, []byte("a unique document")), 1)
}

// countTags returns the number of tags for these indexed values of the channel "a". It repeats their stored encoding.
func (s storeFixture) countTags(store queues.Store, values ...string) (count int) {
	s.Helper()
	for _, value := range values {
		sum := sha256.Sum256([]byte("a\x00" + value))
		ids, err := store.(queues.TagFinder).FindTagged(s.Context(), runtime.DefaultTenant, queues.Tag(binary.BigEndian.Uint64(sum[:])), queues.ID{}, 100)
		s.must(err)
		count += len(ids)
	}
	return count
}

func TestTagsAreDeletedWithTheirMessages(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		store := s.openStore()
		n := s.openSearchNodeOn(store, indexedOrders, "a")
		deleted := n.finishMessage("a", `{"id":1}`, "order.id", "other")
		n.finishMessage("a", `{"id":"bad"}`)
		n.emit("a", `{"id":3}`, runtime.EmitOptions{Delay: time.Hour})
		expectEqual(s, "tags", s.countTags(store, "1", "other", "bad", "3"), 4)
		s.must(n.rt.Outcomes().Delete(s.Context(), deleted))
		expectEqual(s, "tags after a deletion", s.countTags(store, "1", "other", "bad", "3"), 2)
		s.must(errorOf(n.rt.Outcomes().Purge(s.Context(), "a", runtime.QueueFailure)))
		expectEqual(s, "tags after a purge", s.countTags(store, "1", "other", "bad", "3"), 1)
		s.must(n.rt.Channels().Delete(s.Context(), "a", true))
		s.waitUntil("the channel's tags are deleted", func() bool { return s.countTags(store, "1", "other", "bad", "3") == 0 })
	})
}

func TestIndexSurvivesBackupAndRestore(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		source := newDiskFixture(s.T)
		n := source.openSearchNode(indexedOrders, "a")
		id := n.finishMessage("a", `{"id":"A-1"}`)
		n.closeNow()
		copyByBackup(source, s)
		s.openSearchNode(indexedOrders).expectMatches(runtime.Filter{Key: "A-1"}, id)
	})
}
