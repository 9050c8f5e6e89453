package wasm

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/model"
)

// commandState is the per-message state of a WASI command.
type commandState struct {
	stdin        *io.SectionReader
	stdoutBuffer []byte
	// environment is cached on first use, so that it matches the sizes reported to the guest.
	environment []string
}

// exitStatus is the error that aborts the run when a command or a plug-in calls proc_exit.
type exitStatus uint32

func (e exitStatus) Error() string { return fmt.Sprintf("the module exited with status %d", uint32(e)) }

func (inst *instance) runCommand() (abi.Verdict, error) {
	inst.stdin = inst.task.Body.NewReader()
	status, err := inst.callEntry()
	if err != nil {
		return 0, err
	}
	if status != 0 {
		return inst.failWithStatus(status), nil
	}
	return abi.Succeeded, inst.setOutput(inst.stdoutBuffer)
}

// callEntry runs the entry export until it returns or exits.
func (inst *instance) callEntry() (exitStatus, error) {
	result, err := inst.call(inst.entry)
	if status, exited := errors.AsType[exitStatus](err); exited {
		return status, inst.task.Err()
	}
	if err != nil {
		return 0, err
	}
	return exitStatus(result), inst.task.Abort(inst.flushOutput())
}

// failWithStatus returns the verdict for a failed run. Unless the module set an error, it uses status and standard error.
func (inst *instance) failWithStatus(status exitStatus) abi.Verdict {
	if inst.errorText == "" {
		inst.errorText = strings.TrimSpace(status.Error() + "\n" + truncateToValidUTF8(inst.stderrExcerpt, maxErrorTextBytes))
	}
	if inst.retryAfter > 0 {
		return abi.Retry
	}
	return abi.Failed
}

// setOutput makes output the task's document, unless output is empty and the module wrote a document through the ABI.
func (inst *instance) setOutput(output []byte) error {
	if len(output) == 0 && inst.task.IsWritten {
		return nil
	}
	return inst.task.SetDocument(output)
}

func (inst *instance) isCommand() bool { return inst.stdin != nil }

func (inst *instance) appendStdout(text []byte) {
	inst.abortOnError(inst.task.CheckDocumentSize(len(inst.stdoutBuffer) + len(text)))
	inst.stdoutBuffer = append(inst.stdoutBuffer, text...)
}

func fdRead(inst *instance, stack []uint64) errno {
	if inst.isCompletionDescriptor(stack[0]) {
		return inst.readCompletionSignal(stack)
	}
	if uint32(stack[0]) != 0 || !inst.isCommand() {
		return errnoBadFile
	}
	if inst.task.Body.Stored != nil {
		inst.memory.Unwatch()
	}
	return inst.transferIovecs(stack, func(buffer []byte) int {
		n, err := inst.stdin.Read(buffer)
		if !errors.Is(err, io.EOF) {
			inst.abortOnError(inst.task.Abort(err))
		}
		return n
	})
}

// getArguments returns the channel's name as a command's argv[0], which C programs require.
func (inst *instance) getArguments() []string {
	if !inst.isCommand() {
		return nil
	}
	channel, _ := inst.task.Register(abi.SysChannel)
	return []string{channel}
}

// getEnvironment returns a command's registers as variables. It traps if one contains a NUL, which would truncate the variable.
func (inst *instance) getEnvironment() []string {
	if inst.pool.resolvedSnapshot == model.SnapshotNever && inst.pool.code.kind == KindSluice {
		return []string{abi.EnvNoSnapshot + "=1"}
	}
	if inst.isCommand() && inst.environment == nil {
		for _, name := range inst.task.RegisterNames() {
			value, _ := inst.task.Register(name)
			if !strings.Contains(value, "\x00") {
				inst.environment = append(inst.environment, name+"="+value)
			} else if inst.task.Snapshot != model.SnapshotFormat1 { // A format 1 journal was recorded without the variable.
				inst.trap(fmt.Errorf("the register %q contains a NUL, which an environment variable cannot: encode its value, as Base64 for example", name))
			}
		}
	}
	return inst.environment
}

// newListSizeGetter returns args_sizes_get or environ_sizes_get, for the entries that list returns.
func newListSizeGetter(list func(*instance) []string) hostFunction {
	return newWASIFunction("ii", func(inst *instance, stack []uint64) errno {
		entries := list(inst)
		size := len(entries)
		for _, entry := range entries {
			size += len(entry)
		}
		inst.chargeWork(size)
		littleEndian.PutUint32(inst.sliceMemory(stack[0], 4), uint32(len(entries)))
		littleEndian.PutUint32(inst.sliceMemory(stack[1], 4), uint32(size))
		return errnoSuccess
	})
}

// newListGetter returns args_get or environ_get, for the entries that list returns.
func newListGetter(list func(*instance) []string) hostFunction {
	return newWASIFunction("ii", func(inst *instance, stack []uint64) errno {
		pointer, textPointer := stack[0], stack[1]
		for _, entry := range list(inst) {
			littleEndian.PutUint32(inst.sliceMemory(pointer, 4), uint32(textPointer))
			buffer := inst.sliceMemory(textPointer, uint64(len(entry))+1)
			buffer[copy(buffer, entry)] = 0
			pointer, textPointer = pointer+4, textPointer+uint64(len(buffer))
		}
		return errnoSuccess
	})
}

// From WASI preview 1.
const (
	fdstatBytes, filestatBytes = 24, 64
	// streamRights are to read, write, stat and poll.
	streamRights = 1<<1 | 1<<6 | 1<<21 | 1<<27
)

// isStream reports whether descriptor is abi.CompletionDescriptor or one of a command's standard streams. Their file type is
// "unknown", like a pipe's, so that language runtimes buffer them and do not seek.
func (inst *instance) isStream(descriptor uint64) bool {
	return (inst.isCommand() && uint32(descriptor) <= 2) || inst.isCompletionDescriptor(descriptor)
}

// newStreamFunction returns an import that calls handler for a stream, and returns EBADF for any other descriptor.
func newStreamFunction(params string, handler func(*instance, []uint64)) hostFunction {
	return newWASIFunction(params, func(inst *instance, stack []uint64) errno {
		if !inst.isStream(stack[0]) {
			return errnoBadFile
		}
		handler(inst, stack)
		return errnoSuccess
	})
}

func fdFdstatGet(inst *instance, stack []uint64) {
	stat := inst.sliceMemory(stack[1], fdstatBytes)
	clear(stat)
	if inst.isCompletionDescriptor(stack[0]) {
		littleEndian.PutUint16(stat[2:], flagNonblocking)
	}
	littleEndian.PutUint64(stat[8:], streamRights)
}
