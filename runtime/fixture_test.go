package runtime_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/queues/diskqueue"
	"github.com/sluice/sluice/queues/redisqueue"
	"github.com/sluice/sluice/runtime"
)

// waitTimeout limits each wait in a test. It is long because a wait may include compiling Go guests under the race detector.
const waitTimeout = 5 * time.Minute

// cacheDir lets the tests compile each guest once.
var cacheDir string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "sluice-cache-")
	if err != nil {
		panic(err)
	}
	cacheDir = filepath.Join(dir, "cache")
	// The regexp2 clock goroutine exits one second after its last deadline.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/dlclark/regexp2/v2.runClock"), goleak.Cleanup(func(code int) {
		os.RemoveAll(dir)
		os.Exit(code)
	}))
}

// storeFixture is a data directory or a Redis server, on which a test opens and closes nodes.
type storeFixture struct {
	*testing.T
	dir   string
	redis *redistest.Server
}

func newDiskFixture(t *testing.T) storeFixture  { return storeFixture{T: t, dir: t.TempDir()} }
func newRedisFixture(t *testing.T) storeFixture { return storeFixture{T: t, redis: redistest.Start(t)} }

func runOnBothStores(t *testing.T, test func(storeFixture)) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T) storeFixture{"disk": newDiskFixture, "redis": newRedisFixture} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(open(t))
		})
	}
}

func (s storeFixture) openStore() queues.Store {
	s.Helper()
	if s.redis != nil {
		store, err := redisqueue.Open(s.Context(), s.redis.URL())
		s.must(err)
		return store
	}
	store, err := diskqueue.Open(s.dir)
	s.must(err)
	return store
}

func (s storeFixture) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

type functions = map[string]runtime.Function

func newFunction(handler func(*guest.Context) error) runtime.Function {
	return runtime.Function{Process: func(_ context.Context, c *guest.Context) error { return handler(c) }}
}

// testNode wraps a Runtime with helpers that fail the test on an error.
type testNode struct {
	storeFixture
	rt *runtime.Runtime
}

func (s storeFixture) openNode(config runtime.Config) testNode {
	s.Helper()
	if config.Store == nil {
		config.Store = s.openStore()
	}
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	if s.redis != nil && config.SecretKey == "" {
		config.SecretKey = fixtureSecretKey
	}
	config.CacheDir = cacheDir
	rt, err := runtime.Open(s.Context(), config)
	s.must(err)
	n := testNode{s, rt}
	s.Cleanup(n.closeNow)
	return n
}

// closeNow closes the node with no grace period.
func (n testNode) closeNow() {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	if err := n.rt.Close(ctx); err != nil {
		n.Error(err)
	}
}

// compileMutex lets one test populate the compilation cache while the others wait.
var compileMutex sync.Mutex

func (n testNode) deploy(name string, module []byte, settings runtime.Settings) runtime.ChannelInfo {
	n.Helper()
	compileMutex.Lock()
	defer compileMutex.Unlock()
	info, err := n.rt.Deploy(n.Context(), runtime.Channel{Name: name, Module: module, Settings: &settings})
	n.must(err)
	return info
}

func (n testNode) deployScript(settings runtime.Settings, names ...string) {
	n.Helper()
	for _, name := range names {
		n.deploy(name, guestbuild.BuildGo(n, "testdata/script"), settings)
	}
}

// deployNewScriptVersion deploys the script guest with a custom section, which makes another version with another seed for its initialisation.
func (n testNode) deployNewScriptVersion(name string) runtime.ChannelInfo {
	n.Helper()
	return n.deploy(name, slices.Concat(guestbuild.BuildGo(n, "testdata/script"), []byte("\x00\x02\x01v")), runtime.Settings{})
}

func (n testNode) patchChannel(name, patch string) {
	n.Helper()
	_, err := n.rt.Channels().Patch(n.Context(), name, []byte(patch))
	n.must(err)
}

func newMessage(document string) runtime.Message { return runtime.Message{Document: []byte(document)} }

func (n testNode) call(channel, document string, options ...runtime.CallOptions) runtime.Result {
	n.Helper()
	result, err := n.rt.Call(n.Context(), channel, newMessage(document), options...)
	n.must(err)
	return result
}

func (n testNode) emit(channel, document string, options ...runtime.EmitOptions) string {
	n.Helper()
	id, err := n.rt.Emit(n.Context(), channel, newMessage(document), options...)
	n.must(err)
	return id
}

func (n testNode) getStatus(id string) runtime.Status {
	n.Helper()
	status, err := n.rt.Status(n.Context(), id)
	n.must(err)
	return status
}

func (n testNode) await(id string) runtime.Status {
	n.Helper()
	ctx, cancel := context.WithTimeout(n.Context(), waitTimeout)
	defer cancel()
	status, err := n.rt.Await(ctx, id)
	if err != nil {
		n.Fatalf("%v; the message is %+v", err, status)
	}
	return status
}

// waitForStatus returns the first status of the message id that satisfies condition. It fails the test if the message ends first.
func (n testNode) waitForStatus(id, description string, condition func(runtime.Status) bool) (status runtime.Status) {
	n.Helper()
	n.waitUntil(description, func() bool {
		status = n.getStatus(id)
		if status.State.Final() {
			n.Fatalf("the message has ended: %+v", status)
		}
		return condition(status)
	})
	return status
}

