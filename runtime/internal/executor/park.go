package executor

import (
	"time"

	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/model"
)

const (
	// minCheckpointSleep is the shortest timer for which a message is parked.
	minCheckpointSleep = time.Second
	// maxLingerTimeout is how long an instance stays alive for a wait's result, which avoids a replay.
	maxLingerTimeout = 50 * time.Millisecond
	// maxUncommittedResults bounds the results that a poll reads again, because no checkpoint has deleted them yet.
	maxUncommittedResults = 32
)

// canPark reports whether only a result in the store or a long timer can end the call.
func (c *blockedCall) canPark() bool {
	timer := c.await.Timer
	return c.durable != nil && len(c.operations.inFlight) == 0 && (timer == nil || timer.Deadline.Sub(timer.Since) >= minCheckpointSleep)
}

// lingerOrPark takes the next step of a call that can park: it commits, waits briefly in memory, or parks the message.
func (c *blockedCall) lingerOrPark() error {
	set, isolation, now := c.operations, c.getIsolation(), c.Store.Now()
	if c.lingerEnd.IsZero() {
		c.lingerEnd = now.Add(c.chooseLingerTimeout(now))
	}
	isLingering := now.Before(c.lingerEnd)
	if !c.isCommitted || set.hasNewCompletion {
		// The awaited results may depend on the effects, and other messages on the state locks. The journal alone can wait.
		hasChanges := (c.effects != nil && !c.effects.IsEmpty()) || isolation.transaction != nil || isolation.hasExternalEffect
		if !isLingering || hasChanges || set.hasCancellation || len(set.ended) >= maxUncommittedResults {
			return c.commit()
		}
	}
	if !isLingering {
		return c.park()
	}
	wakeTime := c.getWakeTime()
	if wakeTime.IsZero() || wakeTime.After(c.lingerEnd) {
		wakeTime = c.lingerEnd
	}
	// The extension precedes the wait, which ends with a check of the deadline.
	started := time.Now()
	c.extendDeadline(maxLingerTimeout)
	err := c.waitForEvent(wakeTime, nil)
	c.extendDeadline(time.Since(started) - maxLingerTimeout)
	return err
}

// chooseLingerTimeout returns how long a call that begins to wait at now keeps its instance.
func (c *blockedCall) chooseLingerTimeout(now time.Time) time.Duration {
	d := c.durable
	// Linger despite a backlog if the previous wait was brief: such a message would otherwise be replayed at every wait.
	wasBrief := now.Sub(d.lastWaitStart) < time.Second
	d.lastWaitStart = now
	// A request usually ends soon, and so is worth another instance. A notification usually comes much later.
	isAwaitingRequest := false
	for op := range c.listAwaited() {
		isAwaitingRequest = isAwaitingRequest || op.record.Kind != model.WaitNotification
	}
	if c.findFirstWait() == nil || (!wasBrief && d.hasBacklog(isAwaitingRequest)) {
		return 0
	}
	return maxLingerTimeout
}

// park ends the run with processor.ErrParked, unless the call has an answer by now. It is the only place where a run parks.
// The last checkpoint holds everything that the run has done.
func (c *blockedCall) park() error {
	results, err := c.pollResults()
	if err != nil || c.findCompleted() != nil {
		return err
	}
	c.await.CanPark = true
	c.durable.entry.Progress.Await, c.durable.parkGuards = &c.await, results.NewParkGuards()
	return processor.ErrParked
}

// commit makes a checkpoint in the call.
func (c *blockedCall) commit() error {
	for _, op := range c.operations.staged {
		c.operations.addStored(op)
	}
	await := c.await
	await.First, await.CanPark = c.findFirstWait(), c.canPark()
	c.await.First, c.isCommitted = await.First, await.CanPark
	err := c.commitCheckpoint(&await, await.CanPark && !c.Store.Now().Before(c.lingerEnd))
	// The stored Progress says that the message waits. One that a retry stores must not.
	await.CanPark = false
	return err
}
