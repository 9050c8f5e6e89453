// Package journal records the result of every host call in a run, so that any
// node can restore a new instance to the same state by replaying those results.
package journal

import (
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/budget"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// chargeIntervalBytes is how much a journal grows between charges to the memory budget.
const chargeIntervalBytes = 64 << 10

var errDiverged = errors.New("the replay of the message diverged from its journal: the module made a different host call " +
	"than the recorded one, so it depends on more than its input and the host's answers; redrive it with restart")

// Host is the live host of a Journal.
type Host interface {
	processor.Host
	processor.Redactor
	processor.ClockLagReporter
	// ObserveReplay is called for each operation that the journal replays.
	ObserveReplay(request processor.Request, answer processor.Answer)
	// ObserveCompletion is called for each completion that was passed to EndSegment, when that segment has been replayed.
	ObserveCompletion(answer processor.Answer)
	// Resume continues the host call that was in progress at the last checkpoint, once the replay has reached it.
	Resume() (processor.Answer, error)
}

// Journal is a processor.Host that replays its segments, and from then on records the live Host.
type Journal struct {
	Host
	// Suspend, unless nil, is called in place of returning processor.ErrParked. If it returns true, after Continue, the call resumes.
	Suspend func() bool
	// pendingSegments have not been fully replayed. replayReader holds the unread events of the first.
	pendingSegments []storage.JournalSegment
	replayReader    eventReader
	// events is the segment being recorded.
	events eventWriter
	// currentDigest and currentRequest identify the operation in progress. They are zero for a sleep.
	currentDigest  uint64
	currentRequest abi.Request
	// now is the last clock reading. It exceeds liveNow, the live host's value, while that is set back.
	now, liveNow int64
	hasDiverged  bool

	// storedBytes is the size of the earlier segments.
	storedBytes, chargedBytes, maxBytes int64
	budget                              *budget.Budget
	// recordingErr is set, and recording stops, when the journal exceeds maxBytes or the budget.
	// It fails the run only at a checkpoint, which most messages never reach.
	recordingErr error
}

// Open resets j to replay segments and then record live. The journal must be closed.
func (j *Journal) Open(live Host, segments []storage.JournalSegment, maxBytes int64, memory *budget.Budget) {
	*j = Journal{budget: memory}
	j.Continue(live, segments, maxBytes)
}

// Continue makes a suspended journal replay the segments that follow its last, and then record live. It must be closed again.
func (j *Journal) Continue(live Host, segments []storage.JournalSegment, maxBytes int64) {
	j.Host, j.pendingSegments, j.maxBytes = live, segments, maxBytes
	for _, segment := range segments {
		j.storedBytes += int64(len(segment.Events))
		if segment.WaitResult != nil {
			j.storedBytes += int64(len(segment.WaitResult.Document.Inline))
		}
	}
	if len(segments) > 0 {
		j.replayReader = eventReader{remaining: segments[0].Events}
	}
	j.chargedBytes = j.storedBytes
	j.budget.Charge(j.chargedBytes)
}

// Close releases the journal's memory charge.
func (j *Journal) Close() {
	j.budget.Release(j.chargedBytes)
	j.chargedBytes, j.pendingSegments, j.replayReader = 0, nil, eventReader{}
}

// CheckDivergence returns an error if the run's host calls differed from the recorded ones,
// or if hasSucceeded is true and the run did not replay every segment.
func (j *Journal) CheckDivergence(hasSucceeded bool) error {
	if j.hasDiverged || (hasSucceeded && j.isReplaying()) {
		return errDiverged
	}
	return nil
}

// CountPendingSegments returns the number of segments left to replay, including the current one. It is 0 once the run is live.
func (j *Journal) CountPendingSegments() int { return len(j.pendingSegments) }

func (j *Journal) isReplaying() bool { return len(j.pendingSegments) > 0 }

// consumeEventHeader reads the next event's header, and reports whether it matches kind and digest. A mismatch is a divergence.
func (j *Journal) consumeEventHeader(kind eventKind, digest uint64) bool {
	j.hasDiverged = j.hasDiverged || j.replayReader.readUint() != uint64(kind)|digest<<eventKindBits
	return !j.hasDiverged
}

// writeEventHeader starts an event. It returns false if recording has stopped.
func (j *Journal) writeEventHeader(kind eventKind, digest uint64) bool {
	if size := j.storedBytes + int64(len(j.events)); j.recordingErr == nil && size > j.chargedBytes+chargeIntervalBytes {
		j.recordingErr = j.checkSizeLimit()
		if j.recordingErr == nil {
			j.recordingErr = j.budget.TryAcquire(size - j.chargedBytes)
		}
		if j.recordingErr == nil {
			j.chargedBytes = size
		}
	}
	if j.recordingErr != nil {
		j.events = nil
		return false
	}
	j.events.writeUint(uint64(kind) | digest<<eventKindBits)
	return true
}

func (j *Journal) checkSizeLimit() error {
	if j.storedBytes+int64(len(j.events)) > j.maxBytes {
		return fmt.Errorf("the message's journal is past the journal limit of %s: wait in a message of its own, or raise the limit", model.Size(j.maxBytes))
	}
	return nil
}

// EndSegment ends the segment at the operation or sleep in progress, and returns its events. completions
// are the results of the concurrent operations that have finished in memory, and that the guest has not received.
func (j *Journal) EndSegment(completions []processor.Answer) (events []byte, err error) {
	if !j.writeEventHeader(eventCommit, j.currentDigest) {
		return nil, j.recordingErr
	}
	j.events.writeDescription(j.describe(j.currentRequest))
	j.events.writeUint(uint64(len(completions)))
	for i := range completions {
		j.events.writeAnswerWithHandle(&completions[i])
	}
	if err := j.checkSizeLimit(); err != nil {
		return nil, err
	}
	events, j.events = j.events, nil
	j.storedBytes += int64(len(events))
	return events, nil
}

func (j *Journal) describe(request abi.Request) Description {
	if j.MaxSecretLength() == 0 {
		return Describe(request, nil)
	}
	return Describe(request, j.Redact)
}

// CheckInterrupt implements processor.Host.
func (j *Journal) CheckInterrupt() error {
	if j.hasDiverged {
		return errDiverged
	}
	return j.Host.CheckInterrupt()
}

// Now implements processor.Host.
func (j *Journal) Now() int64 {
	if j.isReplaying() {
		if j.consumeEventHeader(eventClock, 0) {
			j.now += int64(j.replayReader.readUint())
		}
		return j.now
	}
	j.liveNow = j.Host.Now()
	elapsed := max(j.liveNow-j.now, 0)
	j.now += elapsed
	if j.writeEventHeader(eventClock, 0) {
		j.events.writeUint(uint64(elapsed))
	}
	return j.now
}

// GetClockLag implements processor.ClockLagReporter. A lag of zero has no event.
func (j *Journal) GetClockLag() time.Duration {
	if j.isReplaying() {
		if lookahead := j.replayReader; lookahead.readUint() == uint64(eventClock)|clockLagDigest<<eventKindBits {
			j.replayReader = lookahead
			return time.Duration(j.replayReader.readUint())
		}
		return 0
	}
	lag := max(j.Host.GetClockLag()-time.Duration(j.now-j.liveNow), 0)
	if lag > 0 && j.writeEventHeader(eventClock, clockLagDigest) {
		j.events.writeUint(uint64(lag))
	}
	return lag
}

// ReadRandom implements processor.Host.
func (j *Journal) ReadRandom(p []byte, use processor.RandomUse) {
	if j.isReplaying() {
		if j.consumeEventHeader(eventRandom, uint64(len(p))) {
			copy(p, j.replayReader.readBytes())
		}
		return
	}
	j.Host.ReadRandom(p, use)
	if j.writeEventHeader(eventRandom, uint64(len(p))) {
		j.events.writeBytes(p)
	}
}

// GetSystemRegister implements processor.Host.
func (j *Journal) GetSystemRegister(name string) (value string, ok bool) {
	if j.isReplaying() {
		// A format 1 journal listed the registers without asking for sys.created.
		if lookahead := j.replayReader; name == abi.SysCreated && lookahead.readUint() != uint64(eventSystem)|updateDigest(0, name)<<eventKindBits {
			return "", false
		}
		if j.consumeEventHeader(eventSystem, updateDigest(0, name)) && j.replayReader.readUint() == 1 {
			return j.replayReader.readString(), true
		}
		return "", false
	}
	value, ok = j.Host.GetSystemRegister(name)
	if !j.writeEventHeader(eventSystem, updateDigest(0, name)) {
		return value, ok
	}
	if !ok {
		j.events.writeUint(0)
		return "", false
	}
	j.events.writeUint(1)
	j.events.writeString(value)
	return value, true
}

// Log implements processor.Host. It discards lines during a replay, since they were logged already.
func (j *Journal) Log(level abi.Level, text string) error {
	if j.isReplaying() {
		return nil
	}
	return j.Host.Log(level, text)
}

// Sleep implements processor.Host.
func (j *Journal) Sleep(remaining, total time.Duration) error {
	_, err := j.recordOrReplay(processor.Request{}, 0, func() (processor.Answer, error) { return processor.Answer{}, j.Host.Sleep(remaining, total) })
	return err
}

// Do implements processor.Host.
func (j *Journal) Do(request processor.Request) (processor.Answer, error) {
	if request.Op.Spec().Journal == abi.JournalRepeat {
		return j.Host.Do(request)
	}
	return j.recordOrReplay(request, computeRequestDigest(request), func() (processor.Answer, error) { return j.Host.Do(request) })
}

// recordOrReplay returns the recorded answer to request, which is zero for a sleep. If there is none, it calls
// perform, or resumes the call that the journal ends in, and records the answer.
func (j *Journal) recordOrReplay(request processor.Request, digest uint64, perform func() (processor.Answer, error)) (processor.Answer, error) {
	answer, err := j.continueCall(request, digest, perform)
	for err != nil && j.Suspend != nil && errors.Is(err, processor.ErrParked) && j.Suspend() {
		answer, err = j.continueCall(request, digest, nil)
	}
	return answer, err
}

// continueCall is recordOrReplay within one run. perform is nil for a call that was suspended at a checkpoint.
func (j *Journal) continueCall(request processor.Request, digest uint64, perform func() (processor.Answer, error)) (processor.Answer, error) {
	isResumed := perform == nil
	for j.isReplaying() && j.replayReader.peekKind() == eventCommit {
		if !j.replayCommit(digest) {
			return processor.Answer{}, errDiverged
		}
		isResumed = true
	}
	if j.isReplaying() {
		answer, err := j.replayAnswer(digest)
		if err == nil {
			j.ObserveReplay(request, answer)
		}
		return answer, err
	}
	j.currentDigest, j.currentRequest = digest, request.Request
	var answer processor.Answer
	var err error
	if isResumed {
		answer, err = j.Resume()
	} else {
		answer, err = perform()
	}
	j.currentRequest = abi.Request{}
	switch {
	case err != nil:
	case request.Op == "":
		if j.writeEventHeader(eventAnswer, digest) {
			j.events.writeAnswer(&answer)
		}
	case j.writeEventHeader(eventOperation, digest):
		j.events.writeDescription(j.describe(request.Request))
		j.events.writeAnswerWithHandle(&answer)
	}
	return answer, err
}

// replayCommit replays the eventCommit that ends the current segment. It returns false on a divergence.
func (j *Journal) replayCommit(digest uint64) bool {
	if !j.consumeEventHeader(eventCommit, digest) {
		return false
	}
	j.replayReader.readDescription()
	for _, completion := range j.replayReader.readCompletions() {
		j.ObserveCompletion(completion)
	}
	j.startNextSegment()
	return true
}

// replayAnswer returns the next recorded answer. At an eventCheckpoint, that is the result of the wait, and the next segment starts.
func (j *Journal) replayAnswer(digest uint64) (processor.Answer, error) {
	kind := j.replayReader.peekKind()
	if kind != eventOperation && kind != eventCheckpoint {
		kind = eventAnswer
	}
	if !j.consumeEventHeader(kind, digest) {
		return processor.Answer{}, errDiverged
	}
	switch result := j.pendingSegments[0].WaitResult; {
	case kind == eventAnswer:
		return j.replayReader.readAnswer(), nil
	case kind == eventOperation:
		j.replayReader.readDescription()
		return j.replayReader.readAnswerWithHandle(), nil
	case result == nil:
		return processor.Answer{}, storage.ErrJournalDamaged
	default:
		answer := result.ToAnswer(j.replayReader.readString())
		j.startNextSegment()
		return answer, nil
	}
}

func (j *Journal) startNextSegment() {
	j.pendingSegments = j.pendingSegments[1:]
	if j.isReplaying() {
		j.replayReader = eventReader{remaining: j.pendingSegments[0].Events}
	}
}
