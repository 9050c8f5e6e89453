package executor

import (
	"context"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/queues/diskqueue"
	"github.com/sluice/sluice/runtime/internal/budget"
	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/internal/catalog/keyring"
	"github.com/sluice/sluice/runtime/internal/egress"
	"github.com/sluice/sluice/runtime/internal/messaging"
	"github.com/sluice/sluice/runtime/internal/notify"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/processor/native"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// fixture is an Executor on a disk store. It has no workers, so emitted messages stay queued.
type fixture struct {
	*Executor
	t         *testing.T
	functions map[string]processor.Processor
	shutDown  context.CancelFunc
}

// withFixture runs test on a fake clock, and then checks that its runs have released all their memory.
func withFixture(t *testing.T, test func(t *testing.T, f *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		test(t, f)
		assertEqual(t, "memory in use", f.Budget.Used(), 0)
	})
}

func newFixture(t *testing.T) *fixture {
	driver, err := diskqueue.Open(t.TempDir())
	requireNoError(t, err)
	client, err := storage.Open(t.Context(), driver)
	requireNoError(t, err)
	t.Cleanup(func() { requireNoError(t, client.Close()) })
	shutdownCtx, shutDown := context.WithCancel(t.Context())
	e := &Executor{
		Store: client.NewTenantStore("acme"), Budget: budget.New(64 << 20).NewShare(), Limits: model.Limits{}.WithDefaults(),
		Logger: slog.New(slog.DiscardHandler), ShutdownCtx: shutdownCtx, Egress: new(egress.ClientPool), StateLeaseDuration: time.Minute,
	}
	keys, err := keyring.Parse(keyring.GenerateKey())
	requireNoError(t, err)
	functions := map[string]processor.Processor{}
	e.Catalog, err = catalog.Open(t.Context(), catalog.Config{Store: e.Store, Budget: e.Budget, Functions: functions, Limits: e.Limits, Logger: e.Logger, Keys: keys})
	requireNoError(t, err)
	e.Producer = &messaging.Producer{Store: e.Store, Catalog: e.Catalog, Limits: e.Limits, ShutdownCtx: shutdownCtx}
	outcomes := &messaging.Outcomes{Store: e.Store, Catalog: e.Catalog, Limits: e.Limits, ShutdownCtx: shutdownCtx}
	e.Requester = &messaging.Requester{Store: e.Store, Producer: e.Producer, Outcomes: outcomes, Limits: e.Limits}
	e.Notifier = &notify.Notifier{Store: e.Store, Catalog: e.Catalog, Producer: e.Producer, ShutdownCtx: shutdownCtx}
	return &fixture{Executor: e, t: t, functions: functions, shutDown: shutDown}
}

func (f *fixture) addChannel(name string, settings model.Settings, handler model.Handler) *catalog.Channel {
	f.t.Helper()
	return f.addFunction(name, settings, model.Function{Process: handler})
}

func (f *fixture) addFunction(name string, settings model.Settings, function model.Function) *catalog.Channel {
	f.t.Helper()
	f.functions[name] = native.Processor(function)
	settings.Processor = name
	_, err := f.Catalog.Put(f.t.Context(), name, settings, nil)
	requireNoError(f.t, err)
	return f.Catalog.GetChannel(name)
}

func (f *fixture) call(channel, document string) model.Result {
	f.t.Helper()
	result, err := f.Call(f.t.Context(), "alice", nil, channel, model.Message{Document: []byte(document)}, model.CallOptions{Logs: true})
	requireNoError(f.t, err)
	return result
}

// listQueued returns the sorted documents in the work queue of channel.
func (f *fixture) listQueued(channel string) (documents []string) {
	f.t.Helper()
	entries, _, err := f.Store.BrowseQueue(f.t.Context(), storage.QueueWork.Of(channel), "", 100)
	requireNoError(f.t, err)
	for _, entry := range entries {
		documents = append(documents, string(entry.Envelope.Document.Inline))
	}
	slices.Sort(documents)
	return documents
}

func doNothing(context.Context, *guest.Context) error { return nil }

func blockUntilInterrupted(ctx context.Context, _ *guest.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func assertEqual[T any](t *testing.T, name string, actual, expected T) {
	t.Helper()
	if !reflect.DeepEqual(actual, expected) {
		t.Errorf("%s: got %v, expected %v", name, actual, expected)
	}
}

func assertContains(t *testing.T, name, actual, expected string) {
	t.Helper()
	if !strings.Contains(actual, expected) {
		t.Errorf("%s: got %q, expected it to contain %q", name, actual, expected)
	}
}

func assertOutcome(t *testing.T, result model.Result, edge, errorText string) {
	t.Helper()
	if !slices.Equal(result.Edges, abi.Edges{edge}) || !strings.Contains(result.ErrorDetail, errorText) {
		t.Errorf("got %v with the error %q, expected [%s] with %q", result.Edges, result.ErrorDetail, edge, errorText)
	}
}
