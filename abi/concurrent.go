package abi

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// MaxPendingOperations bounds the concurrent operations that one step has started, and has neither received nor cancelled.
const MaxPendingOperations = 1024

// Handle identifies a concurrent operation within one step. Handles count up from 1, and zero means no operation.
type Handle uint32

// String returns the handle in decimal, or "" if it is zero.
func (h Handle) String() string {
	if h == 0 {
		return ""
	}
	return strconv.FormatUint(uint64(h), 10)
}

// ParseHandle parses the output of String. It returns zero if text is not a handle.
func ParseHandle(text string) Handle {
	number, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return 0
	}
	return Handle(number)
}

// IsConcurrent reports whether r starts its operation without waiting for the result.
func (r Request) IsConcurrent() bool {
	return r.Option(OptionConcurrent) == "true" && r.Op.Spec().AcceptsOption(OptionConcurrent)
}

// NewTimedAwait returns an OpAwait request that ends after remaining, which is the rest of a timer that the program set for total.
func NewTimedAwait(remaining, total time.Duration) Request {
	return Request{Op: OpAwait, Options: []Option{{OptionTimeout, max(remaining, 0).String()}, {OptionTimerDuration, max(total, 0).String()}}}
}

// AwaitInterrupter is a Task that is shared by threads, as the Task of a Go function channel is.
type AwaitInterrupter interface {
	// InterruptAwait makes the OpAwait in progress, or else the next one that would block, answer with StatusCancelled
	// and no handle. Unlike the methods of Task, it may be called concurrently with them.
	InterruptAwait()
}

// FormatRegisters encodes registers for PartRegisters. Each register, in order of name, is "name=length\n" and then its value.
func FormatRegisters(registers Registers) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(registers)) {
		text.WriteString(name + "=" + strconv.Itoa(len(registers[name])) + "\n")
		text.WriteString(registers[name])
	}
	return text.String()
}

// ParseRegisters parses the output of FormatRegisters, up to the first malformed register. It returns nil if there are none.
func ParseRegisters(text string) (registers Registers) {
	for {
		header, rest, _ := strings.Cut(text, "\n")
		name, lengthText, _ := strings.Cut(header, "=")
		length, err := strconv.Atoi(lengthText)
		if err != nil || length < 0 || length > len(rest) {
			return registers
		}
		if registers == nil {
			registers = Registers{}
		}
		registers[name], text = rest[:length], rest[length:]
	}
}
