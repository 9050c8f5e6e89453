package journal

import (
	"cmp"
	"encoding/binary"
	"hash/crc32"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/processor"
)

// eventKind is the type of an event in a segment. Its values are part of the stored format. Each event starts with a
// varint header: the kind in the low eventKindBits, and above them a digest of the host call's arguments.
type eventKind uint8

const (
	// eventClock is followed by the nanoseconds since the last reading or, with clockLagDigest, by the lag of that reading.
	eventClock eventKind = iota + 1
	eventRandom
	eventSystem
	// eventAnswer is followed by the answer of a sleep or, in format 1, of an operation.
	eventAnswer
	// eventCheckpoint ends a segment of format 1. It is followed by the id of the request waited for, if any.
	eventCheckpoint
	// eventOperation is followed by a Description, a handle and an answer.
	eventOperation
	// eventCommit ends a segment during a host call, whose answer is in a later segment. It is followed by
	// the call's Description, and by a count and that many completions: each is a handle and an answer.
	eventCommit

	eventKindBits  = 3
	clockLagDigest = 1
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func updateDigest[T string | []byte](sum uint64, text T) uint64 {
	return uint64(crc32.Update(uint32(sum), castagnoli, []byte(text)))
}

// computeRequestDigest returns the digest with which a replay verifies that request is the recorded one.
func computeRequestDigest(request processor.Request) uint64 {
	if request.Op.Spec().Journal == abi.JournalRecordUnverified {
		return updateDigest(0, string(request.Op))
	}
	sum := updateDigest(updateDigest(updateDigest(0, string(request.Op)), request.Name), request.Data)
	for _, option := range request.Options {
		sum = updateDigest(updateDigest(sum, option.Name), option.Value)
	}
	return sum
}

// Description identifies an operation to a reader of the journal. It holds no secret. A sleep has the zero Description.
type Description struct {
	Op abi.Op
	// Target is the operation's name argument. Method is set for abi.OpHTTP.
	Target, Method string
	// Digest covers the target, the data and, except for abi.JournalRecordUnverified, the options.
	Digest uint32
}

// Describe returns the Description of request. redact, unless nil, removes secrets from a text.
func Describe(request abi.Request, redact func(string) string) Description {
	description := Description{Op: request.Op, Target: request.Name}
	if request.Op == abi.OpHTTP {
		description.Method = cmp.Or(request.Option(abi.OptionMethod), "GET")
	}
	if redact == nil {
		redact = func(text string) string { return text }
	} else {
		description.Target, request.Data = redact(request.Name), []byte(redact(string(request.Data)))
	}
	sum := updateDigest(updateDigest(0, description.Target), request.Data)
	if request.Op.Spec().Journal == abi.JournalRecord {
		for _, option := range request.Options {
			sum = updateDigest(updateDigest(sum, option.Name), redact(option.Value))
		}
	}
	description.Digest = uint32(sum)
	return description
}

type eventWriter []byte

func (w *eventWriter) writeUint(n uint64) {
	if *w == nil {
		// Enough for a guest that only reseeds and reads the clock a few times.
		*w = make(eventWriter, 0, 96)
	}
	*w = binary.AppendUvarint(*w, n)
}

func (w *eventWriter) writeBytes(b []byte) {
	w.writeUint(uint64(len(b)))
	*w = append(*w, b...)
}

func (w *eventWriter) writeString(s string) {
	w.writeUint(uint64(len(s)))
	*w = append(*w, s...)
}

func (w *eventWriter) writeAnswer(a *processor.Answer) {
	w.writeUint(uint64(a.Status))
	w.writeBytes(a.Data)
	for _, text := range []string{a.ContentType, a.Edge, a.Error, a.ID, a.Head} {
		w.writeString(text)
	}
	w.writeUint(uint64(len(a.Returned)))
	for name, value := range a.Returned {
		w.writeString(name)
		w.writeString(value)
	}
}

func (w *eventWriter) writeDescription(d Description) {
	w.writeString(string(d.Op))
	w.writeString(d.Target)
	w.writeString(d.Method)
	w.writeUint(uint64(d.Digest))
}

func (w *eventWriter) writeAnswerWithHandle(a *processor.Answer) {
	w.writeUint(uint64(a.Handle))
	w.writeAnswer(a)
}

// eventReader returns zero values once its input is exhausted or malformed. No valid event header is zero.
type eventReader struct{ remaining []byte }

func (r *eventReader) readUint() uint64 {
	n, size := binary.Uvarint(r.remaining)
	if size <= 0 {
		r.remaining = nil
		return 0
	}
	r.remaining = r.remaining[size:]
	return n
}

func (r *eventReader) readBytes() []byte {
	size := r.readUint()
	size = min(size, uint64(len(r.remaining)))
	b := r.remaining[:size:size]
	r.remaining = r.remaining[size:]
	return b
}

func (r *eventReader) readString() string { return string(r.readBytes()) }

func (r *eventReader) readAnswer() processor.Answer {
	a := processor.Answer{Status: abi.Status(r.readUint()), Data: r.readBytes(), ContentType: r.readString(), Edge: r.readString(), Error: r.readString(), ID: r.readString(), Head: r.readString()}
	for count := r.readUint(); count > 0 && len(r.remaining) > 0; count-- {
		if a.Returned == nil {
			a.Returned = abi.Registers{}
		}
		name := r.readString()
		a.Returned[name] = r.readString()
	}
	return a
}

func (r *eventReader) readDescription() Description {
	return Description{Op: abi.Op(r.readString()), Target: r.readString(), Method: r.readString(), Digest: uint32(r.readUint())}
}

func (r *eventReader) readAnswerWithHandle() processor.Answer {
	handle := abi.Handle(r.readUint())
	answer := r.readAnswer()
	answer.Handle = handle
	return answer
}

func (r *eventReader) readCompletions() (completions []processor.Answer) {
	for count := r.readUint(); count > 0 && len(r.remaining) > 0; count-- {
		completions = append(completions, r.readAnswerWithHandle())
	}
	return completions
}

// peekKind returns the kind of the next event.
func (r eventReader) peekKind() eventKind { return eventKind(r.readUint() & (1<<eventKindBits - 1)) }
