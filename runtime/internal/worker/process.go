package worker

import (
	"context"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/storage"
)

// errorRetryDelay keeps an entry that this node cannot process now from being claimed in a tight loop.
const errorRetryDelay = 250 * time.Millisecond

// processJob makes one attempt at j, and fills j.batch with the resulting writes.
func (d *Dispatcher) processJob(j *job) {
	if j.entry.QueueRef == storage.LimitTasks {
		d.runLimitTask(j)
		return
	}
	if j.entry.Kind == storage.QueueMaintenance {
		d.runMaintenanceTask(j)
		return
	}
	err := d.processMessage(j)
	if storage.IsDamaged(err) {
		err = d.failUnreadable(d.StoreCtx, &j.claimedMessage, err)
	}
	switch {
	case err == nil:
	case j.isolation.MustRestart():
		j.releaseAfterConflict()
	default:
		d.releaseAfterError(j, errorRetryDelay)
	}
}

// releaseAfterError makes j claimable after delay, or immediately if this node is shutting down.
func (d *Dispatcher) releaseAfterError(j *job, delay time.Duration) {
	if d.ClaimCtx.Err() != nil {
		j.releaseNow()
	} else {
		j.releaseAt(d.Store.Now().Add(delay))
	}
}

func (d *Dispatcher) runMaintenanceTask(j *job) {
	if err := d.MaintenanceTasks[j.entry.QueueRef](d.ClaimCtx, j.entry); err != nil {
		// A delay in proportion to the task's age keeps many failing tasks from overloading the store.
		age := d.Store.Now().Sub(j.entry.Created)
		d.releaseAfterError(j, min(max(age/4, errorRetryDelay), time.Minute))
		return
	}
	j.resetBatch()
	j.batch.RemoveEntry(j.entry.ID)
}

// processMessage runs j's message if it is runnable. After an error, the caller must release it.
func (d *Dispatcher) processMessage(j *job) error {
	j.channel = d.Catalog.GetChannel(j.entry.Channel)
	if j.channel == nil {
		j.releaseNow()
		return nil
	}
	if j.entry.Progress.CrashCount >= maxCrashCount {
		return d.failMessage(d.StoreCtx, &j.claimedMessage, abi.EdgeFail, crashLimitReason)
	}
	if isRunnable, err := d.checkRunnable(d.StoreCtx, &j.claimedMessage); !isRunnable {
		return err
	}
	if j.channel.Paused || !j.channel.HasStep(abi.StepProcess) {
		j.releaseNow()
		return nil
	}
	metadata := j.buildRunMetadata()
	metadata.Speculator = d
	run := d.Executor.NewRun(context.Background(), j.channel, metadata)
	defer run.Close()
	j.setRun(run)
	request := j.takeFlowRequest()
	run.SetQueued(request.Precedence, request.IsContinuation)
	hasBacklog := func(canAddWorkers bool) bool { return d.hasBacklog(j.consumer, canAddWorkers) }
	result := run.ProcessStored(d.StoreCtx, j.entry, d.buildInput(d.StoreCtx, j.entry), hasBacklog)
	if denial := run.GetDenial(); denial != nil {
		return d.delayLimited(d.StoreCtx, &j.claimedMessage, request, denial)
	}
	return d.completeAttempt(d.StoreCtx, &j.claimedMessage, result)
}
