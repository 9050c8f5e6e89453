package wasm

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/tetratelabs/wazero/api"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/processor"
)

const (
	maxOperationNameBytes = 8 << 10
	// entryOverheadBytes is added to the size of each option or var, so that the number of empty ones is limited too.
	entryOverheadBytes = 32
)

var errNoMessage = errors.New("it used an import that needs a message, and there is none yet: do that in a handler")

// operationState holds the options for the next operation, and the answer to the previous one.
type operationState struct {
	options     []abi.Option
	optionBytes int
	answer      abi.Answer
}

func newSluiceImports() importSet {
	set := importSet{
		abi.ImportDocumentRead:  {i32Signature(2, 1), documentRead},
		abi.ImportDocumentWrite: {i32Signature(2, 0), documentWrite},
		abi.ImportContentTypeGet: {i32Signature(2, 1), func(inst *instance, stack []uint64) {
			stack[0] = inst.writeValue(inst.requireTask().ContentType(), stack[0], stack[1])
		}},
		abi.ImportContentTypeSet: {i32Signature(2, 0), contentTypeSet},
		abi.ImportRegisterGet:    {i32Signature(4, 1), registerGet},
		abi.ImportRegisterSet:    {i32Signature(4, 0), registerSet},
		abi.ImportRegisterList:   {i32Signature(2, 1), registerList},
		abi.ImportErrorSet:       {i32Signature(2, 0), func(inst *instance, stack []uint64) { inst.setErrorText(inst.getGuestBuffer(stack[0], stack[1])) }},
		abi.ImportRetryAfter:     {i32Signature(1, 0), setRetryAfter},
		abi.ImportLog:            {i32Signature(3, 0), logText},
		abi.ImportOptionSet:      {i32Signature(4, 0), optionSet},
		abi.ImportAnswerRead:     {i32Signature(3, 1), answerRead},
	}
	for _, op := range abi.Ops {
		set[string(op)] = hostFunction{i32Signature(4, 1), func(inst *instance, stack []uint64) { handleOperation(inst, op, stack) }}
	}
	return set
}

// requireTask returns the current task, and traps if there is none because the module is initialising.
func (inst *instance) requireTask() *processor.Task {
	if inst.task == nil {
		inst.trap(errNoMessage)
	}
	return inst.task
}

// getOutputBuffer returns the first size bytes of the guest's buffer, or an empty slice if size exceeds capacity.
func (inst *instance) getOutputBuffer(size int64, buffer, capacity uint64) []byte {
	if size > int64(uint32(capacity)) {
		size = 0
	}
	return inst.sliceMemory(buffer, uint64(size))
}

// writeValue copies value to the guest's buffer if it fits in capacity, and returns its length either way.
func (inst *instance) writeValue[T string | []byte](value T, buffer, capacity uint64) uint64 {
	copy(inst.getOutputBuffer(int64(len(value)), buffer, capacity), value)
	return uint64(len(value))
}

func documentRead(inst *instance, stack []uint64) {
	body := inst.requireTask().Body
	if body.Stored == nil {
		stack[0] = inst.writeValue(body.Bytes, stack[0], stack[1])
		return
	}
	inst.memory.Unwatch()
	_, err := io.ReadFull(body.NewReader(), inst.getOutputBuffer(body.Size(), stack[0], stack[1]))
	inst.abortOnError(inst.task.Abort(err))
	inst.yield()
	stack[0] = uint64(body.Size())
}

// copyDocument returns a copy of data, which is in guest memory, and aborts the run if it exceeds the document limit.
func (inst *instance) copyDocument(data []byte) []byte {
	inst.abortOnError(inst.requireTask().CheckDocumentSize(len(data)))
	return bytes.Clone(data)
}

func documentWrite(inst *instance, stack []uint64) {
	inst.abortOnError(inst.requireTask().SetDocument(inst.copyDocument(inst.getGuestBuffer(stack[0], stack[1]))))
}

// copyPrefix returns at most limit+1 bytes of text, which is enough to detect that it exceeds limit.
func copyPrefix(text []byte, limit int) string { return string(text[:min(len(text), limit+1)]) }

func contentTypeSet(inst *instance, stack []uint64) {
	inst.abortOnError(inst.requireTask().SetContentType(copyPrefix(inst.getGuestBuffer(stack[0], stack[1]), abi.MaxContentTypeBytes)))
}

func registerGet(inst *instance, stack []uint64) {
	if value, ok := inst.requireTask().Register(copyPrefix(inst.getGuestBuffer(stack[0], stack[1]), abi.MaxNameBytes)); ok {
		stack[0] = inst.writeValue(value, stack[2], stack[3])
	} else {
		stack[0] = api.EncodeI32(abi.Absent)
	}
}

