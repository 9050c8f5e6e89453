// Package worker runs a command for each message of an external channel.
package worker

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
	"github.com/sluice/sluice/server/client"
)

const (
	// claimPollTimeout bounds the delay at shutdown: a claim is never cancelled, because its response may contain a job.
	claimPollTimeout = 2 * time.Second
	// requestTimeout bounds a request to an unresponsive server.
	requestTimeout = time.Minute
	retryDelay     = 500 * time.Millisecond
	// minHeartbeatInterval limits the heartbeat rate as a lease shrinks toward its job's deadline.
	minHeartbeatInterval = 20 * time.Millisecond
)

var errLeaseExpired = errors.New("the lease expired before it could be renewed")

// Worker processes the jobs of one channel.
type Worker struct {
	Server  client.Workers
	Channel string
	// Command is a program and its arguments.
	Command     []string
	Concurrency int
	MaxOutput   runtime.Size
	Log         *slog.Logger
}

// Run claims jobs until ctx is done or the server returns a permanent error, then waits for the running jobs.
func (w *Worker) Run(ctx context.Context) error {
	var jobs sync.WaitGroup
	defer jobs.Wait()
	jobCtx, slots := context.WithoutCancel(ctx), make(chan struct{}, w.Concurrency)
	w.Log.Info("working", "channel", w.Channel, "concurrency", w.Concurrency)
	for {
		select {
		case slots <- struct{}{}:
		case <-ctx.Done():
			return nil
		}
		job, err := w.claimJob(ctx)
		if job == nil {
			return err
		}
		jobs.Go(func() {
			w.processJob(jobCtx, job)
			<-slots
		})
	}
}

// claimJob polls until it gets a job. It returns nil only when ctx is done or the error is permanent.
func (w *Worker) claimJob(ctx context.Context) (*runtime.Job, error) {
	for hasWarned := false; ctx.Err() == nil; {
		requestCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
		job, err := w.Server.Claim(requestCtx, w.Channel, claimPollTimeout)
		cancel()
		switch {
		case job != nil || isPermanentError(err):
			return job, err
		case err != nil:
			if !hasWarned {
				w.Log.Warn("waiting for the server", "error", err)
			}
			backoff.Sleep(ctx, retryDelay)
		}
		hasWarned = err != nil
	}
	return nil, nil
}

func (w *Worker) processJob(ctx context.Context, job *runtime.Job) {
	log := w.Log.With("id", job.ID, "attempt", job.Attempt)
	log.Info("started")
	leaseCtx, cancelLease := context.WithCancelCause(ctx)
	var heartbeats sync.WaitGroup
	heartbeats.Go(func() { cancelLease(w.renewLease(leaseCtx, job.Lease)) })
	defer heartbeats.Wait()
	defer cancelLease(nil)

	result, err := w.runCommand(leaseCtx, job)
	if leaseCtx.Err() != nil {
		log.Error("lease lost", "error", context.Cause(leaseCtx))
		return
	}
	if err == nil {
		err = sendWithRetry(leaseCtx, func(ctx context.Context) error { return w.Server.Complete(ctx, job.Lease.Token, result) })
		if err == nil {
			log.Info("completed")
			return
		}
		if !isPermanentError(err) || errors.Is(err, runtime.ErrLeaseLost) {
			log.Error("the result was not delivered", "error", err)
			return
		}
	}
	failure := runtime.Failure{Error: err.Error(), Retry: isRetryExit(err)}
	log.Warn("failed", "error", failure.Error, "retry", failure.Retry)
	if err := sendWithRetry(leaseCtx, func(ctx context.Context) error { return w.Server.Fail(ctx, job.Lease.Token, failure) }); err != nil {
		log.Error("the failure was not delivered", "error", err)
	}
}

// renewLease sends heartbeats until ctx is done. It returns an error if lease expires or the server rejects it.
func (w *Worker) renewLease(ctx context.Context, lease runtime.Lease) error {
	expiry := time.Now().Add(lease.Duration)
	for backoff.Sleep(ctx, max(time.Until(expiry)/3, minHeartbeatInterval)) {
		// Use half of the remaining lease, so that a hung connection leaves time for a retry.
		requestCtx, cancel := context.WithTimeout(ctx, max(time.Until(expiry)/2, retryDelay))
		renewed, err := w.Server.Heartbeat(requestCtx, lease.Token)
		cancel()
		switch {
		case err == nil:
			expiry = time.Now().Add(renewed.Duration)
		case isPermanentError(err):
			return err
		case time.Now().After(expiry):
			return errors.Join(errLeaseExpired, err)
		}
	}
	return nil
}

// sendWithRetry calls send until it succeeds, fails permanently, or leaseCtx is done. leaseCtx does not cancel a call in progress,
// because a heartbeat that races with a completion reports the lease as lost.
func sendWithRetry(leaseCtx context.Context, send func(context.Context) error) error {
	for {
		requestCtx, cancel := context.WithTimeout(context.WithoutCancel(leaseCtx), requestTimeout)
		err := send(requestCtx)
		cancel()
		if err == nil || isPermanentError(err) || leaseCtx.Err() != nil {
			return err
		}
		backoff.Sleep(leaseCtx, retryDelay)
	}
}

// isPermanentError reports whether err is a server response that a retry would not change.
func isPermanentError(err error) bool {
	problem, ok := errors.AsType[*api.Problem](err)
	return ok && problem.Status < http.StatusInternalServerError && !problem.Code.Transient() && problem.Code != api.ErrTooSlow
}
