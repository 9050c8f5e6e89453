package executor

import (
	"cmp"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

var _ abi.AwaitInterrupter = (*Run)(nil)

// InterruptAwait implements abi.AwaitInterrupter.
func (r *Run) InterruptAwait() {
	r.isAwaitInterrupted.Store(true)
	r.signalWakeup()
}

// getWakeup returns the channel that signals a finished operation, or InterruptAwait.
func (r *Run) getWakeup() chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.wakeup == nil {
		r.wakeup = make(chan struct{}, 1)
	}
	return r.wakeup
}

func (r *Run) signalWakeup() {
	select {
	case r.getWakeup() <- struct{}{}:
	default:
	}
}

// awaitCompletion implements the guest's await operation.
func (r *Run) awaitCompletion(request processor.Request) (processor.Answer, error) {
	remaining, err := parseDurationOption(request, abi.OptionTimeout)
	total, totalErr := parseDurationOption(request, abi.OptionTimerDuration)
	if err := cmp.Or(err, totalErr); err != nil {
		return r.rejectOperation(err)
	}
	call := blockedCall{Run: r, await: storage.Await{IsForAny: true}}
	if request.Option(abi.OptionTimeout) != "" {
		call.setTimer(remaining, total)
		call.isPoll = remaining == 0
	}
	return call.waitForAnswer()
}

// blockedCall is a host call that waits for the result of one operation or of any, or for a timer.
type blockedCall struct {
	*Run
	await storage.Await
	// isPoll is true if the call must neither block nor commit.
	isPoll bool
	// isCommitted is true if the last checkpoint was made in this call, and lets the message be parked.
	isCommitted bool
	// lingerEnd is when the message is parked. It is zero until the call first could park.
	lingerEnd time.Time
}

// setTimer makes the call end after remaining, the rest of a timer that the guest set for total.
func (c *blockedCall) setTimer(remaining, total time.Duration) {
	set := c.getOperations()
	remaining, total = min(remaining, model.MaxDuration), min(max(remaining, total), model.MaxDuration)
	deadline := c.Store.Now().UTC().Add(remaining)
	isOverdue := deadline.Add(-c.clockLag).Sub(c.overdueDeadline).Abs() < timerTolerance
	if c.clockLag > 0 && len(set.inFlight)+len(set.staged) == 0 && total >= minCheckpointSleep && (isOverdue || len(set.pending) > 0) {
		deadline = deadline.Add(-c.clockLag)
	} else {
		// The timer may have just started, alone or to limit a new operation, so the guest's clock must not jump past it.
		c.await.ClockLag = int64(c.clockLag)
	}
	c.await.Timer = &model.Wait{Kind: model.WaitSleep, Since: deadline.Add(-total), Deadline: deadline}
}

// waitForAnswer blocks until the call has an answer. A durable run may be parked instead, with processor.ErrParked.
func (c *blockedCall) waitForAnswer() (processor.Answer, error) {
	set, timer := c.getOperations(), c.await.Timer
	if err := c.startLoneCall(); err != nil {
		return processor.Answer{}, err
	}
	for {
		if err := cmp.Or(c.CheckInterrupt(), set.err); err != nil {
			return processor.Answer{}, err
		}
		if c.durable != nil && c.findCompleted() == nil {
			if err := c.pollIfStale(); err != nil {
				return processor.Answer{}, err
			}
		}
		if op := c.findCompleted(); op != nil {
			return c.deliverResult(op)
		}
		if c.await.IsForAny && timer == nil && len(set.pending) == 0 {
			return processor.Answer{Status: abi.StatusNotFound, Error: "no operation is pending"}, nil
		}
		var err error
		switch hasStaged := len(set.staged) > 0 && !c.isPoll; {
		case hasStaged && c.durable == nil:
			c.launchStaged()
		case hasStaged && !c.hasSiblingUsingState():
			err = c.commit()
		case c.isPoll, timer != nil && !c.Store.Now().Before(timer.Deadline):
			return c.deliverTimeout(), nil
		case c.await.IsForAny && c.isAwaitInterrupted.Swap(false):
			return processor.Answer{Status: abi.StatusCancelled, Error: "the await was interrupted"}, nil
		case c.canPark():
			err = c.lingerOrPark()
		default:
			err = c.waitForEvent(c.getWakeTime(), c.Context().Done())
		}
		if err != nil {
			return processor.Answer{}, err
		}
	}
}

