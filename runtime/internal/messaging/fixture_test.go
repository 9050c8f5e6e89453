package messaging

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/catalog/catalogtest"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

var (
	ordersQueue = storage.QueueWork.Of("orders")
	success     = abi.Edges{abi.EdgeSuccess}
	failure     = abi.Edges{abi.EdgeFail}
)

// fixture has a channel named "orders".
type fixture struct {
	*catalogtest.Fixture
	producer  *Producer
	outcomes  *Outcomes
	requester *Requester
	shutDown  context.CancelFunc
}

// runWithFixture runs test in a synctest bubble, where time.Sleep advances a fake clock.
func runWithFixture(t *testing.T, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{Fixture: catalogtest.New(t)}
		shutdownCtx, cancel := context.WithCancel(t.Context())
		defer cancel()
		f.shutDown = cancel
		f.producer = &Producer{Store: f.Store, Catalog: f.Catalog, Limits: f.Catalog.Limits, ShutdownCtx: shutdownCtx}
		f.outcomes = &Outcomes{Store: f.Store, Catalog: f.Catalog, Limits: f.Catalog.Limits, ShutdownCtx: shutdownCtx}
		f.requester = &Requester{Store: f.Store, Producer: f.producer, Outcomes: f.outcomes, Limits: f.Catalog.Limits}
		f.PutChannel("orders", model.Settings{})
		test(f)
	})
}

func newSubmission(channel, document string, options model.EmitOptions) Submission {
	return Submission{Channel: channel, Message: model.Message{Document: []byte(document)}, Options: model.RequestOptions{EmitOptions: options}}
}

func (f *fixture) emit(channel, document string, options model.EmitOptions) (storage.ID, error) {
	submissions := []Submission{newSubmission(channel, document, options)}
	err := f.producer.Submit(f.Context(), Sender{}, options.IdempotencyKey, submissions)
	return submissions[0].ID, err
}

// finishMessage stores an outcome for the message, as a worker does.
func (f *fixture) finishMessage(id storage.ID, outcome storage.Outcome) {
	f.Helper()
	var batch storage.Batch
	batch.FinishMessage(f.Must(f.Store.FindEntry(f.Context(), id)), &outcome, 1, f.Store.Now())
	f.RequireNoError(f.Store.Commit(f.Context(), &batch))
}

func errorOf[T any](_ T, err error) error { return err }

// startCall runs call on a new goroutine until it returns or blocks. The returned function waits for its result.
func startCall[T any](call func() (T, error)) (waitForResult func() (T, error)) {
	var value T
	var err error
	var group sync.WaitGroup
	group.Go(func() { value, err = call() })
	synctest.Wait()
	return func() (T, error) {
		group.Wait()
		return value, err
	}
}
