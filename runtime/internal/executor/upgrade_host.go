package executor

import (
	"fmt"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/executor/journal"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/storage"
)

// timerTolerance covers the clock readings that a guest makes between starting a timer and blocking on it.
const timerTolerance = time.Second

// upgradeHost answers a new version of a module from the transcript of an older one, while the run's journal records it.
// It performs no operation that has an effect.
type upgradeHost struct {
	*Run
	transcript *journal.Transcript
	// timer is the duration of the timer on which the message is parked, or 0.
	timer time.Duration
	// operationCount is the number of operations that have matched.
	operationCount int
	// segments and pin are the new journal, in stored form. isComplete is true once it ends where the old one does.
	segments   [][]byte
	pin        []byte
	isComplete bool
	// difference describes the first call that does not match.
	difference error
}

// Now implements processor.Host.
func (h *upgradeHost) Now() int64 {
	if !h.transcript.HasClock() {
		h.transcript.AdvanceClock(h.metadata.Created.UnixNano())
	}
	return h.transcript.ReadClock()
}

// GetClockLag implements processor.ClockLagReporter.
func (h *upgradeHost) GetClockLag() time.Duration { return h.transcript.GetClockLag() }

// ReadRandom implements processor.Host.
func (h *upgradeHost) ReadRandom(p []byte, _ processor.RandomUse) { h.transcript.ReadRandom(p) }

// Log implements processor.Host.
func (*upgradeHost) Log(abi.Level, string) error { return nil }

// GetSystemRegister implements processor.Host.
func (h *upgradeHost) GetSystemRegister(name string) (value string, ok bool) {
	if value, isRecorded := h.transcript.ReadSystemRegister(name); isRecorded {
		return value, true
	}
	return h.Run.GetSystemRegister(name)
}

// Sleep implements processor.Host.
func (h *upgradeHost) Sleep(remaining, total time.Duration) error {
	if h.transcript.Calls[0].Op != "" && total < minCheckpointSleep {
		h.transcript.AdvanceClock(int64(remaining))
		return nil
	}
	_, err := h.answerCall(journal.Description{}, total)
	return err
}

// Do implements processor.Host.
func (h *upgradeHost) Do(request processor.Request) (processor.Answer, error) {
	if request.Op.Spec().Journal == abi.JournalRepeat {
		return h.Run.Do(request)
	}
	if request.Op != abi.OpAwait {
		return h.answerCall(journal.Describe(request.Request, h.Redact), 0)
	}
	// An invalid duration was refused when it was recorded too.
	remaining, _ := parseDurationOption(request, abi.OptionTimeout)
	total, _ := parseDurationOption(request, abi.OptionTimerDuration)
	if next := h.transcript.Calls[0]; remaining == 0 && request.Option(abi.OptionTimeout) != "" && (next.Op != abi.OpAwait || len(next.Commits) > 0) {
		return processor.Answer{Status: abi.StatusTimeout}, nil
	}
	return h.answerCall(journal.Description{Op: abi.OpAwait}, max(remaining, total))
}

// isIncidental reports whether call only let time pass. How many such calls a guest's scheduler makes differs between versions.
func isIncidental(call *journal.RecordedCall) bool {
	return len(call.Commits) == 0 && (call.Op == "" || (call.Op == abi.OpAwait && call.Answer.Handle == 0 && call.Answer.Status == abi.StatusTimeout))
}

// answerCall repeats the checkpoints and the answer of the next recorded call, if it matches. timer is the call's, or 0.
func (h *upgradeHost) answerCall(requested journal.Description, timer time.Duration) (processor.Answer, error) {
	for isIncidental(&h.transcript.Calls[0]) && h.transcript.Calls[0].Op != requested.Op {
		h.transcript.ConsumeCall()
	}
	call := h.transcript.Calls[0]
	h.difference = h.compareCall(&call, requested, timer)
	if h.difference != nil {
		return processor.Answer{}, h.difference
	}
	for _, completions := range call.Commits {
		if err := h.endSegment(completions); err != nil {
			return processor.Answer{}, h.abort(err)
		}
	}
	if call.Answer == nil {
		h.isComplete = true
		return processor.Answer{}, processor.ErrParked
	}
	if call.Op != "" && call.Op != abi.OpAwait {
		h.operationCount++
	}
	h.transcript.ConsumeCall()
	return *call.Answer, nil
}

func (h *upgradeHost) compareCall(recorded *journal.RecordedCall, requested journal.Description, timer time.Duration) error {
	switch number := h.operationCount + 1; {
	case recorded.Op != requested.Op || recorded.Target != requested.Target || recorded.Method != requested.Method:
		return fmt.Errorf("operation %d differs: the journal has %s, and the new version asks for %s", number, recorded.Description, requested)
	case requested.Op != "" && requested.Op != abi.OpAwait && recorded.Digest != requested.Digest:
		return fmt.Errorf("operation %d differs: the new version asks for %s with other data or options", number, requested)
	case recorded.Answer == nil && (timer-h.timer).Abs() > timerTolerance:
		return fmt.Errorf("operation %d differs: the message waits with a timer of %s, and the new version sets one of %s",
			number, h.timer.Round(time.Second), timer.Round(time.Second))
	default:
		return nil
	}
}

func (h *upgradeHost) endSegment(completions []processor.Answer) error {
	events, err := h.durable.journal.EndSegment(completions)
	if err != nil {
		return err
	}
	stored, pin, err := h.encryptSegment(events)
	if pin != nil {
		h.pin = pin
	}
	h.segments = append(h.segments, stored)
	h.durable.entry.Progress.Checkpoint = &storage.Checkpoint{Count: len(h.segments)}
	return err
}
