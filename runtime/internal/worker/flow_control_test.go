package worker

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/internal/flow"
	"github.com/sluice/sluice/runtime/internal/messaging"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

const keyRegister = "customer.id"

// withFlowFixture is withFixture with a limiter.
func withFlowFixture(t *testing.T, test func(t *testing.T, f *fixture)) {
	t.Helper()
	withFixture(t, func(t *testing.T, f *fixture) {
		f.Executor.Limiter = f.openLimiter()
		f.Outcomes.GetThrottleEnd = f.Executor.Limiter.GetThrottleEnd
		test(t, f)
	})
}

// openLimiter returns a new limiter on the fixture's store, as each node has its own.
func (f *fixture) openLimiter() *flow.Limiter {
	limiter, err := flow.Open(f.t.Context(), f.Store, f.Catalog, testLeaseDuration)
	requireNoError(f.t, err)
	return limiter
}

func (f *fixture) emitWithKey(channel, key, document string, options model.EmitOptions) storage.ID {
	f.t.Helper()
	submissions := []messaging.Submission{{Channel: channel, Message: model.Message{Document: []byte(document), Registers: abi.Registers{keyRegister: key}}}}
	submissions[0].Options.EmitOptions = options
	requireNoError(f.t, f.Producer.Submit(f.t.Context(), messaging.Sender{}, "", submissions))
	synctest.Wait()
	return submissions[0].ID
}

func (f *fixture) getStatus(id storage.ID) model.Status {
	return f.Outcomes.DescribeEntry(f.findEntry(id))
}

func (f *fixture) callChannel(channel string) (model.Result, error) {
	return f.Executor.Call(f.t.Context(), "", nil, channel, model.Message{}, model.CallOptions{})
}

// runLog records the runs of a channel.
type runLog struct {
	mu                      sync.Mutex
	startTimes              []time.Time
	documents               []string
	runningCount, peakCount int
}

// recordStart records the start of a run, and returns the function that records its end.
func (l *runLog) recordStart(document []byte) (end func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.startTimes, l.documents = append(l.startTimes, time.Now()), append(l.documents, string(document))
	l.runningCount++
	l.peakCount = max(l.peakCount, l.runningCount)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.runningCount--
	}
}

func (l *runLog) newHandler(runTime time.Duration) model.Handler {
	return func(_ context.Context, c *guest.Context) error {
		defer l.recordStart(c.Document())()
		time.Sleep(runTime)
		return nil
	}
}

// checkRate fails the test if any period has more than limit starts.
func (l *runLog) checkRate(t *testing.T, limit int, period time.Duration) {
	t.Helper()
	for i := limit; i < len(l.startTimes); i++ {
		if span := l.startTimes[i].Sub(l.startTimes[i-limit]); span <= period {
			t.Fatalf("starts %d to %d span %s, expected more than %s", i-limit, i, span, period)
		}
	}
}

// sleepingProcessor blocks on the host for 100 ms, and holds memoryBytes of the fixture's budget meanwhile.
type sleepingProcessor struct {
	*runLog
	f           *fixture
	memoryBytes int64
}

func (sleepingProcessor) Steps() abi.Step { return abi.StepProcess }

func (p sleepingProcessor) Run(_ abi.Step, task *processor.Task) processor.Result {
	defer p.recordStart(nil)()
	p.f.Executor.Budget.Charge(p.memoryBytes)
	defer p.f.Executor.Budget.Release(p.memoryBytes)
	if err := task.Host.Sleep(100*time.Millisecond, 100*time.Millisecond); err != nil {
		return processor.NewFailedResult(err)
	}
	return processor.Result{}
}

