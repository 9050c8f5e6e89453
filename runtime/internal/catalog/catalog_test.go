package catalog_test

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/internal/catalog/catalogtest"
	"github.com/sluice/sluice/runtime/internal/catalog/keyring"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

func errorOf[T any](_ T, err error) error { return err }

// openOtherNode opens a second catalog on the fixture's store, which sees changes only when it refreshes.
func openOtherNode(f *catalogtest.Fixture) *catalog.Catalog {
	f.Helper()
	return f.Must(catalog.Open(f.Context(), f.Catalog.Config))
}

func TestLookupReadsStoreOnlyOnMiss(t *testing.T) {
	f := catalogtest.New(t)
	otherNode := openOtherNode(f)
	f.ExpectError(errorOf(otherNode.Lookup(t.Context(), "orders")), model.ErrChannelNotFound, `"orders"`)
	f.PutChannel("orders", model.Settings{MaxDepth: 1})
	f.ExpectEqual("maxDepth after a miss", f.Must(otherNode.Lookup(t.Context(), "orders")).Settings.MaxDepth, 1)
	f.PutChannel("orders", model.Settings{MaxDepth: 2})
	f.ExpectEqual("cached maxDepth", f.Must(otherNode.Lookup(t.Context(), "orders")).Settings.MaxDepth, 1)
	f.ExpectEqual("described maxDepth", f.Must(otherNode.Describe(t.Context(), "orders")).MaxDepth, 2)
}

func TestWatchStoreAppliesChangesOfOtherNodes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := catalogtest.New(t)
		otherNode := openOtherNode(f)
		var changedNames []string
		otherNode.WatchChannels(func(name string) { changedNames = append(changedNames, name) })
		go otherNode.WatchStore(t.Context())
		f.PutChannel("orders", model.Settings{})
		synctest.Wait()
		f.RequireNoError(f.Catalog.Delete(t.Context(), "orders", false, nil))
		synctest.Wait()
		f.ExpectEqual("changed channels", changedNames, []string{"orders", "orders"})
		f.ExpectEqual("deleted channel", otherNode.GetChannel("orders"), nil)
	})
}

func TestConcurrentPatchesOnDifferentNodesAreAllApplied(t *testing.T) {
	f := catalogtest.New(t)
	f.PutChannel("orders", model.Settings{})
	expected := map[string]string{}
	var group sync.WaitGroup
	for index := range 8 {
		node, key := openOtherNode(f), "key"+strconv.Itoa(index)
		expected[key] = "set"
		group.Go(func() {
			_, err := node.Patch(t.Context(), "orders", fmt.Appendf(nil, `{"config": {%q: "set"}}`, key), nil)
			f.ExpectEqual("error", err, nil)
		})
	}
	group.Wait()
	f.ExpectEqual("config", f.Must(f.Catalog.Describe(t.Context(), "orders")).Config, expected)
}

func TestRevisionChangesOnlyWithSettings(t *testing.T) {
	f := catalogtest.New(t)
	put := func(maxDepth int64, revision string) (model.ChannelInfo, error) {
		return f.Catalog.Put(t.Context(), "orders", model.Settings{MaxDepth: maxDepth}, model.Precondition{revision})
	}
	revision := f.Must(put(1, "")).Revision
	f.ExpectError(errorOf(put(1, "")), model.ErrPreconditionFailed, `"orders"`)
	f.ExpectEqual("revision after the same settings", f.Must(put(1, revision)).Revision, revision)
	f.ExpectEqual("revision after a pause", f.Must(f.Catalog.SetPaused(t.Context(), "orders", true)).Revision, revision)

	f.Must(put(2, revision))
	f.ExpectError(errorOf(put(3, revision)), model.ErrPreconditionFailed, `"orders"`)
	f.ExpectError(f.Catalog.Delete(t.Context(), "orders", false, model.Precondition{revision}), model.ErrPreconditionFailed, `"orders"`)
	f.ExpectEqual("maxDepth", f.Catalog.GetChannel("orders").Settings.MaxDepth, 2)
}