func registerSet(inst *instance, stack []uint64) {
	task, name, value := inst.requireTask(), inst.getGuestBuffer(stack[0], stack[1]), inst.getGuestBuffer(stack[2], stack[3])
	inst.abortOnError(task.CheckRegisterSize(len(name) + len(value)))
	inst.abortOnError(task.SetRegister(string(name), string(value)))
}

func registerList(inst *instance, stack []uint64) {
	var list strings.Builder
	for _, name := range inst.requireTask().RegisterNames() {
		list.WriteString(name)
		list.WriteByte('\n')
	}
	inst.yield()
	stack[0] = inst.writeValue(list.String(), stack[0], stack[1])
}

func setRetryAfter(inst *instance, stack []uint64) {
	inst.retryAfter = time.Duration(max(api.DecodeI32(stack[0]), 0)) * time.Millisecond
}

func logText(inst *instance, stack []uint64) {
	inst.logInChunks(abi.Level(api.DecodeI32(stack[0])), inst.getGuestBuffer(stack[1], stack[2]))
}

// logInChunks logs text in chunks, so that a huge text reaches the log limit before much of it is copied.
func (inst *instance) logInChunks(level abi.Level, text []byte) {
	var head, tail []byte
	for ; len(text) > maxLogBytes; text = text[maxLogBytes:] {
		head, tail = inst.splitRedacted(append(tail, text[:maxLogBytes]...))
		inst.abortOnError(inst.writeLog(level, head))
	}
	inst.abortOnError(inst.writeLog(level, append(tail, text...)))
}

func optionSet(inst *instance, stack []uint64) {
	inst.addOption(inst.getGuestBuffer(stack[0], stack[1]), inst.getGuestBuffer(stack[2], stack[3]))
}

// addOption adds an option for the next operation.
func (inst *instance) addOption(name, value []byte) {
	limit := inst.requireTask().Limits.RegisterBytes
	inst.optionBytes += len(name) + len(value) + entryOverheadBytes
	if inst.optionBytes > limit {
		inst.trap(fmt.Errorf("the options of one operation are past the registers limit of %d bytes: set fewer", limit))
	}
	inst.options = append(inst.options, abi.Option{Name: string(name), Value: string(value)})
}

// handleOperation implements the import for op. It consumes the pending options, and keeps the answer for answer_read.
func handleOperation(inst *instance, op abi.Op, stack []uint64) {
	name := inst.getGuestBuffer(stack[0], stack[1])
	inst.checkOperationName(op, len(name))
	document := inst.copyDocument(inst.getGuestBuffer(stack[2], stack[3]))
	answer, isPolled := inst.takePolledAnswer(op)
	if !isPolled {
		answer = inst.doOperation(abi.Request{Op: op, Name: string(name), Data: document, Options: inst.options})
	}
	inst.operationState = operationState{answer: answer}
	stack[0] = api.EncodeI32(int32(answer.Status))
}

func (inst *instance) checkOperationName(op abi.Op, nameBytes int) {
	if nameBytes > maxOperationNameBytes {
		inst.trap(fmt.Errorf("the name given to %s is %d bytes long: use at most %d", op, nameBytes, maxOperationNameBytes))
	}
}

// doOperation passes request to the task. An error, unlike a failed Answer, aborts the run.
func (inst *instance) doOperation(request abi.Request) abi.Answer {
	task := inst.requireTask()
	inst.memory.Unwatch()
	answer, err := task.Do(request)
	inst.abortOnError(err)
	inst.yield()
	return answer
}

func answerRead(inst *instance, stack []uint64) {
	if part := abi.Part(api.DecodeI32(stack[0])); part == abi.PartData {
		stack[0] = inst.writeValue(inst.answer.Data, stack[1], stack[2])
	} else {
		stack[0] = inst.writeValue(inst.getAnswerText(part), stack[1], stack[2])
	}
}

// getAnswerText returns a part of the last answer other than its data.
func (inst *instance) getAnswerText(part abi.Part) string {
	switch part {
	case abi.PartContentType:
		return inst.answer.ContentType
	case abi.PartEdge:
		return inst.answer.Edge
	case abi.PartError:
		return inst.answer.Error
	case abi.PartID:
		return inst.answer.ID
	case abi.PartHead:
		return inst.answer.Head
	case abi.PartHandle:
		return inst.answer.Handle.String()
	case abi.PartRegisters:
		inst.chargeWork(inst.answer.Returned.Size())
		return abi.FormatRegisters(inst.answer.Returned)
	default:
		inst.trap(fmt.Errorf("an answer has no part %d: ask for 0 to %d", part, abi.PartRegisters))
		return ""
	}
}
