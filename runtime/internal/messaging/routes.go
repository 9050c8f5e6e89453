package messaging

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// errorRegister carries the error of a routed failure.
const errorRegister = abi.NamespaceCalled + ".error"

// RouteOutcome returns a batch with one message for each channel that routes lists under the outcome's edges, or nil if there is none.
// The messages are validated when they are claimed. An empty traceContext continues the trace of entry.
func (p *Producer) RouteOutcome(ctx context.Context, routes map[string][]string, entry *storage.Entry, outcome *storage.Outcome, traceContext string) (*storage.Batch, error) {
	var targets []string
	for _, edge := range outcome.Edges {
		targets = append(targets, routes[edge]...)
	}
	if len(targets) == 0 {
		return nil, nil
	}
	for _, target := range targets {
		if err := p.reserveRouteCapacity(ctx, target, entry.Envelope.HopCount+1); err != nil {
			return nil, fmt.Errorf("cannot route to %q: %w", target, err)
		}
	}
	envelope, err := p.newRoutedEnvelope(ctx, entry, outcome)
	if err != nil {
		return nil, err
	}
	envelope.TraceContext = cmp.Or(traceContext, entry.Envelope.TraceContext)
	batch := new(storage.Batch)
	for _, target := range targets {
		envelope.IndexedValues = nil
		if channel := p.Catalog.GetChannel(target); channel != nil {
			envelope.IndexedValues = storage.ExtractIndexedValues(channel.Settings.Index, envelope.Document.Inline, envelope.Registers)
		}
		batch.EnqueueMessage(storage.NewID(), target, envelope, p.Store.Now(), 0)
	}
	return batch, nil
}

// reserveRouteCapacity allows twice the target's maxDepth, so that full channels that route to each other still drain.
func (p *Producer) reserveRouteCapacity(ctx context.Context, target string, hopCount int) error {
	if err := cmp.Or(CheckHops(hopCount), p.Store.ReserveQuota(ctx, 2, 0)); err != nil {
		return err
	}
	channel, err := p.Catalog.Lookup(ctx, target)
	if err != nil {
		return err
	}
	maxDepth := 2 * channel.Settings.MaxDepth
	if err := p.reserveCapacity(ctx, target, maxDepth); !errors.Is(err, model.ErrQueueFull) {
		return err
	}
	// An error fails the message, so confirm the estimate with a measurement.
	p.depths.invalidate(target)
	if err := p.reserveCapacity(ctx, target, maxDepth); !errors.Is(err, model.ErrQueueFull) {
		return err
	}
	return fmt.Errorf("it holds twice its maxDepth of %d: let it drain, then redrive this message", channel.Settings.MaxDepth)
}

// newRoutedEnvelope carries the output of a success that wrote one, and otherwise the input.
// It omits a failure's input that exceeds the document limit, since the failure queue keeps it.
func (p *Producer) newRoutedEnvelope(ctx context.Context, entry *storage.Entry, outcome *storage.Outcome) (envelope *storage.Envelope, err error) {
	input := &entry.Envelope
	document, contentType := input.Document, input.ContentType
	if outcome.HasOutput && outcome.IsSuccess() {
		document, contentType = outcome.Document, outcome.ContentType
	}
	envelope = &storage.Envelope{
		ContentType: contentType, Registers: maps.Clone(input.Registers).Receive(abi.NamespaceCalled, outcome.ReturnedRegisters),
		Principal: input.Principal, Priority: input.Priority, OrderKey: input.OrderKey, ParentID: entry.ID, HopCount: input.HopCount + 1, IsRouted: true,
	}
	if !outcome.IsSuccess() {
		if envelope.Registers == nil {
			envelope.Registers = abi.Registers{}
		}
		envelope.Registers[errorRegister] = outcome.Error
	}
	switch sizeErr := model.CheckSize("document", document.Size(), p.Limits.Document); {
	case sizeErr == nil:
		envelope.Document.Inline, err = p.Store.LoadPayload(ctx, document)
	case outcome.IsSuccess():
		err = fmt.Errorf("cannot route the result: %w; or pass records on one by one, with records.to", sizeErr)
	}
	return envelope, err
}

// EnqueueNotification adds notification to batch as a new message for channel, or returns ErrQueueFull. It is validated when it is claimed.
// The message takes the notification's id, which its sender lists as a child, so batch must remove the notification if that is stored.
func (p *Producer) EnqueueNotification(ctx context.Context, batch *storage.Batch, channel *catalog.Channel, notification *storage.Notification) error {
	if err := p.reserveCapacity(ctx, channel.Name, channel.Settings.MaxDepth); err != nil {
		return err
	}
	envelope := notification.ToEnvelope()
	envelope.Priority = model.DefaultPriority
	envelope.IndexedValues = storage.ExtractIndexedValues(channel.Settings.Index, notification.Data, nil)
	batch.EnqueueMessage(notification.ID, channel.Name, &envelope, p.Store.Now(), 0)
	return nil
}