func TestBlockedRunsInFlight(t *testing.T) {
	const messageCount = 600
	for _, test := range []struct {
		name                   string
		concurrency, tenantCap int
		memoryBytes            int64
		minPeak, maxPeak       int
	}{
		{name: "default", minPeak: catalog.MaxInFlightRuns, maxPeak: catalog.MaxInFlightRuns},
		{name: "explicit concurrency", concurrency: 3, minPeak: 3, maxPeak: 3},
		{name: "tenant cap", tenantCap: 20, minPeak: 20, maxPeak: 20},
		{name: "half of the memory", memoryBytes: testMemoryBytes / 256, minPeak: 100, maxPeak: 128 + 4*cpuCount},
	} {
		for _, isCall := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/isCall=%t", test.name, isCall), func(t *testing.T) {
				withFlowFixture(t, func(t *testing.T, f *fixture) {
					log := new(runLog)
					f.functions["io"] = sleepingProcessor{log, f, test.memoryBytes}
					f.putChannel("io", model.Settings{Processor: "io", Concurrency: test.concurrency})
					if test.tenantCap > 0 {
						f.Catalog.SetCaps(&model.Caps{Concurrency: test.tenantCap, Functions: []string{"io"}})
					}
					if isCall {
						var calls sync.WaitGroup
						for range messageCount {
							calls.Go(func() {
								if result, err := f.callChannel("io"); !result.Succeeded() {
									t.Errorf("got %v and %q, expected a success", err, result.ErrorDetail)
								}
							})
						}
						calls.Wait()
					} else {
						f.startDispatcher()
						ids := f.emit("io", repeatDocument("", messageCount)...)
						advanceClock(time.Duration(messageCount/test.minPeak+1) * 100 * time.Millisecond)
						assertEqual(t, "states", f.countStates(ids...), stateCounts{model.Succeeded: messageCount})
					}
					if log.peakCount < test.minPeak || log.peakCount > test.maxPeak {
						t.Errorf("%d runs were in flight, expected %d to %d", log.peakCount, test.minPeak, test.maxPeak)
					}
				})
			})
		}
	}
}

func TestUnblockedRunsKeepDefaultSlotCount(t *testing.T) {
	withFlowFixture(t, func(t *testing.T, f *fixture) {
		handler, unblock := newBlockingHandler()
		defer unblock()
		f.addChannel("busy", model.Settings{}, handler)
		f.startDispatcher()
		ids := f.emit("busy", repeatDocument("", 8*cpuCount)...)
		assertEqual(t, "states", f.countStates(ids...), stateCounts{model.Running: 4 * cpuCount, model.Queued: 4 * cpuCount})
	})
}

func TestRateLimitHoldsInEveryWindowAcrossNodes(t *testing.T) {
	for seed := range uint64(6) {
		withFlowFixture(t, func(t *testing.T, f *fixture) {
			limit, period := []int{1, 7, 900}[seed%3], []time.Duration{time.Second, 300 * time.Millisecond}[seed%2]
			f.addChannel("api", model.Settings{RateLimit: model.RateLimit{Limit: limit, Period: model.Duration(period)}}, succeed)
			log, end, channel := new(runLog), time.Now().Add(4*period), f.Catalog.GetChannel("api")
			var callers sync.WaitGroup
			for node := range uint64(3) {
				limiter := f.openLimiter()
				for caller := range uint64(4) {
					random := rand.New(rand.NewPCG(seed, 4*node+caller))
					callers.Go(func() {
						for time.Now().Before(end) {
							if _, err := limiter.Acquire(t.Context(), channel, flow.Request{}); err == nil {
								log.recordStart(nil)()
							} else if !errors.Is(err, model.ErrLimited) {
								t.Errorf("seed %d: %v", seed, err)
							}
							time.Sleep(time.Duration(random.Int64N(int64(4 * period / time.Duration(limit+10)))))
						}
					})
				}
			}
			callers.Wait()
			log.checkRate(t, limit, period)
			if len(log.startTimes) < 3*limit {
				t.Errorf("seed %d: got %d starts, expected at least %d", seed, len(log.startTimes), 3*limit)
			}
			advanceClock(time.Second)
		})
	}
}

