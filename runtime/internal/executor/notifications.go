package executor

import (
	"cmp"
	"errors"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/notify"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

var errCannotWait = errors.New("in a queued message, only the process step of its own module can wait: " +
	"send a request to a module that waits, or let a channel receive the notification")

func (r *Run) stageNotification(request processor.Request) (processor.Answer, error) {
	notification := notify.Submission{Origin: r.buildOrigin(), Config: request.Name, Key: request.Option(abi.OptionKey), Data: request.Data}
	for _, option := range request.Options {
		if option.Name == abi.OptionKey {
			continue
		}
		if err := notification.Options.Set(option.Name, option.Value); err != nil {
			return r.rejectOperation(err)
		}
	}
	if err := r.chargeEffect(len(notification.Data) + len(notification.Key)); err != nil {
		return processor.Answer{}, err
	}
	if err := r.Notifier.StageNotification(r.getLazyContext(), r.getEffects(), notification); err != nil {
		return r.rejectOperation(err)
	}
	return processor.Answer{}, nil
}

func (r *Run) waitForNotification(request processor.Request) (processor.Answer, error) {
	config, key := request.Name, request.Option(abi.OptionKey)
	timeout, err := model.ParseDuration(request.Option(abi.OptionTimeout))
	if err != nil {
		return r.rejectOperation(model.ErrInvalid.Errorf("a wait needs a timeout: %w", err))
	}
	_, err = r.Catalog.LookupConfig(r.getLazyContext(), config)
	switch err := cmp.Or(err, model.CheckKey("key", key)); {
	case err != nil:
		return r.rejectOperation(err)
	case r.durable != nil:
		return r.stageStoredOperation(request, r.newOperationRecord(model.Wait{Kind: model.WaitNotification, Config: config, Key: key}, timeout), nil)
	case r.root.metadata.IsStored:
		return r.rejectOperation(errCannotWait)
	default:
		return r.waitInMemory(config, key, timeout)
	}
}

// waitInMemory commits a call's effects and then blocks, since a call has no journal from which to resume.
func (r *Run) waitInMemory(config, key string, timeout time.Duration) (processor.Answer, error) {
	if err := r.commitEffects(); err != nil {
		return processor.Answer{}, err
	}
	var taken *storage.Entry
	var waitErr error
	err := r.blockWithoutSlot(func() {
		taken, waitErr = r.Notifier.Take(r.Context(), config, key, timeout, model.WaitOptions{}, r.markEnqueued)
	})
	if r.operation != nil {
		r.operation.taken = taken
	}
	switch {
	case waitErr != nil:
		return r.rejectOperation(waitErr)
	case taken == nil:
		return notify.NewTimeoutOutcome(config, key).ToAnswer(""), err
	default:
		return notify.NewDeliveryOutcome(taken.Envelope.Document.Inline).ToAnswer(""), err
	}
}

// markEnqueued tells the run that started r's wait, if that is concurrent, that no notification was stored for it.
func (r *Run) markEnqueued() {
	if r.operation != nil {
		r.lock()
		defer r.unlock()
		r.operation.isEnqueued = true
		r.parent.signalWakeup()
	}
}
