package executor

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// maxUnchargedOperationBytes is the size up to which a pending operation's data is not charged to the memory budget.
const maxUnchargedOperationBytes = 4 << 10

// operation is a concurrent operation, or a wait or synchronous request of a durable run.
type operation struct {
	// handle is zero for a blocking operation.
	handle  abi.Handle
	request processor.Request
	// chargedBytes is the charge for the request's data, and later for the answer's.
	chargedBytes int64

	// run performs the operation on its own goroutine. It is nil unless the operation is in flight.
	run                             *Run
	hasExternalEffect, hasRestarted bool
	// identities lists the HTTP requests that the operation has sent so far.
	identities []storage.RequestIdentity
	// taken is the notification that a wait in memory has taken. isEnqueued is true once such a wait has found none stored.
	taken      *storage.Entry
	isEnqueued bool

	// record is set for an operation whose result arrives through the store. isStored is true once record is committed.
	record   *storage.Operation
	isStored bool
	// effects holds the request's message until it is committed.
	effects *storage.Batch
	receipt storage.Receipt

	isComplete, isCancelled bool
	// isJournalled is true if a checkpoint holds answer.
	isJournalled bool
	completedAt  time.Time
	// notificationID is zero unless answer is a notification.
	notificationID storage.ID
	answer         processor.Answer
}

// isNewerThan reports whether the guest must receive the result of o after that of other.
// Stored times are in milliseconds, so their ids order the notifications that one node sent within a millisecond.
func (o *operation) isNewerThan(other *operation) bool {
	if !o.completedAt.Equal(other.completedAt) {
		return o.completedAt.After(other.completedAt)
	}
	return !other.notificationID.IsZero() && o.notificationID.Compare(other.notificationID) > 0
}

// isWait reports whether the operation is a wait or a synchronous request, which starts only when the guest blocks.
func (o *operation) isWait() bool { return o.request.Op == abi.OpWait || o.request.Op == abi.OpRequest }

// operationSet is the operations of one instance.
type operationSet struct {
	lastHandle abi.Handle
	// pending holds the concurrent operations that the guest has neither received nor cancelled.
	pending map[abi.Handle]*operation
	// completed lists those of them that have an answer, in the order of completion.
	completed []*operation
	// staged lists the waits and requests that have not started.
	staged []*operation
	// inFlight holds the operations that have a goroutine, including cancelled ones.
	// waitCount counts its waits and requests, and callCount its calls.
	inFlight             map[*operation]struct{}
	waitCount, callCount int
	// loneCall is the operation in flight that has not started, if any. See isLoneCall.
	loneCall *operation
	// hasNewCompletion is true if an operation in flight has finished since the last checkpoint.
	hasNewCompletion bool
	// err is the first error with which an operation aborted the run.
	err error

	// stored holds, by id, the operations that the last checkpoint has a record of.
	stored map[storage.ID]*operation
	// ended lists those of them that the guest has received or cancelled, which the next checkpoint deletes.
	ended []storage.Operation
	// hasCancellation is true if ended has an operation that must be withdrawn.
	hasCancellation bool
}

func (r *Run) getOperations() *operationSet {
	if r.operations == nil {
		r.operations = new(operationSet)
	}
	return r.operations
}

// addPending gives op the next handle.
func (s *operationSet) addPending(op *operation) {
	if s.pending == nil {
		s.pending = map[abi.Handle]*operation{}
	}
	s.lastHandle++
	op.handle, s.pending[s.lastHandle] = s.lastHandle, op
}

// startOperation starts request, which the run is allowed to make, and answers with its handle.
func (r *Run) startOperation(request processor.Request) (processor.Answer, error) {
	set, op := r.getOperations(), &operation{request: request}
	switch {
	case request.Op == abi.OpRequest && !request.FillsResponseNamespace():
		return r.rejectOperation(model.ErrInvalid.Errorf("only a request with isSync can be concurrent: set isSync, or omit concurrent"))
	case len(set.pending) >= abi.MaxPendingOperations:
		return r.rejectOperation(model.ErrInvalid.Errorf(
			"%d operations are pending, which is the limit: await or cancel one before starting another", abi.MaxPendingOperations))
	case op.isWait() && r.root.metadata.IsStored:
		// This stages the operation if the run is durable, and refuses it otherwise.
		return r.perform(request)
	}
	// Cancelled operations are not pending, but keep their goroutines for a moment.
	if err := r.waitForInFlight(func() bool { return len(set.inFlight) < 2*abi.MaxPendingOperations }); err != nil {
		return processor.Answer{}, err
	}
	if err := r.chargeOperation(op, len(request.Data)); err != nil {
		return processor.Answer{}, err
	}
	set.addPending(op)
	if op.isWait() {
		set.staged = append(set.staged, op)
	} else {
		r.launchOperation(op)
	}
	return processor.Answer{Handle: op.handle}, nil
}

