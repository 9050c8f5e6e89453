package journal

import (
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/storage"
)

// ErrUndescribed means that a journal does not record which operations it answers.
var ErrUndescribed = errors.New("its journal was written by an earlier release, and does not describe its operations: let it finish, or restart it")

// Transcript is a decoded journal. It separates the operations from the clock readings, random bytes and system registers, so that
// a module which reads those at other points can still be given the recorded answers.
type Transcript struct {
	// Calls has the operations and sleeps that have not been consumed.
	Calls []RecordedCall
	// readings has the unread clock readings that precede Calls[0]. now is the last that was read, and lag is its lag.
	readings  []clockReading
	now       int64
	lag       time.Duration
	random    []byte
	registers map[uint64][]string
}

type clockReading struct {
	now int64
	lag time.Duration
}

// RecordedCall is one operation or sleep of a Transcript.
type RecordedCall struct {
	Description
	// Commits has, for each checkpoint that was made during the call, the completions that it stored.
	Commits [][]processor.Answer
	// Answer is nil for the call in which the journal ends.
	Answer *processor.Answer
	// readingsAfter has the clock readings between this call and the next.
	readingsAfter []clockReading
}

// ReadTranscript decodes segments.
func ReadTranscript(segments []storage.JournalSegment) (*Transcript, error) {
	t := &Transcript{registers: map[uint64][]string{}}
	var now int64
	for _, segment := range segments {
		for reader := (eventReader{remaining: segment.Events}); len(reader.remaining) > 0; {
			header := reader.readUint()
			switch kind, digest := eventKind(header&(1<<eventKindBits-1)), header>>eventKindBits; {
			case kind == eventClock && digest == clockLagDigest:
				readings := *t.getLastReadings()
				if len(readings) == 0 {
					return nil, storage.ErrJournalDamaged
				}
				readings[len(readings)-1].lag = time.Duration(reader.readUint())
			case kind == eventClock:
				now += int64(reader.readUint())
				readings := t.getLastReadings()
				*readings = append(*readings, clockReading{now: now})
			case kind == eventRandom:
				t.random = append(t.random, reader.readBytes()...)
			case kind == eventSystem:
				if reader.readUint() == 1 {
					t.registers[digest] = append(t.registers[digest], reader.readString())
				}
			case kind == eventAnswer && digest == 0:
				t.getOpenCall(Description{}).Answer = new(reader.readAnswer())
			case kind == eventOperation:
				call := t.getOpenCall(reader.readDescription())
				call.Answer = new(reader.readAnswerWithHandle())
			case kind == eventCommit:
				call := t.getOpenCall(reader.readDescription())
				call.Commits = append(call.Commits, reader.readCompletions())
			case kind == eventAnswer, kind == eventCheckpoint:
				return nil, ErrUndescribed
			default:
				return nil, storage.ErrJournalDamaged
			}
		}
	}
	if len(t.Calls) == 0 || t.Calls[len(t.Calls)-1].Answer != nil {
		return nil, storage.ErrJournalDamaged
	}
	return t, nil
}

// getLastReadings returns the clock readings that follow the last call.
func (t *Transcript) getLastReadings() *[]clockReading {
	if len(t.Calls) == 0 {
		return &t.readings
	}
	return &t.Calls[len(t.Calls)-1].readingsAfter
}

// getOpenCall returns the last call if it has no answer yet, and otherwise adds one.
func (t *Transcript) getOpenCall(description Description) *RecordedCall {
	if len(t.Calls) == 0 || t.Calls[len(t.Calls)-1].Answer != nil {
		t.Calls = append(t.Calls, RecordedCall{Description: description})
	}
	return &t.Calls[len(t.Calls)-1]
}

// ConsumeCall removes the first call, and skips the clock readings before it.
func (t *Transcript) ConsumeCall() {
	if count := len(t.readings); count > 0 {
		t.now = max(t.now, t.readings[count-1].now)
	}
	t.readings, t.Calls = t.Calls[0].readingsAfter, t.Calls[1:]
}

// AdvanceClock accounts for a sleep that the journal does not have.
func (t *Transcript) AdvanceClock(nanoseconds int64) { t.now += nanoseconds }

// ReadClock returns the next reading before the first call. After the last, the clock advances by a microsecond each time.
func (t *Transcript) ReadClock() int64 {
	if len(t.readings) == 0 {
		t.now += 1000
	} else {
		t.now, t.lag, t.readings = max(t.now, t.readings[0].now), t.readings[0].lag, t.readings[1:]
	}
	return t.now
}

// GetClockLag returns the recorded lag of the last reading.
func (t *Transcript) GetClockLag() time.Duration { return t.lag }

// HasClock reports whether the journal has given ReadClock a time to start from.
func (t *Transcript) HasClock() bool { return t.now > 0 || len(t.readings) > 0 }

// ReadRandom fills p with the next recorded bytes, and with new ones once there are no more.
func (t *Transcript) ReadRandom(p []byte) {
	count := copy(p, t.random)
	t.random = t.random[count:]
	rand.Read(p[count:])
}

// ReadSystemRegister returns the next recorded value of name, or the last one again.
func (t *Transcript) ReadSystemRegister(name string) (value string, isRecorded bool) {
	digest := updateDigest(0, name)
	values := t.registers[digest]
	if len(values) == 0 {
		return "", false
	}
	t.registers[digest] = values[min(1, len(values)-1):]
	return values[0], true
}

// String names the operation and its target.
func (d Description) String() string {
	switch {
	case d.Op == "":
		return "a sleep"
	case d.Op == abi.OpHTTP:
		return fmt.Sprintf("%s %s %.200q", d.Op, d.Method, d.Target)
	case d.Target == "":
		return string(d.Op)
	default:
		return fmt.Sprintf("%s %.200q", d.Op, d.Target)
	}
}
