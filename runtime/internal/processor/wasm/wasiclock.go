package wasm

import (
	"bytes"
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/runtime/internal/processor"
)

// From WASI preview 1.
const (
	clockRealtime = 0
	lastClock     = 3

	subscriptionBytes = 48
	eventBytes        = 32
	eventClock        = 0
	flagAbsoluteTime  = 1

	// Field offsets in a subscription and in an event. Both start with 8 bytes of user data.
	subscriptionTag, subscriptionID, subscriptionTimeout, subscriptionFlags = 8, 16, 24, 40
	eventError, eventType                                                   = 8, 10
)

const maxSubscriptions = 1024

// clockState keeps the monotonic clock from going backwards after initialisation, whose time came from another node.
type clockState struct {
	hasReadMonotonic bool
	monotonicOffset  int64
	// pollDeadline, unless zero, is the monotonic time of a timer that the last result preceded. If the message resumed after
	// that time, the clock continues from lateResumeTime, so that the timer does not fire before the guest has seen the result.
	pollDeadline, lateResumeTime int64
	// hasPolledCompletion is true if the guest awaits through poll_oneoff. Its timers use the monotonic clock, so the wall clock need not lag.
	hasPolledCompletion bool
}

// readClock returns the value of the WASI clock id, in nanoseconds.
func (inst *instance) readClock(id uint32) uint64 {
	now := inst.host.Now()
	inst.timers.addReading(now)
	if host, initializing := inst.host.(*initHost); initializing {
		return uint64(host.observeClock(id, now))
	}
	if host, isSample := inst.host.(*sampleHost); isSample && id == clockRealtime {
		host.observeRealtime(now)
	}
	if host, ok := inst.host.(processor.ClockLagReporter); ok && inst.hasPolledCompletion {
		// The journal must have the lag of both clocks' readings, since an upgraded version may read them in another order.
		if lag := host.GetClockLag(); id == clockRealtime {
			now += int64(lag)
		}
	}
	if id == clockRealtime || inst.task == nil {
		return uint64(now)
	}
	if !inst.hasReadMonotonic {
		inst.hasReadMonotonic, inst.monotonicOffset = true, max(0, inst.pool.initEndTime-now)
	}
	if inst.pollDeadline != 0 && now+inst.monotonicOffset >= inst.pollDeadline {
		inst.monotonicOffset = inst.lateResumeTime - now
	}
	inst.pollDeadline = 0
	return uint64(now + inst.monotonicOffset)
}

func clockResGet(inst *instance, stack []uint64) errno {
	if uint32(stack[0]) > lastClock {
		return errnoInvalid
	}
	littleEndian.PutUint64(inst.sliceMemory(stack[1], 8), uint64(time.Microsecond))
	return errnoSuccess
}

func clockTimeGet(inst *instance, stack []uint64) errno {
	if uint32(stack[0]) > lastClock {
		return errnoInvalid
	}
	if host, initializing := inst.host.(*initHost); initializing && host.variation != nil {
		host.variation.addResultAddress(uint32(stack[2]))
	}
	littleEndian.PutUint64(inst.sliceMemory(stack[2], 8), inst.readClock(uint32(stack[0])))
	return errnoSuccess
}

// pollOneoff sleeps until the earliest clock subscription expires, or a subscription to abi.CompletionDescriptor has a result.
// Another file subscription completes at once: a command's standard streams are always ready, and any other descriptor gets EBADF.
func pollOneoff(inst *instance, stack []uint64) errno {
	count := uint64(uint32(stack[2]))
	if count == 0 || count > maxSubscriptions {
		return errnoInvalid
	}
	// The events may overlap the subscriptions.
	subscriptions := bytes.Clone(inst.sliceMemory(stack[0], count*subscriptionBytes))
	events, eventCountBuffer := inst.sliceMemory(stack[1], count*eventBytes), inst.sliceMemory(stack[3], 4)
	timeouts := make([]time.Duration, 0, count)
	awaitsCompletion := false
	for subscription := range slices.Chunk(subscriptions, subscriptionBytes) {
		timeouts = append(timeouts, inst.getSubscriptionTimeout(subscription))
		awaitsCompletion = awaitsCompletion || inst.isCompletionSubscription(subscription)
	}
	minTimeout := slices.Min(timeouts)
	switch {
	case minTimeout == 0:
		// A result is awaited only when the guest blocks, so that it has acted on the previous one.
	case awaitsCompletion:
		if inst.pollCompletion(minTimeout) {
			minTimeout = 0
		}
	default:
		inst.memory.Unwatch()
		inst.abortOnError(inst.host.Sleep(minTimeout, inst.timers.recoverDuration(minTimeout)))
		inst.yield()
	}
	eventCount := 0
	for i, timeout := range timeouts {
		subscription := subscriptions[i*subscriptionBytes:]
		if timeout > minTimeout && (inst.polledAnswer == nil || !inst.isCompletionSubscription(subscription)) {
			continue
		}
		event := events[eventCount*eventBytes:][:eventBytes]
		clear(event)
		copy(event, subscription[:8])
		event[eventType] = subscription[subscriptionTag]
		if event[eventType] != eventClock && !inst.isStream(uint64(littleEndian.Uint32(subscription[subscriptionID:]))) {
			littleEndian.PutUint16(event[eventError:], uint16(errnoBadFile))
		}
		eventCount++
	}
	littleEndian.PutUint32(eventCountBuffer, uint32(eventCount))
	return errnoSuccess
}

// getSubscriptionTimeout returns the time until subscription is ready.
func (inst *instance) getSubscriptionTimeout(subscription []byte) time.Duration {
	if inst.isCompletionSubscription(subscription) && inst.polledAnswer == nil {
		return noTimeout
	}
	if subscription[subscriptionTag] != eventClock {
		return 0
	}
	timeout := littleEndian.Uint64(subscription[subscriptionTimeout:])
	if littleEndian.Uint16(subscription[subscriptionFlags:])&flagAbsoluteTime != 0 {
		timeout -= min(timeout, inst.readClock(littleEndian.Uint32(subscription[subscriptionID:])))
	}
	return time.Duration(min(timeout, math.MaxInt64))
}