func TestLimitedBacklogIsClaimedAboutTwice(t *testing.T) {
	const messageCount = 300
	for name, settings := range map[string]model.Settings{
		"rate":        {RateLimit: model.RateLimit{Limit: 10}},
		"concurrency": {ConcurrencyLimit: model.ConcurrencyLimit{Limit: 2}},
	} {
		t.Run(name, func(t *testing.T) {
			withFlowFixture(t, func(t *testing.T, f *fixture) {
				log := new(runLog)
				f.addChannel("api", settings, log.newHandler(200*time.Millisecond))
				f.startDispatcher()
				ids := f.emit("api", repeatDocument("", messageCount)...)
				advanceClock(35 * time.Second)
				assertEqual(t, "states", f.countStates(ids...), stateCounts{model.Succeeded: messageCount})
				assertEqual(t, "attempts", f.getStatus(ids[messageCount-1]).Attempts, 1)
				if name == "rate" {
					log.checkRate(t, 10, time.Second)
				} else {
					assertEqual(t, "peak runs", log.peakCount, 2)
				}
				_, commits := f.driver.takeRecorded()
				delayCount := 0
				for _, commit := range commits {
					delayCount += len(commit.MetadataUpdates)
				}
				if delayCount > 3*messageCount {
					t.Errorf("messages were delayed %d times, expected at most %d", delayCount, 3*messageCount)
				}
				advanceClock(time.Minute)
				keys, err := f.Store.ScanRecordKeys(t.Context(), "limit/", 10)
				requireNoError(t, err)
				assertEqual(t, "remaining records", keys, []string{})
			})
		})
	}
}

func TestUnreachedRateLimitSharesCommits(t *testing.T) {
	withFlowFixture(t, func(t *testing.T, f *fixture) {
		const callCount = 5000
		f.addChannel("api", model.Settings{RateLimit: model.RateLimit{Limit: 1_000_000}}, new(runLog).newHandler(20*time.Microsecond))
		f.driver.takeRecorded()
		start := time.Now()
		for range callCount {
			_, err := f.callChannel("api")
			requireNoError(t, err)
		}
		assertEqual(t, "elapsed time", time.Since(start), callCount*20*time.Microsecond)
		if _, commits := f.driver.takeRecorded(); len(commits) > callCount/100 {
			t.Errorf("got %d commits, expected at most %d", len(commits), callCount/100)
		}
	})
}

func TestSlowStoreDoesNotMakeUnreachedRateLimitDeny(t *testing.T) {
	withFlowFixture(t, func(t *testing.T, f *fixture) {
		f.addChannel("api", model.Settings{RateLimit: model.RateLimit{Limit: 10_000}}, succeed)
		f.driver.setBeforeCommit(func(*queues.Commit) error {
			time.Sleep(300 * time.Millisecond)
			return nil
		})
		var callers sync.WaitGroup
		for caller := range 8 {
			callers.Go(func() {
				for range 20 {
					time.Sleep(time.Duration(caller) * 7 * time.Millisecond)
					if result, err := f.callChannel("api"); !result.Succeeded() {
						t.Errorf("got %v and %q, expected a success", err, result.ErrorDetail)
						return
					}
				}
			})
		}
		callers.Wait()
		advanceClock(time.Second)
	})
}

