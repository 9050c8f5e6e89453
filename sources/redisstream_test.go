package sources_test

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/testwait"
	"github.com/sluice/sluice/queues/redisqueue"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/sources/redisstream"
)

const streamKey, groupName = "events", "group"

// stream is a stream on a Redis of its own.
type stream struct {
	t      *testing.T
	server *redistest.Server
	client *redis.Client
}

func newStream(t *testing.T) stream {
	server := redistest.Start(t)
	return stream{t, server, server.AdminClient()}
}

func (s stream) newSource(config redisstream.Config) runtime.Source {
	config.URL, config.Stream, config.Group = s.server.URL(), streamKey, groupName
	return must(redisstream.New(config))
}

func (s stream) addEntry(fields ...string) (id string) {
	return must(s.client.XAdd(s.t.Context(), &redis.XAddArgs{Stream: streamKey, Values: fields}).Result())
}

func (s stream) addNumberedEntries(first, count int) {
	pipeline := s.client.Pipeline()
	for index := range count {
		pipeline.XAdd(s.t.Context(), &redis.XAddArgs{Stream: streamKey, Values: []any{"n", first + index}})
	}
	must(pipeline.Exec(s.t.Context()))
}

func (s stream) waitUntilAcknowledged() {
	s.t.Helper()
	testwait.Until(s.t, "no entry is pending", func() bool { return must(s.client.XPending(s.t.Context(), streamKey, groupName).Result()).Count == 0 })
}

func TestStreamEntryBecomesJSONObject(t *testing.T) {
	t.Parallel()
	s, f := newStream(t), newFixture(t)
	id := s.addEntry("z", `"é"`, "a", "", "z", "2")
	s.addEntry("data", "\xff")
	f.startSource(s.newSource(redisstream.Config{}))
	const expected = `{"z":"\"é\"","a":"","z":"2"}`
	if got := f.waitForInputs(1)[0]; string(got.Document) != expected || got.ContentType != "application/json" || got.Registers["stream.id"] != id {
		t.Errorf("got %s with %+v, expected %s as JSON with the stream.id %s", got.Document, got, expected, id)
	}
	f.assertFailures(map[string]string{"not UTF-8": `{"ZGF0YQ==":"/w=="}`})
}

// assertFailures checks the failure queue. expected maps part of each error to the whole input.
func (f *fixture) assertFailures(expected map[string]string) {
	f.t.Helper()
	var items []runtime.Item
	testwait.Until(f.t, "the failures are stored", func() bool {
		items = must(f.Outcomes().List(f.t.Context(), channel, runtime.QueueFailure)).Items
		return len(items) == len(expected)
	})
	for detail, document := range expected {
		got := "no such failure"
		for _, listed := range items {
			if !strings.Contains(listed.ErrorDetail, detail) {
				continue
			}
			item := must(f.Outcomes().Get(f.t.Context(), listed.ID))
			if got = string(item.Input.Document); item.InputRef != "" {
				got = string(must(io.ReadAll(must(f.Outcomes().Payload(f.t.Context(), item.InputRef)))))
			}
		}
		if got != document {
			f.t.Errorf("%s: got the input %.80q (%d bytes), expected %.80q (%d bytes)", detail, got, len(got), document, len(document))
		}
	}
}

func TestStreamKeepsRejectedEntriesWhole(t *testing.T) {
	t.Parallel()
	s, f := newStream(t), newFixture(t)
	large := strings.Repeat("x", 1<<20)
	s.addEntry("data", "invalid")
	s.addEntry("data", large)
	s.addEntry("other", "1")
	s.addEntry("data", "1", "data", "2")
	s.addEntry("data", "1", "a=b", "2")
	s.addEntry("kind", "order", "data", "\xff\x00")
	f.startSource(s.newSource(redisstream.Config{Field: "data", ContentType: "application/x-order"}))
	if got := f.waitForInputs(1)[0]; string(got.Document) != "\xff\x00" || got.ContentType != "application/x-order" || got.Registers["stream.field.kind"] != "order" {
		t.Errorf("got %+v, expected the field's bytes, its content type and the register stream.field.kind", got)
	}
	f.assertFailures(map[string]string{
		"the document is invalid": "invalid", "document limit": large, `no field "data"`: `{"other":"1"}`,
		"repeats": `{"data":"1","data":"2"}`, "register name": `{"data":"1","a=b":"2"}`,
	})
	s.waitUntilAcknowledged()
	if got := f.ListSources()[0]; got.Emitted != 1 || got.Rejected != 5 {
		t.Errorf("got %+v, expected 1 emitted and 5 rejected", got)
	}
}