// chargeOperation replaces the memory charge of op with one for byteCount.
func (r *Run) chargeOperation(op *operation, byteCount int) error {
	if op.chargedBytes > 0 {
		r.Budget.Release(op.chargedBytes)
		op.chargedBytes = 0
	}
	if byteCount <= maxUnchargedOperationBytes {
		return nil
	}
	err := r.Budget.TryAcquire(int64(byteCount))
	if err == nil {
		op.chargedBytes = int64(byteCount)
	}
	return err
}

// launchStaged starts the staged operations of a run that is not durable.
func (r *Run) launchStaged() {
	if set := r.operations; set != nil {
		for _, op := range set.staged {
			r.launchOperation(op)
		}
		set.staged = nil
	}
}

func (r *Run) launchOperation(op *operation) {
	r.enableConcurrency()
	set := r.operations
	if set.inFlight == nil {
		set.inFlight = map[*operation]struct{}{}
	}
	set.inFlight[op] = struct{}{}
	set.countInFlight(op, 1)
	op.run = r.newOperationRun(op, r.channel, r.task.Registers[lineRegister])
	if r.isLoneCall(op) {
		set.loneCall = op
	} else {
		go r.runOperation(op)
	}
}

func (s *operationSet) countInFlight(op *operation, delta int) {
	if op.isWait() {
		s.waitCount += delta
	} else if op.request.Op == abi.OpCall {
		s.callCount += delta
	}
}

// hasStartingWait reports whether a wait in memory may still find a stored notification.
func (s *operationSet) hasStartingWait() bool {
	for op := range s.inFlight {
		if op.request.Op == abi.OpWait && !op.isEnqueued && !op.isCancelled {
			return true
		}
	}
	return false
}

// runOperation is the goroutine of op. It wakes r when op has finished.
func (r *Run) runOperation(op *operation) {
	r.lock()
	defer r.unlock()
	r.performOperation(op)
	r.signalWakeup()
}

// performOperation performs op on the calling goroutine, and adds its effects to those of r.
func (r *Run) performOperation(op *operation) {
	answer, err := op.run.performUnlessInterrupted(op.request)
	for op.run.stopCause.Load() == errSiblingDeadlock && !op.isCancelled {
		if op.hasExternalEffect {
			op.run.effects, answer, err = nil, NewFailedResult(errSiblingDeadlock).toAnswer(), nil
			break
		}
		op.run.Close()
		op.run, op.hasRestarted = r.newOperationRun(op, op.run.channel, op.run.task.Registers[lineRegister]), true
		if err = op.run.acquireSiblingLock(r.root.shared.getSiblingLock(restartLockKey), true); err == nil {
			answer, err = op.run.performUnlessInterrupted(op.request)
		}
	}
	set := r.operations
	switch {
	case op.isCancelled:
		r.releaseOperation(op)
	case err != nil:
		set.setError(err)
	default:
		if op.run.effects != nil {
			r.getEffects().Append(op.run.effects)
		}
		op.run.releaseBuffers()
		completedAt := r.Store.Now()
		if op.taken != nil {
			// The sender's clock may be ahead of this node's.
			notification := op.taken.ToNotification()
			completedAt, op.notificationID = slices.MinFunc([]time.Time{completedAt, notification.Created}, time.Time.Compare), notification.ID
		}
		r.completeOperation(op, answer, completedAt)
	}
	op.run.Close()
	op.run = nil
	delete(set.inFlight, op)
	set.countInFlight(op, -1)
	set.hasNewCompletion = true
}

func (r *Run) performUnlessInterrupted(request processor.Request) (processor.Answer, error) {
	if err := r.CheckInterrupt(); err != nil {
		return processor.Answer{}, err
	}
	return r.perform(request)
}

func (s *operationSet) setError(err error) {
	if s.err == nil {
		s.err = err
	}
}

// completeOperation gives op its answer. The guest receives answers in the order of completedAt.
func (r *Run) completeOperation(op *operation, answer processor.Answer, completedAt time.Time) {
	set := r.operations
	answer.Handle, op.request.Data = op.handle, nil
	op.isComplete, op.answer, op.completedAt = true, answer, completedAt
	set.setError(r.chargeOperation(op, len(answer.Data)))
	if op.handle == 0 {
		return
	}
	index := len(set.completed)
	for index > 0 && set.completed[index-1].isNewerThan(op) {
		index--
	}
	set.completed = slices.Insert(set.completed, index, op)
}

