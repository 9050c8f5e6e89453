package wasm

import (
	"math"
	"time"

	"github.com/sluice/sluice/abi"
)

const (
	// noTimeout is the timeout of a subscription that no clock ends.
	noTimeout time.Duration = math.MaxInt64
	// lateTimerMargin is how long a guest has to act on a result before a timer fires that the result preceded.
	lateTimerMargin = time.Second

	// From WASI preview 1.
	eventRead       = 1
	flagNonblocking = 1 << 2
)

// isCompletionDescriptor reports whether descriptor is abi.CompletionDescriptor, which exists only while a message runs.
func (inst *instance) isCompletionDescriptor(descriptor uint64) bool {
	return uint32(descriptor) == abi.CompletionDescriptor && inst.task != nil
}

func (inst *instance) isCompletionSubscription(subscription []byte) bool {
	return subscription[subscriptionTag] == eventRead && inst.isCompletionDescriptor(uint64(littleEndian.Uint32(subscription[subscriptionID:])))
}

// pollCompletion awaits the next result for at most timeout. It reports whether it has stored an answer for the await import.
func (inst *instance) pollCompletion(timeout time.Duration) bool {
	inst.hasPolledCompletion = true
	request := abi.Request{Op: abi.OpAwait}
	if timeout != noTimeout {
		request = abi.NewTimedAwait(timeout, inst.timers.recoverDuration(timeout))
	}
	answer := inst.doOperation(request)
	if answer.Handle == 0 && answer.Status == abi.StatusTimeout {
		return false
	}
	inst.polledAnswer = &answer
	if start := inst.timers.lastReading + inst.monotonicOffset; inst.hasReadMonotonic && int64(timeout) < math.MaxInt64-start {
		inst.pollDeadline = start + int64(timeout)
		inst.lateResumeTime = inst.pollDeadline - int64(min(timeout, lateTimerMargin))
	}
	return true
}

// takePolledAnswer returns the answer that pollCompletion stored, if op is the await that consumes it.
func (inst *instance) takePolledAnswer(op abi.Op) (answer abi.Answer, ok bool) {
	if op != abi.OpAwait || inst.polledAnswer == nil {
		return abi.Answer{}, false
	}
	answer, inst.polledAnswer = *inst.polledAnswer, nil
	return answer, true
}

// readCompletionSignal implements fd_read for abi.CompletionDescriptor, which yields one byte while an answer is stored.
func (inst *instance) readCompletionSignal(stack []uint64) errno {
	if inst.polledAnswer == nil {
		return errnoAgain
	}
	signal := []byte{1}
	return inst.transferIovecs(stack, func(buffer []byte) int {
		byteCount := copy(buffer, signal)
		signal = signal[byteCount:]
		return byteCount
	})
}