// findCompleted returns the operation whose result ends the call, or nil. A result that came after the timer's deadline does not.
func (c *blockedCall) findCompleted() *operation {
	set, timer := c.operations, c.await.Timer
	if c.await.OperationID != nil {
		if op := set.stored[c.await.GetOperationID()]; op != nil && op.isComplete {
			return op
		}
	} else if c.await.IsForAny && len(set.completed) > 0 && (timer == nil || !set.completed[0].completedAt.After(timer.Deadline)) {
		// A wait that is starting may take an older notification.
		if oldest := set.completed[0]; oldest.taken == nil || !set.hasStartingWait() {
			return oldest
		}
	}
	return nil
}

// deliverResult returns the answer of op.
//
// If the timer's deadline has passed since op completed, it sets the guest's clock back to the time of the completion.
// The guest's own scheduler would otherwise fire the timer first.
func (c *blockedCall) deliverResult(op *operation) (processor.Answer, error) {
	if op.isStored {
		if err := c.receiveStoredResult(op); err != nil {
			return processor.Answer{}, err
		}
	}
	c.clockLag = time.Duration(c.await.ClockLag)
	if timer, now := c.await.Timer, c.Store.Now(); timer != nil && c.durable != nil && !c.isPoll && now.After(timer.Deadline) {
		c.overdueDeadline = timer.Deadline.Add(-c.clockLag)
		c.clockLag += min(now.Sub(op.completedAt), now.Sub(timer.Since))
	}
	answer := op.answer
	op.taken = nil
	c.operations.removeOperation(op)
	c.releaseOperation(op)
	return answer, nil
}

// deliverTimeout returns the answer for an elapsed timer. While later results are left, the guest's clock stays at its deadline.
func (c *blockedCall) deliverTimeout() processor.Answer {
	if !c.isPoll {
		c.clockLag = 0
		if c.durable != nil && c.await.IsForAny && len(c.operations.completed) > 0 {
			c.clockLag = time.Duration(c.await.ClockLag) + c.Store.Now().Sub(c.await.Timer.Deadline)
		}
	}
	return processor.Answer{Status: abi.StatusTimeout}
}

// getWakeTime returns the earliest deadline of the timer and the awaited operations, or zero if there is none.
func (c *blockedCall) getWakeTime() (wakeTime time.Time) {
	for _, wait := range [...]*model.Wait{c.await.Timer, c.findFirstWait()} {
		if wait != nil && (wakeTime.IsZero() || wait.Deadline.Before(wakeTime)) {
			wakeTime = wait.Deadline
		}
	}
	return wakeTime
}

// waitForEvent blocks until an operation finishes, a result may have been stored, done is closed, or wakeTime, unless that is zero.
func (r *Run) waitForEvent(wakeTime time.Time, done <-chan struct{}) error {
	var timedOut <-chan time.Time
	if !wakeTime.IsZero() {
		timer := time.NewTimer(wakeTime.Sub(r.Store.Now()))
		defer timer.Stop()
		timedOut = timer.C
	}
	var resultSignals <-chan *storage.Entry
	if d := r.durable; d != nil && d.resultSignals != nil {
		resultSignals = d.resultSignals.C
	}
	wakeup := r.getWakeup()
	wait := func() {
		select {
		case <-wakeup:
		case <-resultSignals:
			r.durable.markResultsStale()
		case <-timedOut:
		case <-done:
		}
	}
	// As in the blocking operations, the slot is kept unless the run waits for other runs, which may need it.
	switch set := r.operations; {
	case set.callCount > 0:
		return r.blockWithoutSlot(wait)
	case set.waitCount > 0, len(set.stored) > len(set.ended):
		r.releaseSlot()
		_ = r.blockOnIO(wait) // It fails only to acquire a slot that it has released itself.
		return r.reacquireSlot()
	default:
		return r.blockOnIO(wait)
	}
}

// waitForInFlight blocks until isDone, which depends on the operations in flight, returns true.
func (r *Run) waitForInFlight(isDone func() bool) error {
	for !isDone() {
		if err := cmp.Or(r.waitForEvent(time.Time{}, r.Context().Done()), r.CheckInterrupt()); err != nil {
			return err
		}
	}
	return nil
}
