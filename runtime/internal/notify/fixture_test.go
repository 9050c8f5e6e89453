package notify

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/runtime/internal/catalog/catalogtest"
	"github.com/sluice/sluice/runtime/internal/catalog/schema"
	"github.com/sluice/sluice/runtime/internal/messaging"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

const configName = "payments"

var (
	pendingQueue = storage.QueuePending.Of(configName)
	waiterQueue  = storage.QueueWaiters.Of(configName)
)

// fixture has a notify configuration named configName, which accepts any JSON.
type fixture struct {
	*catalogtest.Fixture
	notifier *Notifier
	parker   *Parker
}

// runWithFixture runs test in a synctest bubble, where time.Sleep advances a fake clock.
func runWithFixture(t *testing.T, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{Fixture: catalogtest.New(t)}
		producer := &messaging.Producer{Store: f.Store, Catalog: f.Catalog, Limits: f.Catalog.Limits, ShutdownCtx: t.Context()}
		f.notifier = &Notifier{Store: f.Store, Catalog: f.Catalog, Producer: producer, Schemas: schema.NewValidator(f.Catalog.Budget), Node: "node", ShutdownCtx: t.Context()}
		f.parker = &Parker{Store: f.Store, Notifier: f.notifier}
		f.putConfig(model.NotifyConfig{Schema: []byte("{}")})
		test(f)
	})
}

func (f *fixture) putConfig(config model.NotifyConfig) {
	f.Helper()
	f.Must(f.Catalog.PutConfig(f.Context(), configName, config, nil))
}

func newSubmission(key, data string, options model.NotifyOptions) Submission {
	return Submission{Config: configName, Key: key, Data: []byte(data), Options: options}
}

func (f *fixture) sendNotification(key, data string, options model.NotifyOptions) (id string) {
	f.Helper()
	return f.Must(f.notifier.Notify(f.Context(), newSubmission(key, data, options)))
}

// commitStagedNotification stores a notification as a processor's run does, which leaves its delivery to a match task.
func (f *fixture) commitStagedNotification(key, data string) {
	f.Helper()
	var effects storage.Batch
	f.RequireNoError(f.notifier.StageNotification(f.Context(), &effects, newSubmission(key, data, model.NotifyOptions{})))
	f.RequireNoError(f.Store.Commit(f.Context(), &effects))
}

// runTasks does the work of a worker on the tasks in queue.
func (f *fixture) runTasks(queue storage.QueueRef, run func(context.Context, *storage.Entry) error) {
	f.Helper()
	for _, task := range f.ListEntries(queue) {
		f.RequireNoError(run(f.Context(), &task))
		var batch storage.Batch
		batch.RemoveEntry(task.ID)
		f.RequireNoError(f.Store.Commit(f.Context(), &batch))
	}
}

// timedOut is what startWait reports in place of data.
const timedOut = "timed out"

// startWait runs a Wait with a timeout of one minute until it returns or blocks. The returned function waits for its data.
func (f *fixture) startWait(ctx context.Context, key string, options model.WaitOptions) (waitForData func() (string, error)) {
	var notification *model.Notification
	var err error
	var group sync.WaitGroup
	group.Go(func() { notification, err = f.notifier.Wait(ctx, configName, key, time.Minute, options) })
	synctest.Wait()
	return func() (string, error) {
		group.Wait()
		if notification == nil {
			return timedOut, err
		}
		return string(notification.Data), err
	}
}

// expectNextData checks the results of consecutive waits on key.
func (f *fixture) expectNextData(key string, expected ...string) {
	f.Helper()
	var actual []string
	for range expected {
		actual = append(actual, f.Must(f.startWait(f.Context(), key, model.WaitOptions{})()))
	}
	f.ExpectEqual("data for the key "+key, actual, expected)
}

func errorOf[T any](_ T, err error) error { return err }
