package wasm

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/processor/wasm/rewrite"
	"github.com/sluice/sluice/runtime/model"
)

const wasiModule = "wasi_snapshot_preview1"

type errno uint16

const (
	errnoSuccess     errno = 0
	errnoAgain       errno = 6
	errnoBadFile     errno = 8
	errnoInvalid     errno = 28
	errnoNoSys       errno = 52
	errnoIllegalSeek errno = 70
)

const (
	iovecBytes = 8
	maxIovecs  = 1024
	// randomChunkBytes is the number of random bytes generated between interrupt checks.
	randomChunkBytes = 64 << 10
)

var littleEndian = binary.LittleEndian

// unsupportedWASICalls maps the remaining functions of WASI preview 1 to their parameters, in the notation of newWASIFunction.
// Language runtimes import them whether or not a program uses them.
var unsupportedWASICalls = map[string]string{
	"fd_advise": "iIIi", "fd_allocate": "iII", "fd_datasync": "i",
	"fd_fdstat_set_flags": "ii", "fd_fdstat_set_rights": "iII", "fd_filestat_set_size": "iI",
	"fd_filestat_set_times": "iIIi", "fd_prestat_dir_name": "iii", "fd_prestat_get": "ii",
	"fd_readdir": "iiiIi", "fd_renumber": "ii",
	"fd_sync":               "i",
	"path_create_directory": "iii", "path_filestat_get": "iiiii", "path_filestat_set_times": "iiiiIIi",
	"path_link": "iiiiiii", "path_open": "iiiiiIIii", "path_readlink": "iiiiii", "path_remove_directory": "iii",
	"path_rename": "iiiiii", "path_symlink": "iiiii", "path_unlink_file": "iii",
	"proc_raise": "i", "sock_accept": "iii", "sock_recv": "iiiiii", "sock_send": "iiiii", "sock_shutdown": "ii",
}

func newWASIImports() importSet {
	succeed := func(*instance, []uint64) errno { return errnoSuccess }
	set := importSet{
		"args_get":          newListGetter((*instance).getArguments),
		"args_sizes_get":    newListSizeGetter((*instance).getArguments),
		"environ_get":       newListGetter((*instance).getEnvironment),
		"environ_sizes_get": newListSizeGetter((*instance).getEnvironment),
		"clock_res_get":     newWASIFunction("ii", clockResGet),
		"clock_time_get":    newWASIFunction("iIi", clockTimeGet),
		"poll_oneoff":       newWASIFunction("iiii", pollOneoff),
		"sched_yield":       newWASIFunction("", succeed),
		"random_get":        newWASIFunction("ii", randomGet),
		"fd_write":          newWASIFunction("iiii", fdWrite),
		"fd_read":           newWASIFunction("iiii", fdRead),
		"fd_close":          newStreamFunction("i", func(*instance, []uint64) {}),
		"fd_fdstat_get":     newStreamFunction("ii", fdFdstatGet),
		"fd_filestat_get":   newStreamFunction("ii", func(inst *instance, stack []uint64) { clear(inst.sliceMemory(stack[1], filestatBytes)) }),
		"fd_pread":          newWASIFunction("iiiIi", rejectSeek),
		"fd_pwrite":         newWASIFunction("iiiIi", rejectSeek),
		"fd_seek":           newWASIFunction("iIii", rejectSeek),
		"fd_tell":           newWASIFunction("ii", rejectSeek),
		"proc_exit":         {i32Signature(1, 0), procExit},
	}
	for name, params := range unsupportedWASICalls {
		// Language runtimes enumerate preopened directories until they get EBADF.
		result := errnoNoSys
		if strings.HasPrefix(name, "fd_") {
			result = errnoBadFile
		}
		set[name] = newWASIFunction(params, func(*instance, []uint64) errno { return result })
	}
	return set
}

// newWASIFunction returns an import whose result is an errno. In params, i is an i32 and I is an i64.
func newWASIFunction(params string, handler func(*instance, []uint64) errno) hostFunction {
	signature := i32Signature(len(params), 1)
	for i, letter := range params {
		if letter == 'I' {
			signature.Params[i] = rewrite.I64
		}
	}
	return hostFunction{signature, func(inst *instance, stack []uint64) { stack[0] = uint64(handler(inst, stack)) }}
}

// rejectSeek returns ESPIPE for the standard streams, as a pipe does, which makes Zig fall back to fd_read and fd_write. A
// format 1 journal was recorded with EBADF.
func rejectSeek(inst *instance, stack []uint64) errno {
	if uint32(stack[0]) > 2 || inst.pool.snapshot == model.SnapshotFormat1 {
		return errnoBadFile
	}
	return errnoIllegalSeek
}

func randomGet(inst *instance, stack []uint64) errno {
	for chunk := range slices.Chunk(inst.getGuestBuffer(stack[0], stack[1]), randomChunkBytes) {
		inst.host.ReadRandom(chunk, processor.RandomForCrypto)
		inst.chargeWork(len(chunk))
	}
	return errnoSuccess
}

func fdWrite(inst *instance, stack []uint64) errno {
	target := stream(uint32(stack[0])) - 1
	if target != stdout && target != stderr {
		return errnoBadFile
	}
	return inst.transferIovecs(stack, func(text []byte) int {
		if target == stdout && inst.isCommand() {
			inst.appendStdout(text)
		} else {
			inst.abortOnError(inst.writeStream(target, text))
		}
		return len(text)
	})
}

// transferIovecs calls transfer for each buffer of an fd_read or fd_write, and stores the total byte count for the guest.
func (inst *instance) transferIovecs(stack []uint64, transfer func([]byte) int) errno {
	count := uint64(uint32(stack[2]))
	if count > maxIovecs {
		return errnoInvalid
	}
	var totalBytes uint32
	for iovec := range slices.Chunk(inst.sliceMemory(stack[1], count*iovecBytes), iovecBytes) {
		totalBytes += uint32(transfer(inst.sliceMemory(uint64(littleEndian.Uint32(iovec)), uint64(littleEndian.Uint32(iovec[4:])))))
	}
	littleEndian.PutUint32(inst.sliceMemory(stack[3], 4), totalBytes)
	return errnoSuccess
}

func procExit(inst *instance, stack []uint64) {
	if inst.task != nil && inst.pool.code.kind != KindSluice {
		inst.abortOnError(exitStatus(stack[0]))
	}
	inst.trap(fmt.Errorf("the module exited with code %d (proc_exit) instead of returning", uint32(stack[0])))
}
