package sources_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"testing"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/testwait"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/queues/diskqueue"
	"github.com/sluice/sluice/queues/redisqueue"
	"github.com/sluice/sluice/runtime"
)

const channel = "inbox"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture is one or more nodes whose channel records its inputs. It fails the document "fail", and its validation rejects "invalid".
type fixture struct {
	*runtime.Runtime
	t     *testing.T
	nodes []*runtime.Runtime

	mu     sync.Mutex
	inputs []runtime.Message
}

// recordedRegisters are those that the fixture's channel records.
var recordedRegisters = []string{"sys.principal", "file.name", "stream.id", "stream.field.kind"}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t}
	f.addNode(must(diskqueue.Open(t.TempDir())))
	return f
}

// newClusterFixture returns three nodes that share a Redis store.
func newClusterFixture(t *testing.T) *fixture {
	f, url := &fixture{t: t}, redistest.Start(t).URL()
	for range 3 {
		f.addNode(must(redisqueue.Open(t.Context(), url)))
	}
	return f
}

func (f *fixture) addNode(store queues.Store) {
	function := runtime.Function{Process: f.recordInput, Validate: func(_ context.Context, c *guest.Context) error {
		if string(c.Document()) == "invalid" {
			return errors.New("the document is invalid")
		}
		return nil
	}}
	f.Runtime = must(runtime.Open(f.t.Context(), runtime.Config{
		Store: store, Functions: map[string]runtime.Function{channel: function},
		Limits: runtime.Limits{Document: 128 * runtime.KiB}, Logger: slog.New(slog.DiscardHandler),
	}))
	node := f.Runtime
	f.nodes = append(f.nodes, node)
	f.t.Cleanup(func() { requireNoError(f.t, node.Close(context.Background())) })
}

func (f *fixture) recordInput(_ context.Context, c *guest.Context) error {
	input := runtime.Message{Document: slices.Clone(c.Document()), ContentType: c.ContentType(), Registers: runtime.Registers{}}
	for _, name := range recordedRegisters {
		input.Registers[name] = c.Register(name)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.inputs = append(f.inputs, input)
	if string(input.Document) == "fail" {
		return errors.New("the channel failed")
	}
	c.SetDocument(append([]byte("result of "), input.Document...))
	return nil
}

func (f *fixture) startSource(source runtime.Source) {
	for _, node := range f.nodes {
		requireNoError(f.t, node.StartSource("test", channel, source))
	}
}

func (f *fixture) listInputs() []runtime.Message {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.inputs)
}

func (f *fixture) waitForInputs(count int) []runtime.Message {
	f.t.Helper()
	testwait.Until(f.t, "the channel has run the messages", func() bool { return len(f.listInputs()) >= count })
	return f.listInputs()
}

func (f *fixture) waitForState(state runtime.SourceState) (status runtime.SourceStatus) {
	f.t.Helper()
	testwait.Until(f.t, "the source is "+string(state), func() bool {
		status = f.ListSources()[0]
		return status.State == state
	})
	return status
}

// countMessages returns the number of messages in all of the channel's queues.
func (f *fixture) countMessages() (total int) {
	for _, count := range must(f.Outcomes().Count(f.t.Context(), channel)) {
		total += int(count)
	}
	return total
}

// assertExactlyOnce checks that the channel has count messages, each with a different document.
func (f *fixture) assertExactlyOnce(count int) {
	f.t.Helper()
	documents := map[string]bool{}
	for _, input := range f.waitForInputs(count) {
		documents[string(input.Document)] = true
	}
	if messageCount := f.countMessages(); len(documents) != count || messageCount != count {
		f.t.Errorf("got %d messages with %d different documents, expected %d of each", messageCount, len(documents), count)
	}
}
