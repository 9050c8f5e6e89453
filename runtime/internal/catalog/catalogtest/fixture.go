// Package catalogtest provides a catalog on a temporary disk store, for the unit tests of the packages that use one.
package catalogtest

import (
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"strings"
	"testing"

	"github.com/sluice/sluice/queues/diskqueue" //nolint:depguard // Only tests import this package.
	"github.com/sluice/sluice/runtime/internal/budget"
	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// Fixture is one tenant's store and catalog. It has no workers, so stored messages and tasks stay in their queues.
type Fixture struct {
	*testing.T
	Store   *storage.TenantStore
	Catalog *catalog.Catalog
}

// New opens a fixture that is closed when t ends. Its catalog has no engine, so it cannot deploy modules.
func New(t *testing.T) *Fixture {
	f := &Fixture{T: t}
	client := f.Must(storage.Open(t.Context(), f.Must(diskqueue.Open(t.TempDir()))))
	t.Cleanup(func() { f.RequireNoError(client.Close()) })
	f.Store = client.NewTenantStore("tenant")
	f.Catalog = f.Must(catalog.Open(t.Context(), catalog.Config{
		Store: f.Store, Budget: budget.New(1 << 30).NewShare(), Limits: model.Limits{}.WithDefaults(), Logger: slog.New(slog.DiscardHandler),
	}))
	return f
}

// PutChannel creates or replaces a channel.
func (f *Fixture) PutChannel(name string, settings model.Settings) model.ChannelInfo {
	f.Helper()
	return f.Must(f.Catalog.Put(f.Context(), name, settings, nil))
}

// ListEntries returns the first 1000 entries of queue.
func (f *Fixture) ListEntries(queue storage.QueueRef) []storage.Entry {
	f.Helper()
	entries, _, err := f.Store.BrowseQueue(f.Context(), queue, "", 1000)
	f.RequireNoError(err)
	return entries
}

// ExpectDocuments checks the inline input documents of the entries in queue, in order.
func (f *Fixture) ExpectDocuments(queue storage.QueueRef, expected ...string) {
	f.Helper()
	var documents []string
	for _, entry := range f.ListEntries(queue) {
		documents = append(documents, string(entry.Envelope.Document.Inline))
	}
	f.ExpectEqual(fmt.Sprint("documents in ", queue), documents, expected)
}

// RequireNoError ends the test if err is not nil.
func (f *Fixture) RequireNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatalf("got the error %v, expected none", err)
	}
}

// Must returns value, or ends the test if err is not nil.
func (f *Fixture) Must[T any](value T, err error) T {
	f.Helper()
	f.RequireNoError(err)
	return value
}

// ExpectEqual fails the test unless actual and expected are deeply equal.
func (f *Fixture) ExpectEqual[T any](name string, actual, expected T) {
	f.Helper()
	if !reflect.DeepEqual(actual, expected) {
		f.Errorf("%s: got %+v, expected %+v", name, actual, expected)
	}
}

// ExpectError fails the test unless err matches target and its message contains substring.
func (f *Fixture) ExpectError(err, target error, substring string) {
	f.Helper()
	if !errors.Is(err, target) || !strings.Contains(err.Error(), substring) {
		f.Errorf("got the error %v, expected %v with %q", err, target, substring)
	}
}
