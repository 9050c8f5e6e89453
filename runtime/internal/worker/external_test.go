package worker

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/messaging"
	"github.com/sluice/sluice/runtime/model"
)

const (
	externalLease   = 10 * time.Second
	externalTimeout = 25 * time.Second
)

// withExternalChannel is withFixture with an external channel named "print".
func withExternalChannel(t *testing.T, test func(t *testing.T, f *fixture)) {
	t.Helper()
	withFixture(t, func(t *testing.T, f *fixture) {
		f.putChannel("print", model.Settings{Processor: "external", Lease: model.Duration(externalLease), Timeout: model.Duration(externalTimeout)})
		test(t, f)
	})
}

func (f *fixture) claimJob(timeout time.Duration) *model.Job {
	f.t.Helper()
	job, err := f.external.Claim(f.t.Context(), "print", timeout)
	if job == nil || err != nil {
		f.t.Fatalf("Claim: got job %v and error %v, expected a job", job, err)
	}
	return job
}

func TestExternalCompleteIsIdempotent(t *testing.T) {
	withExternalChannel(t, func(t *testing.T, f *fixture) {
		id := f.emit("print", "input")[0]
		job := f.claimJob(0)
		assertEqual(t, "document", string(job.Message.Document), "input")
		assertEqual(t, "message ID in the token", GetLeaseMessageID(job.Lease.Token), id.String())
		for _, document := range []string{"first", "second"} {
			requireNoError(t, f.external.Complete(t.Context(), job.Lease.Token, model.Completion{Document: []byte(document)}))
		}
		assertEqual(t, "result", string(f.findEntry(id).Outcome.Document.Inline), "first")
	})
}

func TestExternalRetryInvalidatesEarlierLease(t *testing.T) {
	withExternalChannel(t, func(t *testing.T, f *fixture) {
		f.emit("print", "")
		first, start := f.claimJob(0), time.Now()
		requireNoError(t, f.external.Fail(t.Context(), first.Lease.Token, model.Failure{RetryAfter: 2500 * time.Millisecond}))
		second := f.claimJob(time.Minute)
		assertEqual(t, "delay", time.Since(start), 2500*time.Millisecond)
		assertEqual(t, "attempt", second.Attempt, 2)
		assertErrorIs(t, "Complete with the first lease", f.external.Complete(t.Context(), first.Lease.Token, model.Completion{}), model.ErrLeaseLost)
		requireNoError(t, f.external.Complete(t.Context(), second.Lease.Token, model.Completion{}))
	})
}

func TestHeartbeatExtendsLeaseUpToTimeout(t *testing.T) {
	withExternalChannel(t, func(t *testing.T, f *fixture) {
		id := f.emit("print", "")[0]
		token := f.claimJob(0).Lease.Token
		for _, expected := range []time.Duration{externalLease, externalTimeout - 18*time.Second} {
			advanceClock(9 * time.Second)
			lease, err := f.external.Heartbeat(t.Context(), token)
			requireNoError(t, err)
			assertEqual(t, "lease duration", lease.Duration, expected)
		}
		advanceClock(7 * time.Second)
		_, err := f.external.Heartbeat(t.Context(), token)
		assertErrorIs(t, "Heartbeat at the timeout", err, model.ErrLeaseLost)
		assertOutcome(t, f.findEntry(id), abi.EdgeTimeout, "timeout of 25s")
	})
}

func TestExpiredExternalLeaseFailsMessageInsteadOfRepeatingIt(t *testing.T) {
	withExternalChannel(t, func(t *testing.T, f *fixture) {
		ids := f.emit("print", "expires", "renewed", "next")
		expired, renewed := f.claimJob(0), f.claimJob(0)
		advanceClock(externalLease - time.Second)
		_, err := f.external.Heartbeat(t.Context(), renewed.Lease.Token)
		requireNoError(t, err)
		advanceClock(2 * time.Second)
		assertEqual(t, "next job", f.claimJob(0).ID, ids[2].String())
		assertOutcome(t, f.findEntry(ids[0]), abi.EdgeFail, "lease of 10s")
		assertErrorIs(t, "Complete after expiry", f.external.Complete(t.Context(), expired.Lease.Token, model.Completion{}), model.ErrLeaseLost)
		requireNoError(t, f.external.Complete(t.Context(), renewed.Lease.Token, model.Completion{}))
	})
}

func TestDispatcherClaimsOnlyExpiredExternalJobs(t *testing.T) {
	withExternalChannel(t, func(t *testing.T, f *fixture) {
		ids := f.emit("print", "expires", "queued")
		f.claimJob(0)
		advanceClock(externalLease + time.Second)
		f.startDispatcher()
		assertEqual(t, "states", f.countStates(ids...), stateCounts{model.Failed: 1, model.Queued: 1})
	})
}

func TestLongPollsShareOnePoller(t *testing.T) {
	withExternalChannel(t, func(t *testing.T, f *fixture) {
		const pollCount, timeout = 20, time.Minute
		var polls sync.WaitGroup
		var jobCount atomic.Int64
		start := time.Now()
		for range pollCount {
			polls.Go(func() {
				job, err := f.external.Claim(t.Context(), "print", timeout)
				assertErrorIs(t, "Claim", err, nil)
				if job != nil {
					jobCount.Add(1)
				}
			})
		}
		f.driver.takeRecorded()
		advanceClock(5*externalPollInterval + externalPollInterval/2)
		claims, _ := f.driver.takeRecorded()
		assertEqual(t, "claims while idle", len(claims), 5)
		f.emit("print", "a", "b", "c")
		assertEqual(t, "jobs received before the next poll", jobCount.Load(), 3)
		polls.Wait()
		assertEqual(t, "duration of the other polls", time.Since(start), timeout)
	})
}

func TestLongPollEndsWithCallerOrNode(t *testing.T) {
	withExternalChannel(t, func(t *testing.T, f *fixture) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := f.external.Claim(ctx, "print", time.Hour)
		assertErrorIs(t, "Claim past the caller's deadline", err, context.DeadlineExceeded)
		time.AfterFunc(time.Second, f.shutDown)
		_, err = f.external.Claim(t.Context(), "print", time.Hour)
		assertErrorIs(t, "Claim during shutdown", err, messaging.ErrShuttingDown)
	})
}
