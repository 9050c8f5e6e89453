package guesttest

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/abi"
)

// defaultRequestTimeout equals the host's default in a queued message.
const defaultRequestTimeout = 24 * time.Hour

// workflow adds the concurrent operations to a root task. It must run in a synctest bubble.
type workflow struct {
	*task
	pending    map[abi.Handle]*operation
	lastHandle abi.Handle
	cancelled  []Operation
	// changed is signalled when an operation completes or isInterrupted is set.
	changed       chan struct{}
	isInterrupted atomic.Bool
}

// operation is a concurrent operation.
type operation struct {
	Operation
	handle  abi.Handle
	request abi.Request
	// registers are those of the root task when it started the operation.
	registers  abi.Registers
	isLaunched bool
	// isAbandoned discards the effects of a stub that finishes later.
	isAbandoned bool
	// completedAt is zero until answer and err are set.
	completedAt time.Time
	answer      abi.Answer
	err         error
}

func newWorkflow(root *task) *workflow {
	root.workflow = &workflow{task: root, pending: map[abi.Handle]*operation{}, changed: make(chan struct{}, 1)}
	return root.workflow
}

// InterruptAwait implements abi.AwaitInterrupter.
func (w *workflow) InterruptAwait() {
	w.isInterrupted.Store(true)
	w.signalChange()
}

func (w *workflow) signalChange() {
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

// Do implements abi.Task.
func (w *workflow) Do(request abi.Request) (abi.Answer, error) {
	if !request.IsConcurrent() && request.Op != abi.OpAwait && request.Op != abi.OpCancel && request.Op != abi.OpCheckpoint {
		return w.task.Do(request)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	switch request.Op {
	case abi.OpAwait:
		return w.await()
	case abi.OpCancel:
		w.cancel(w.pending[abi.ParseHandle(request.Name)])
		return abi.Answer{}, nil
	case abi.OpCheckpoint:
		w.launchOperations()
		for slices.ContainsFunc(w.listOperations(), (*operation).isInFlight) {
			w.runUnlockedWait(func() { <-w.changed })
		}
		return w.checkpoint(), nil
	default:
		return w.start(request)
	}
}

func (o *operation) isInFlight() bool {
	return o.completedAt.IsZero() && o.Op != abi.OpWait && o.Op != abi.OpRequest
}

func (o *operation) getResponseNamespace() string {
	return cmp.Or(o.request.Option(abi.OptionInto), abi.NamespaceCalled)
}

// runUnlockedWait releases the lock while wait blocks.
func (w *workflow) runUnlockedWait(wait func()) {
	w.mu.Unlock()
	defer w.mu.Lock()
	wait()
}

// start only records request. Its stub is launched when the handler blocks, so the order of goroutines does not matter.
func (w *workflow) start(request abi.Request) (abi.Answer, error) {
	if len(w.pending) == abi.MaxPendingOperations {
		return newFailedAnswer("%d concurrent operations are pending, which is the limit: wait for some first", len(w.pending)), nil
	}
	w.lastHandle++
	started := &operation{
		Op: request.Op, Name: request.Name, Key: request.Option(abi.OptionKey), Document: request.Data,
		handle: w.lastHandle, request: request, registers: maps.Clone(w.message.Registers),
	}
	w.pending[started.handle] = started
	return abi.Answer{Handle: started.handle}, abi.CheckResponseNamespace(started.getResponseNamespace())
}

func (w *workflow) cancel(pending *operation) {
	delete(w.pending, pending.handle)
	pending.isAbandoned = true
	w.cancelled = append(w.cancelled, pending.Operation)
}

// await delivers the earliest result once every other goroutine is blocked.
func (w *workflow) await() (abi.Answer, error) {
	for {
		w.runUnlockedWait(synctest.Wait)
		if w.isInterrupted.Swap(false) {
			return abi.Answer{Status: abi.StatusCancelled}, nil
		}
		if w.launchOperations() {
			continue
		}
		var earliest *operation
		for _, pending := range w.listOperations() {
			if !pending.completedAt.IsZero() && (earliest == nil || pending.completedAt.Before(earliest.completedAt)) {
				earliest = pending
			}
		}
		if earliest != nil {
			return w.deliver(earliest)
		}
		w.runUnlockedWait(func() { <-w.changed })
	}
}

func (w *workflow) deliver(completed *operation) (abi.Answer, error) {
	delete(w.pending, completed.handle)
	completed.answer.Handle = completed.handle
	if completed.request.FillsResponseNamespace() {
		w.message.Registers = w.message.Registers.Receive(completed.getResponseNamespace(), completed.answer.Returned)
	}
	return completed.answer, completed.err
}

// launchOperations runs the stub of each new operation until it finishes or blocks. It reports whether there was any.
func (w *workflow) launchOperations() (hasLaunched bool) {
	for _, pending := range w.listOperations() {
		if pending.isLaunched {
			continue
		}
		pending.isLaunched, hasLaunched = true, true
		w.startTimeout(pending)
		// The stub's task copies these two fields before its goroutine first releases the lock, which it inherits.
		registers := w.message.Registers
		w.message.Registers, w.operation = pending.registers, pending
		go w.runStub(pending)
		synctest.Wait()
		w.mu.Lock()
		w.message.Registers, w.operation = registers, nil
	}
	return hasLaunched
}

// runStub performs pending. It is called with the lock held, and releases it.
func (w *workflow) runStub(pending *operation) {
	defer w.mu.Unlock()
	answer, returned, err := w.dispatch(pending.request)
	answer.Returned = returned
	// A wait without a notification, or a request without an outcome, lasts until its timeout.
	if answer.Status != abi.StatusTimeout || pending.isInFlight() {
		w.complete(pending, answer, err)
	}
}

func (w *workflow) startTimeout(pending *operation) {
	timeout := getDurationOption(pending.request, abi.OptionTimeout)
	answer := abi.Answer{Status: abi.StatusTimeout}
	switch {
	case pending.Op == abi.OpRequest:
		timeout = cmp.Or(timeout, defaultRequestTimeout)
	case pending.Op != abi.OpWait && timeout <= 0:
		return
	case pending.Op == abi.OpHTTP:
		answer.Status = abi.StatusRetry
	}
	answer.Error = fmt.Sprintf("no result within the timeout of %s", timeout)
	// A stub that does not sleep answers first, even if the timeout is zero.
	time.AfterFunc(max(timeout, time.Nanosecond), func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		// A request's timeout does not cancel it.
		pending.isAbandoned = pending.isAbandoned || pending.Op != abi.OpRequest
		w.complete(pending, answer, nil)
	})
}

func (w *workflow) complete(pending *operation, answer abi.Answer, err error) {
	if pending.completedAt.IsZero() {
		pending.completedAt, pending.answer, pending.err = time.Now(), answer, err
		w.signalChange()
	}
}

// listOperations returns the pending operations, in an order that does not depend on the scheduling of goroutines.
func (w *workflow) listOperations() []*operation {
	return slices.SortedFunc(maps.Values(w.pending), func(a, b *operation) int {
		return cmp.Or(compareOperations(a.Operation, b.Operation), cmp.Compare(a.handle, b.handle))
	})
}

func sortOperations(operations []Operation) []Operation {
	slices.SortFunc(operations, compareOperations)
	return operations
}

func compareOperations(a, b Operation) int {
	return cmp.Or(cmp.Compare(a.Op, b.Op), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Key, b.Key), bytes.Compare(a.Document, b.Document))
}