// removeOperation ends the guest's interest in op, which it has received or cancelled.
func (s *operationSet) removeOperation(op *operation) {
	delete(s.pending, op.handle)
	isOp := func(other *operation) bool { return other == op }
	if len(s.completed) > 0 && s.completed[0] == op {
		s.completed[0], s.completed = nil, s.completed[1:]
	} else if op.isComplete {
		s.completed = slices.DeleteFunc(s.completed, isOp)
	}
	s.staged = slices.DeleteFunc(s.staged, isOp)
	if op.isStored {
		s.ended = append(s.ended, *op.record)
	}
}

// releaseOperation frees the memory of op, and returns a notification that it took and the guest has not received.
func (r *Run) releaseOperation(op *operation) {
	_ = r.chargeOperation(op, 0) // Releasing cannot fail.
	if op.taken != nil {
		if err := r.Notifier.ReturnTaken(context.WithoutCancel(r.callerCtx), op.taken); err != nil {
			r.Logger.Error("a notification that a cancelled wait took could not be returned, and stays listed as taken", "config", op.request.Name, "error", err)
		}
	}
	op.request, op.answer, op.taken = processor.Request{Op: op.request.Op}, processor.Answer{}, nil
}

var errOperationCancelled = &InterruptError{abi.StatusCancelled, "the caller cancelled the operation"}

// cancelHandle implements the guest's cancel operation.
func (r *Run) cancelHandle(name string) (processor.Answer, error) {
	op := r.getOperations().pending[abi.ParseHandle(name)]
	if op == nil {
		return r.rejectOperation(model.ErrNotFound.Errorf("no operation with the handle %.20q is pending", name))
	}
	r.cancelOperation(op)
	return processor.Answer{}, nil
}

// cancelOperation does not wait for an operation in flight. A stored one is withdrawn by the message's next commit.
func (r *Run) cancelOperation(op *operation) {
	set := r.operations
	set.removeOperation(op)
	op.isCancelled = true
	set.hasCancellation = set.hasCancellation || op.isStored
	if op.run != nil {
		op.run.Stop(errOperationCancelled)
	} else {
		r.releaseOperation(op)
	}
}

// closeOperations cancels what is pending when the step ends, and waits for the goroutines, which share the root's state.
func (r *Run) closeOperations() {
	set := r.operations
	if set == nil {
		return
	}
	r.launchLoneCall()
	// Returned notifications keep their order.
	completed := set.completed
	set.completed, set.staged = nil, nil
	for _, op := range completed {
		r.cancelOperation(op)
	}
	for _, op := range set.pending {
		r.cancelOperation(op)
	}
	for _, op := range set.stored {
		r.releaseOperation(op)
	}
	for wakeup := r.getWakeup(); len(set.inFlight) > 0; {
		r.runUnlocked(func() { <-wakeup })
	}
	r.operations = nil
}

// observeOperation updates the set for an operation that the journal has replayed.
func (r *Run) observeOperation(request processor.Request, answer processor.Answer) {
	handle := answer.Handle
	if request.Op == abi.OpCancel {
		handle = abi.ParseHandle(request.Name)
	}
	if handle == 0 {
		return
	}
	set := r.getOperations()
	if request.IsConcurrent() {
		op := &operation{request: request}
		set.addPending(op)
		if op.isWait() {
			op.request.Data = nil
		}
		set.setError(r.chargeOperation(op, len(op.request.Data)))
	} else if op := set.pending[handle]; op != nil {
		set.removeOperation(op)
		r.releaseOperation(op)
	}
}

// ObserveCompletion implements journal.Host.
func (r *Run) ObserveCompletion(answer processor.Answer) {
	if op := r.getOperations().pending[answer.Handle]; op != nil && !op.isComplete {
		op.isJournalled = true
		r.completeOperation(op, answer, time.Time{})
	}
}

// checkConcurrentOption returns an error if request has abi.OptionConcurrent with a value other than true or false.
func checkConcurrentOption(spec abi.OpSpec, request processor.Request) error {
	if value := request.Option(abi.OptionConcurrent); value != "" && value != "true" && value != "false" && spec.AcceptsOption(abi.OptionConcurrent) {
		return errors.New("the option concurrent must be true or false")
	}
	return nil
}
