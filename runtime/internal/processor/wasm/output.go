package wasm

import (
	"bytes"

	"github.com/sluice/sluice/abi"
)

const (
	// maxLineBytes is the length at which a line of standard output or error is split.
	maxLineBytes = 4 << 10
	// maxLogBytes is the length at which a text passed to the log import is split.
	maxLogBytes           = 64 << 10
	maxStderrExcerptBytes = 1 << 10
)

// stream is a file descriptor minus one.
type stream int

const (
	stdout stream = iota
	stderr
)

var streamLevels = [...]abi.Level{stdout: abi.LevelInfo, stderr: abi.LevelWarn}

// outputState buffers a guest's standard output and error, which become log lines.
type outputState struct {
	partialLines [2][]byte
	// stderrExcerpt is the tail of standard error or, if hasCrashReport is true, the head of the crash report.
	stderrExcerpt  []byte
	hasCrashReport bool
}

func (inst *instance) writeLog(level abi.Level, text []byte) error {
	inst.memory.Unwatch()
	line := truncateToValidUTF8(text, len(text))
	var err error
	if inst.task != nil {
		err = inst.task.Log(level, line)
	} else {
		err = inst.host.Log(level, line)
	}
	if err != nil {
		return err
	}
	return inst.host.CheckInterrupt()
}

// writeStream appends text to target, and logs each line that is complete or reaches maxLineBytes.
func (inst *instance) writeStream(target stream, text []byte) error {
	maxBufferedBytes := maxLineBytes + inst.maxSecretLength()
	for len(text) > 0 {
		chunkBytes := min(len(text), maxBufferedBytes-len(inst.partialLines[target]))
		chunk, _, hasNewline := bytes.Cut(text[:chunkBytes], []byte{'\n'})
		inst.partialLines[target], text = append(inst.partialLines[target], chunk...), text[len(chunk):]
		var err error
		if hasNewline {
			text = text[1:]
			err = inst.flushLine(target)
		} else if len(inst.partialLines[target]) == maxBufferedBytes {
			chunk, inst.partialLines[target] = inst.splitRedacted(inst.partialLines[target])
			err = inst.logLine(target, chunk)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (inst *instance) flushLine(target stream) error {
	line := inst.partialLines[target]
	inst.partialLines[target] = line[:0]
	return inst.logLine(target, line)
}

func (inst *instance) logLine(target stream, line []byte) error {
	if target == stderr {
		inst.updateStderrExcerpt(inst.redact(line))
	}
	return inst.writeLog(streamLevels[target], line)
}

// flushOutput logs the lines that the guest left unfinished.
func (inst *instance) flushOutput() error {
	for _, target := range [...]stream{stderr, stdout} {
		if len(inst.partialLines[target]) > 0 {
			if err := inst.flushLine(target); err != nil {
				return err
			}
		}
	}
	return nil
}

// updateStderrExcerpt adds line to stderrExcerpt. A Go crash report states its cause first and can be long, so its head is
// kept.
func (o *outputState) updateStderrExcerpt(line []byte) {
	if !o.hasCrashReport && (bytes.HasPrefix(line, []byte("panic: ")) || bytes.HasPrefix(line, []byte("fatal error: "))) {
		o.hasCrashReport, o.stderrExcerpt = true, o.stderrExcerpt[:0]
	}
	o.stderrExcerpt = append(append(o.stderrExcerpt, line...), '\n')
	if excess := len(o.stderrExcerpt) - maxStderrExcerptBytes; excess > 0 && o.hasCrashReport {
		o.stderrExcerpt = o.stderrExcerpt[:maxStderrExcerptBytes]
	} else if excess > 0 {
		o.stderrExcerpt = o.stderrExcerpt[excess:]
	}
}