func TestLimitedMessagesKeepPriorityAndOrderAndDelayNoOtherKey(t *testing.T) {
	withFlowFixture(t, func(t *testing.T, f *fixture) {
		log := new(runLog)
		f.addChannel("api", model.Settings{RateLimit: model.RateLimit{Limit: 1, Period: model.Duration(time.Minute), Key: keyRegister}}, log.newHandler(0))
		f.startDispatcher()
		emit := func(key, document string, options model.EmitOptions) storage.ID {
			advanceClock(time.Millisecond)
			return f.emitWithKey("api", key, document, options)
		}
		emit("a", "first", model.EmitOptions{})
		cancelled := emit("a", "cancelled", model.EmitOptions{})
		ordered := emit("a", "ordered 1", model.EmitOptions{OrderKey: "k"})
		emit("a", "ordered 2", model.EmitOptions{OrderKey: "k", Priority: new(9)})
		emit("a", "plain", model.EmitOptions{})
		emit("a", "urgent", model.EmitOptions{Priority: new(9)})
		emit("b", "other key", model.EmitOptions{})
		assertEqual(t, "immediate starts", log.documents, []string{"first", "other key"})
		status := f.getStatus(ordered)
		assertEqual(t, "status", fmt.Sprint(status.State, " ", status.Attempts, " ", status.Limited.Reason, " ", status.NotBefore.IsZero()), "queued 0 rateLimit true")
		requireNoError(t, f.Cancel(t.Context(), cancelled.String()))
		advanceClock(4*time.Minute + 10*time.Second)
		assertEqual(t, "later starts", log.documents[2:], []string{"urgent", "ordered 1", "ordered 2", "plain"})
	})
}

func TestRemovingLimitReleasesBacklog(t *testing.T) {
	withFlowFixture(t, func(t *testing.T, f *fixture) {
		f.addChannel("api", model.Settings{RateLimit: model.RateLimit{Limit: 1, Period: model.Duration(time.Hour)}}, succeed)
		f.startDispatcher()
		ids := f.emit("api", repeatDocument("", 20)...)
		assertEqual(t, "states", f.countStates(ids...), stateCounts{model.Succeeded: 1, model.Queued: 19})
		f.putChannel("api", model.Settings{Processor: "api"})
		advanceClock(10 * time.Millisecond)
		assertEqual(t, "states with no limit", f.countStates(ids...), stateCounts{model.Succeeded: 20})
	})
}

func TestCrashedNodeShareExpiresWithItsLease(t *testing.T) {
	withFlowFixture(t, func(t *testing.T, f *fixture) {
		f.addChannel("api", model.Settings{ConcurrencyLimit: model.ConcurrencyLimit{Limit: 1}}, succeed)
		// A crashed node holds a share that nothing renews, as an external worker that sends no heartbeat does.
		crashedHolder := &storage.Entry{ID: storage.NewID()}
		requireNoError(t, f.openLimiter().SetJobShare(f.Catalog.GetChannel("api"), crashedHolder, time.Now().Add(testLeaseDuration)))
		f.startDispatcher()
		id := f.emit("api", "")[0]
		advanceClock(testLeaseDuration - time.Second)
		assertEqual(t, "reason", f.getStatus(id).Limited.Reason, model.LimitedByConcurrency)
		advanceClock(time.Second + 10*time.Millisecond)
		assertEqual(t, "state", f.getStatus(id).State, model.Succeeded)
	})
}

func TestLongRunRenewsItsShare(t *testing.T) {
	withFlowFixture(t, func(t *testing.T, f *fixture) {
		handler, unblock := newBlockingHandler()
		f.addChannel("api", model.Settings{Timeout: model.Duration(time.Hour), ConcurrencyLimit: model.ConcurrencyLimit{Limit: 1}}, handler)
		f.startDispatcher()
		f.emit("api", "")
		advanceClock(3 * testLeaseDuration)
		otherNode, channel := f.openLimiter(), f.Catalog.GetChannel("api")
		_, err := otherNode.Acquire(t.Context(), channel, flow.Request{})
		assertErrorIs(t, "error during the run", err, model.ErrLimited)
		unblock()
		synctest.Wait()
		permit, err := otherNode.Acquire(t.Context(), channel, flow.Request{})
		requireNoError(t, err)
		permit.Release()
	})
}

