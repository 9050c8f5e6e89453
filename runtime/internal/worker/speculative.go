package worker

import (
	"context"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/internal/flow"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

const (
	// speculationTimeout bounds the time that a discarded run adds to a request. Each MiB of the document adds as much again,
	// which is less than it takes to store the two copies that speculation avoids.
	speculationTimeout = 5 * time.Millisecond
	// speculationSkipsAfterFailure is the number of requests that skip speculation after one has failed,
	// so that a channel whose runs never qualify rarely pays for a discarded run.
	speculationSkipsAfterFailure = 64
)

// speculationPolicy is the executor.Policy that keeps a run free of side effects until its batch is committed.
type speculationPolicy struct{ catalog *catalog.Catalog }

// AllowsChannel excludes Go functions, which may have any side effect, modules that are not compiled yet,
// and channels whose limits a discarded run would use up.
func (speculationPolicy) AllowsChannel(channel *catalog.Channel) bool {
	return channel.IsSandboxed() && channel.GetUnpreparedModule() == nil && flow.AllowsSpeculation(&channel.Settings)
}

// AllowsOperation allows what a validate step may do, and emits. An emit to a
// channel with validation is excluded, since a rejection is written to fallout immediately.
func (p speculationPolicy) AllowsOperation(spec abi.OpSpec, target string) bool {
	if spec.Op != abi.OpEmit {
		return spec.AllowsStep(abi.StepValidate)
	}
	channel := p.catalog.GetChannel(target)
	return channel != nil && channel.ValidationHash == 0
}

// RunSpeculatively implements messaging.Speculator. It runs a synchronous request before it is stored, so that one commit
// replaces the enqueue, the claim and the final commit. It returns nil unless the run is a quick success.
// Discarding the run is safe, because the request has not been acknowledged and speculationPolicy applies.
func (d *Dispatcher) RunSpeculatively(ctx context.Context, entry *storage.Entry, options model.RequestOptions) *storage.Batch {
	if options.OrderKey != "" || options.Delay > 0 {
		return nil
	}
	consumer, channel := d.findIdleConsumer(entry.QueueRef)
	if consumer == nil || channel.ValidationHash != entry.Envelope.ValidatedRules {
		return nil
	}
	// The sender gets the ID together with the outcome, so an unread copy is needed only if it may retry with an idempotency key.
	entry.Envelope.IsRequest = options.IdempotencyKey != ""
	entry.Envelope.Expires = time.Time{}
	m := claimedMessage{entry: entry, channel: channel}
	metadata := m.buildRunMetadata()
	metadata.IsStored, metadata.Policy = false, speculationPolicy{d.Catalog}
	metadata.Timeout = speculationTimeout * time.Duration(1+entry.Envelope.Document.Size()>>20)
	run := d.Executor.NewRun(ctx, channel, metadata)
	defer run.Close()
	run.SetQueued(flow.Arrived, false)
	result := run.RunStep(abi.StepProcess, d.buildInput(ctx, entry))
	// A speculative run cannot write state, so validating its reads replaces guards on the sender's commit.
	isValid := result.Status == abi.StatusOK && m.isolation.ValidateReads(ctx) == nil
	m.isolation.Close()
	if isValid && d.completeAttempt(ctx, &m, result) == nil && m.batch.HasSuccessOutcome() {
		return &m.batch
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	consumer.speculationSkipCount = speculationSkipsAfterFailure
	return nil
}

// findIdleConsumer returns the consumer of queue and its channel, if the channel
// qualifies for speculation and a speculative run would overtake no queued message.
func (d *Dispatcher) findIdleConsumer(queue storage.QueueRef) (*queueConsumer, *catalog.Channel) {
	channel := d.Catalog.GetChannel(queue.Channel)
	if channel == nil || channel.Paused || !(speculationPolicy{}).AllowsChannel(channel) ||
		channel.HasStep(abi.StepHandleResults) || channel.Settings.HandleResults != "" {
		return nil, nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	consumer := d.consumers[queue]
	if consumer == nil || d.isDueLocked(consumer) || consumer.isClaiming || len(consumer.readyJobs) > 0 || consumer.runningCount >= consumer.concurrency {
		return nil, nil
	}
	if consumer.speculationSkipCount > 0 {
		consumer.speculationSkipCount--
		return nil, nil
	}
	return consumer, channel
}