func TestDeleteRequiresForceForUnfinishedMessages(t *testing.T) {
	f := catalogtest.New(t)
	f.PutChannel("orders", model.Settings{})
	var batch storage.Batch
	batch.EnqueueMessage(storage.NewID(), "orders", new(storage.Envelope), f.Store.Now(), 0)
	f.RequireNoError(f.Store.Commit(t.Context(), &batch))
	f.ExpectError(f.Catalog.Delete(t.Context(), "orders", false, nil), model.ErrConflict, "force")
	f.RequireNoError(f.Catalog.Delete(t.Context(), "orders", true, nil))
	f.PutChannel("orders", model.Settings{})
	f.ExpectDocuments(storage.QueueWork.Of("orders"))
}

func TestReceiverIsFirstByNameAndGuardsBatch(t *testing.T) {
	f := catalogtest.New(t)
	for _, name := range []string{"b", "a", "c"} {
		f.PutChannel(name, model.Settings{Receive: model.Receive{Config: "payments"}})
	}
	var batch storage.Batch
	f.ExpectEqual("receiver", f.Catalog.GetGuardedReceiver(&batch, "payments", "key").Name, "a")
	f.PutChannel("a", model.Settings{})
	if err := f.Store.Commit(t.Context(), &batch); !storage.IsConflict(err) {
		t.Errorf("got the error %v, expected a conflict", err)
	}
	f.ExpectEqual("next receiver", f.Catalog.GetGuardedReceiver(&batch, "payments", "key").Name, "b")
	f.ExpectEqual("receiver of another configuration", f.Catalog.GetGuardedReceiver(&batch, "other", "key"), nil)
}

func TestSecretsAreHiddenRedactedAndKeptByPlaceholder(t *testing.T) {
	const secret = "correct horse"
	f := catalogtest.New(t)
	nodeWithoutKey := openOtherNode(f)
	f.Catalog.Keys = f.Must(keyring.Parse(keyring.GenerateKey()))
	info := f.PutChannel("orders", model.Settings{Secrets: map[string]string{"token": secret}})
	f.ExpectEqual("described secrets", info.Secrets, map[string]string{"token": model.Hidden})

	f.Must(nodeWithoutKey.Put(t.Context(), "orders", model.Settings{MaxDepth: 1, Secrets: info.Secrets}, nil))
	f.ExpectError(nodeWithoutKey.GetChannel("orders").DecryptionError(), model.ErrUnavailable, "secrets.token")
	f.RequireNoError(f.Catalog.Refresh(t.Context()))
	channel := f.Catalog.GetChannel("orders")
	f.ExpectEqual("secrets", channel.Settings.Secrets, map[string]string{"token": secret})
	f.ExpectEqual("redacted text", channel.Redact(secret+", "+url.QueryEscape(secret)), model.Hidden+", "+model.Hidden)
	f.ExpectError(errorOf(f.Catalog.Put(t.Context(), "invoices", model.Settings{Secrets: info.Secrets}, nil)), model.ErrInvalid, "no such secret")
}

func TestCapsRejectSettings(t *testing.T) {
	f := catalogtest.New(t)
	f.Catalog.SetCaps(new(model.Caps{Memory: 64 * model.MiB, Hosts: []string{"a.example"}}.WithDefaults()))
	f.RequireNoError(f.Catalog.ValidateSettings(&model.Settings{Memory: 64 * model.MiB, Allow: model.Allow{Hosts: []string{"a.example"}}}))
	f.ExpectError(f.Catalog.ValidateSettings(&model.Settings{Memory: 65 * model.MiB}), model.ErrForbidden, "64MiB")
	f.ExpectError(f.Catalog.ValidateSettings(&model.Settings{Allow: model.Allow{Hosts: []string{"b.example"}}}), model.ErrForbidden, "b.example")
}

func TestSettingsAreLimitedToQuarterOfTenantMemory(t *testing.T) {
	f := catalogtest.New(t)
	f.Catalog.Budget.SetLimit(16 << 10)
	large := model.Settings{Config: map[string]string{"key": strings.Repeat("x", 3<<10)}}
	f.PutChannel("orders", large)
	f.ExpectError(errorOf(f.Catalog.Put(t.Context(), "invoices", large, nil)), model.ErrTooLarge, "4KiB")
	f.RequireNoError(f.Catalog.Delete(t.Context(), "orders", false, nil))
	f.PutChannel("invoices", large)
}