func TestStreamRecoversEntriesOfDeadConsumer(t *testing.T) {
	t.Parallel()
	s, f, ctx := newStream(t), newFixture(t), t.Context()
	s.addNumberedEntries(0, 50)
	requireNoError(t, s.client.XGroupCreate(ctx, streamKey, groupName, "0").Err())
	requireNoError(t, s.client.XReadGroup(ctx, &redis.XReadGroupArgs{Group: groupName, Consumer: "dead", Streams: []string{streamKey, ">"}, Count: 20}).Err())
	f.startSource(s.newSource(redisstream.Config{ClaimAfter: runtime.Duration(300 * time.Millisecond)}))
	s.waitUntilAcknowledged()
	f.assertExactlyOnce(50)
}

func TestStreamWaitsForPausedOrFullChannel(t *testing.T) {
	t.Parallel()
	s, f := newStream(t), newFixture(t)
	s.addNumberedEntries(0, 60)
	f.assertBackpressure(s.newSource(redisstream.Config{}), 60)
	s.waitUntilAcknowledged()
}

func TestStreamIsSharedByNodes(t *testing.T) {
	t.Parallel()
	const roundCount, entriesPerRound = 20, 150
	s, f := newStream(t), newClusterFixture(t)
	f.startSource(s.newSource(redisstream.Config{}))
	for round := range roundCount {
		s.addNumberedEntries(round*entriesPerRound, entriesPerRound)
		f.waitForInputs(round * entriesPerRound)
	}
	f.waitForInputs(roundCount * entriesPerRound)
	s.waitUntilAcknowledged()
	f.assertExactlyOnce(roundCount * entriesPerRound)
}

func TestStreamResumesAfterItIsRecreated(t *testing.T) {
	t.Parallel()
	s, f, ctx := newStream(t), newFixture(t), t.Context()
	f.startSource(s.newSource(redisstream.Config{}))
	for round := range 2 {
		requireNoError(t, s.client.Del(ctx, streamKey).Err())
		requireNoError(t, s.client.XAdd(ctx, &redis.XAddArgs{Stream: streamKey, ID: "1-1", Values: []any{"n", round}}).Err())
		f.assertExactlyOnce(round + 1)
	}
}

func TestStreamNeverShowsPassword(t *testing.T) {
	t.Parallel()
	const password = "hunter2"
	s, f := newStream(t), newFixture(t)
	for _, url := range []string{"redis://:%s/x@" + s.server.Addr(), "redis://:%s@", "http://:%s@" + s.server.Addr(), "redis://" + s.server.Addr() + "?password=%s"} {
		if _, err := redisstream.New(redisstream.Config{URL: fmt.Sprintf(url, password), Stream: streamKey, Group: groupName}); err == nil || strings.Contains(err.Error(), password) {
			t.Errorf("%s: got the error %v, expected one without the password", url, err)
		}
	}
	f.startSource(must(redisstream.New(redisstream.Config{URL: "redis://unknown:" + password + "@" + s.server.Addr(), Stream: streamKey, Group: groupName})))
	if got := f.waitForState(runtime.SourceFailing); strings.Contains(got.Detail, password) || !strings.Contains(got.Detail, "WRONGPASS") {
		t.Errorf("got %+v, expected WRONGPASS without the password", got)
	}
}

func TestStreamOnCluster(t *testing.T) {
	t.Parallel()
	url := redistest.StartCluster(t, redistest.Options{}).URL()
	client, f := must(redisqueue.NewClient(url)), newFixture(t)
	defer client.Close()
	const entryCount = 30
	for index := range entryCount {
		requireNoError(t, client.XAdd(t.Context(), &redis.XAddArgs{Stream: streamKey, Values: []any{"n", index}}).Err())
	}
	f.startSource(must(redisstream.New(redisstream.Config{URL: url, Stream: streamKey, Group: groupName})))
	f.assertExactlyOnce(entryCount)
}

func TestRejectedEntryIsIndexedAndRedrivable(t *testing.T) {
	t.Parallel()
	s, f, ctx := newStream(t), newFixture(t), t.Context()
	settings := runtime.Settings{Processor: channel, Index: []string{"stream.id"}, Schema: []byte(`{"required": ["absent"]}`)}
	must(f.Channels().Put(ctx, channel, settings))
	large := strings.Repeat("x", 100<<10)
	entryID := s.addEntry("n", large)
	f.startSource(s.newSource(redisstream.Config{}))
	var found []runtime.Item
	testwait.Until(t, "a search finds the entry", func() bool {
		found = must(f.Messages().Search(ctx, runtime.Filter{Key: entryID})).Items
		return len(found) == 1
	})
	settings.Schema = nil
	must(f.Channels().Put(ctx, channel, settings))
	requireNoError(t, f.Outcomes().Redrive(ctx, found[0].ID))
	if got, expected := string(f.waitForInputs(1)[0].Document), `{"n":"`+large+`"}`; got != expected {
		t.Errorf("got a document of %d bytes, expected the entry's %d", len(got), len(expected))
	}
}