// expectResult checks the comma-separated edges, and that the document equals expected or, for a failure, that the error contains it.
func (s storeFixture) expectResult(result runtime.Result, edges, expected string) {
	s.Helper()
	matches := string(result.Document) == expected
	if !result.Succeeded() {
		matches = strings.Contains(result.ErrorDetail, expected)
	}
	if !slices.Equal(result.Edges, strings.Split(edges, ",")) || !matches {
		s.Fatalf("got %v %.200q (%s), expected %s %.200q", result.Edges, result.Document, result.ErrorDetail, edges, expected)
	}
}

func (s storeFixture) expectError(err error, code runtime.Code, expected string) {
	s.Helper()
	if !errors.Is(err, code) || !strings.Contains(err.Error(), expected) {
		s.Fatalf("got the error %v (%s), expected %s with %q", err, runtime.CodeOf(err), code, expected)
	}
}

func (s storeFixture) waitUntil(description string, condition func() bool) {
	s.Helper()
	for deadline := time.Now().Add(waitTimeout); !condition(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("timed out waiting until %s", description)
		}
	}
}

func receive[T any](t testing.TB, c <-chan T) T {
	t.Helper()
	select {
	case value := <-c:
		return value
	case <-time.After(waitTimeout):
		t.Fatalf("received no value within %s", waitTimeout)
		panic("unreachable")
	}
}

func expectEqual[T comparable](t testing.TB, description string, got, expected T) {
	t.Helper()
	if got != expected {
		t.Fatalf("%s: got %v, expected %v", description, got, expected)
	}
}

// expectBytes is expectEqual for large values: it prints their lengths and the first difference.
func expectBytes[T string | []byte](t testing.TB, description string, got, expected T) {
	t.Helper()
	offset := 0
	for offset < min(len(got), len(expected)) && got[offset] == expected[offset] {
		offset++
	}
	if offset < max(len(got), len(expected)) {
		t.Fatalf("%s: got %d bytes, expected %d; at offset %d got %.40q, expected %.40q", description, len(got), len(expected), offset, got[offset:], expected[offset:])
	}
}

func expectContains(t testing.TB, description, got, substring string) {
	t.Helper()
	if !strings.Contains(got, substring) {
		t.Fatalf("%s: got %.500q, expected it to contain %q", description, got, substring)
	}
}

func errorOf[T any](_ T, err error) error { return err }

// sink records the messages that its function processes.
type sink chan runtime.Message

func newSink() sink { return make(sink, 20_000) }

func (s sink) newFunction() runtime.Function {
	return newFunction(func(c *guest.Context) error {
		s <- runtime.Message{Document: c.Document(), ContentType: c.ContentType(), Registers: c.Registers()}
		return nil
	})
}

// expectDocuments checks that the sink, registered as channel, receives exactly the expected documents, in any order.
func (s sink) expectDocuments(n testNode, channel string, expected ...string) {
	n.Helper()
	var got []string
	for range expected {
		got = append(got, string(receive(n, s).Document))
	}
	n.waitUntilDrained(channel)
	for len(s) > 0 {
		got = append(got, string((<-s).Document))
	}
	expected = slices.Clone(expected)
	slices.Sort(got)
	slices.Sort(expected)
	if !slices.Equal(got, expected) {
		n.Fatalf("%s got %.40q, expected %.40q", channel, got, expected)
	}
}

func (n testNode) countQueue(channel string, queue runtime.Queue) int64 {
	n.Helper()
	counts, err := n.rt.Outcomes().Count(n.Context(), channel)
	n.must(err)
	return counts[queue]
}

// waitUntilDrained waits until the channel has no message to run.
func (n testNode) waitUntilDrained(channel string) {
	n.Helper()
	n.waitUntil(channel+" is drained", func() bool { return n.countQueue(channel, runtime.QueueWork) == 0 })
}

func (n testNode) listQueue(channel string, queue runtime.Queue) []runtime.Item {
	n.Helper()
	page, err := n.rt.Outcomes().List(n.Context(), channel, queue)
	n.must(err)
	return page.Items
}

// listAllPages returns the items of every page that readPage returns, in pages of at most limit.
func listAllPages[T any](s storeFixture, limit int, readPage func(runtime.PageOptions) (runtime.Page[T], error)) (items []T) {
	s.Helper()
	for cursor, hasMore := "", true; hasMore; hasMore = cursor != "" {
		page, err := readPage(runtime.PageOptions{Cursor: cursor, Limit: limit})
		s.must(err)
		if len(page.Items) > limit {
			s.Fatalf("got a page of %d items, expected at most %d", len(page.Items), limit)
		}
		items, cursor = append(items, page.Items...), page.Next
	}
	return items
}

// copyByBackup restores a backup of source, which must have no open node, into target.
func copyByBackup(source, target storeFixture) {
	source.Helper()
	var backup bytes.Buffer
	source.must(errorOf(runtime.Backup(source.Context(), source.openStore(), &backup)))
	source.must(errorOf(runtime.Restore(source.Context(), target.openStore(), bytes.NewReader(backup.Bytes()))))
}