func TestNestedCallsWaitForLimitAndSpendNoAttempt(t *testing.T) {
	withFlowFixture(t, func(t *testing.T, f *fixture) {
		log := new(runLog)
		f.addChannel("api", model.Settings{RateLimit: model.RateLimit{Limit: 2}}, log.newHandler(0))
		f.addChannel("hourly", model.Settings{RateLimit: model.RateLimit{Limit: 1, Period: model.Duration(time.Hour)}}, succeed)
		f.addChannel("outer", model.Settings{Retry: model.Retry{MaxAttempts: 1}}, func(_ context.Context, c *guest.Context) error {
			return errors.Join(c.Call("hourly", nil).Err(), c.Call("api", nil).Err(), c.Call("api", nil).Err(), c.Call("api", nil).Err())
		})
		f.startDispatcher()
		ids := f.emit("outer", "", "")
		advanceClock(time.Minute)
		assertEqual(t, "states", f.countStates(ids...), stateCounts{model.Succeeded: 1, model.Queued: 1})
		advanceClock(61 * time.Minute)
		assertEqual(t, "final states", f.countStates(ids...), stateCounts{model.Succeeded: 2})
		log.checkRate(t, 2, time.Second)
	})
}

func TestThrottlePausesChannelAndIsBounded(t *testing.T) {
	withFlowFixture(t, func(t *testing.T, f *fixture) {
		f.addChannel("api", model.Settings{Retry: model.Retry{MaxAttempts: 2}}, func(_ context.Context, c *guest.Context) error {
			if len(c.Document()) > 0 {
				return guest.Throttle(1000 * time.Hour)
			}
			return nil
		})
		f.startDispatcher()
		throttled, other := f.emit("api", "throttle")[0], f.emit("api", "")[0]
		for id, throttleCount := range map[storage.ID]int{throttled: 1, other: 0} {
			status := f.getStatus(id)
			got := fmt.Sprint(status.State, " ", status.Attempts, " ", status.Limited.Reason, " ", status.Limited.Throttles, " ", time.Until(status.Limited.Until).Round(time.Second))
			assertEqual(t, "status", got, "queued 0 throttle "+strconv.Itoa(throttleCount)+" 1h0m0s")
		}
		_, err := f.callChannel("api")
		assertErrorIs(t, "call", err, model.ErrLimited)
		assertEqual(t, "a new node is throttled", f.openLimiter().GetThrottleEnd("api").IsZero(), false)
		requireNoError(t, f.Executor.Limiter.ClearThrottle(t.Context(), "api"))
		synctest.Wait()
		assertEqual(t, "state after the throttle is cleared", f.getStatus(other).State, model.Succeeded)
		advanceClock((maxFreeThrottleCount + 3) * time.Hour)
		assertOutcome(t, f.findEntry(throttled), abi.EdgeFail, "throttled the channel")
	})
}

func TestExternalJobsFollowLimitsAndThrottles(t *testing.T) {
	withFlowFixture(t, func(t *testing.T, f *fixture) {
		f.putChannel("robot", model.Settings{Processor: model.ProcessorExternal, ConcurrencyLimit: model.ConcurrencyLimit{Limit: 1}})
		f.startDispatcher()
		ids := f.emit("robot", "", "")
		claim := func(timeout time.Duration) *model.Job {
			job, err := f.external.Claim(t.Context(), "robot", timeout)
			requireNoError(t, err)
			return job
		}
		first := claim(0)
		for range 3 {
			assertEqual(t, "job beyond the limit", claim(4*time.Minute), nil)
			_, err := f.external.Heartbeat(t.Context(), first.Lease.Token)
			requireNoError(t, err)
		}
		requireNoError(t, f.external.Fail(t.Context(), first.Lease.Token, model.Failure{Throttle: true, RetryAfter: time.Minute}))
		assertEqual(t, "job during the throttle", claim(59*time.Second), nil)
		var attempts []int
		for range ids {
			job := claim(5 * time.Second)
			attempts = append(attempts, job.Attempt)
			requireNoError(t, f.external.Complete(t.Context(), job.Lease.Token, model.Completion{}))
		}
		assertEqual(t, "attempts", attempts, slices.Repeat([]int{1}, len(ids)))
	})
}
