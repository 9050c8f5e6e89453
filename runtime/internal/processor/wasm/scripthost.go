package wasm

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/processor/script/hostfunc"
	"github.com/sluice/sluice/runtime/internal/processor/wasm/rewrite"
)

// The functions that are added to the engine's table, in this order.
const (
	callbackNative = iota
	callbackResolveImport
	callbackTrackRejection
)

// scriptCallbackNames are imported from rewrite.ImportModule, which an upload may not use.
var scriptCallbackNames = [...]string{callbackNative: "call_native", callbackResolveImport: "resolve_import", callbackTrackRejection: "track_rejection"}

var scriptCallbacks = importSet{
	// A JSCFunctionMagic: (context, this, argc, argv, magic) -> value.
	scriptCallbackNames[callbackNative]: {
		rewrite.Signature{Params: []rewrite.ValueType{rewrite.I32, rewrite.I64, rewrite.I32, rewrite.I32, rewrite.I32}, Results: []rewrite.ValueType{rewrite.I64}},
		func(inst *instance, stack []uint64) {
			stack[0] = uint64(inst.js.callNative(uint32(stack[4]), inst.sliceMemory(stack[3], 8*uint64(uint32(stack[2])))))
		},
	},
	// A JSModuleNormalizeFunc: (context, importer, specifier, opaque) -> name.
	scriptCallbackNames[callbackResolveImport]: {i32Signature(4, 1), func(inst *instance, stack []uint64) { stack[0] = inst.js.resolveImport(stack[2]) }},
	// A JSHostPromiseRejectionTracker: (context, promise, reason, isHandled, opaque).
	scriptCallbackNames[callbackTrackRejection]: {
		rewrite.Signature{Params: []rewrite.ValueType{rewrite.I32, rewrite.I64, rewrite.I64, rewrite.I32, rewrite.I32}},
		func(inst *instance, stack []uint64) { inst.js.trackRejection(jsValue(stack[1]), uint32(stack[3]) != 0) },
	},
}

// sdkModuleName is the only module that a script can import.
const sdkModuleName = "sluice"

func (js *quickJS) resolveImport(specifierAddress uint64) (nameAddress uint64) {
	specifier := js.readCString(specifierAddress, maxTraceBytes)
	if specifier == sdkModuleName {
		return js.callForAddress(cStrdup, js.context, specifierAddress)
	}
	js.refusedImport = specifier
	js.throwTypeError(fmt.Sprintf("the script imports %.80q, but the server resolves only %q: bundle it first, as sluice deploy does", specifier, sdkModuleName))
	return 0
}

// nativeCall is a call of a method of the Host in guest-sdk/js/src/engine.d.ts.
type nativeCall struct {
	*quickJS
	// argv is in guest memory, which never moves.
	argv []byte
}

// nativeFunction is a method of the Host.
type nativeFunction struct {
	name         string
	needsMessage bool
	handler      func(nativeCall) jsValue
}

// listNativeFunctions returns the methods of the Host. A method's index is its magic number.
var listNativeFunctions = sync.OnceValue(func() []nativeFunction {
	functions := []nativeFunction{
		{"setRuntime", false, func(c nativeCall) jsValue {
			c.preludeRuntime = c.retain(c.getArgument(0))
			return jsUndefined
		}},
		{"readText", true, func(c nativeCall) jsValue { return c.newFromBuffer(cNewString, decodeUTF8(c.loadDocument())) }},
		{"readBytes", true, func(c nativeCall) jsValue { return c.newFromBuffer(cNewUint8Array, c.loadDocument()) }},
		{"readJSON", true, nativeCall.readJSON},
		{"writeJSON", true, nativeCall.writeJSON},
		{"writeDocument", true, func(c nativeCall) jsValue { return c.finish(c.inst.task.SetDocument(c.copyDocument(0))) }},
		{"getContentType", true, func(c nativeCall) jsValue { return c.newString(c.inst.task.ContentType()) }},
		{"setContentType", true, func(c nativeCall) jsValue { return c.finish(c.inst.task.SetContentType(c.getString(0))) }},
		{"getRegister", true, func(c nativeCall) jsValue {
			if value, ok := c.inst.task.Register(c.getString(0)); ok {
				return c.newString(value)
			}
			return jsUndefined
		}},
		{"setRegister", true, func(c nativeCall) jsValue { return c.finish(c.inst.task.SetRegister(c.getString(0), c.getString(1))) }},
		{"listRegisters", true, func(c nativeCall) jsValue { return c.newValue(c.inst.task.RegisterNames()) }},
		{"setError", false, func(c nativeCall) jsValue {
			c.inst.setScriptError(c.getString(0), c.getString(1))
			return jsUndefined
		}},
		{"setRetryAfter", false, func(c nativeCall) jsValue {
			if milliseconds := c.getArgument(0).toNumber(); milliseconds > 0 {
				c.inst.retryAfter = time.Duration(min(milliseconds, math.MaxInt32) * float64(time.Millisecond))
			}
			return jsUndefined
		}},
		{"mapStack", false, func(c nativeCall) jsValue {
			stack, _ := c.inst.pool.script.sourceMap.MapStack(c.getString(0))
			return c.newString(stack)
		}},
		{"takeUnhandledRejections", false, func(c nativeCall) jsValue {
			return c.newArray(c.takeUnhandledRejections(), func(promise jsValue) jsValue {
				reason := c.call(cPromiseResult, c.context, uint64(promise))
				c.release(promise)
				return jsValue(reason)
			})
		}},
		{"log", false, func(c nativeCall) jsValue {
			c.inst.logInChunks(abi.Level(c.getArgument(0).toNumber()), c.copyData(1, c.checkArgumentSize))
			return jsUndefined
		}},
		{"fillRandom", false, func(c nativeCall) jsValue {
			target, _ := c.viewBytes(c.getArgument(0))
			for chunk := range slices.Chunk(target, randomChunkBytes) {
				c.inst.host.ReadRandom(chunk, processor.RandomForCrypto)
				c.inst.chargeWork(len(chunk))
			}
			return jsUndefined
		}},
		{"operate", true, nativeCall.operate},
		{"readAnswerText", true, nativeCall.readAnswerText},
		{"readAnswerBytes", true, func(c nativeCall) jsValue { return c.newFromBuffer(cNewUint8Array, c.inst.answer.Data) }},
		{"readAnswerHandle", true, func(c nativeCall) jsValue { return newJSInt(int32(c.inst.answer.Handle)) }},
		{"readAnswerRegisters", true, func(c nativeCall) jsValue {
			var pairs []string
			for _, name := range slices.Sorted(maps.Keys(c.inst.answer.Returned)) {
				pairs = append(pairs, name, c.inst.answer.Returned[name])
			}
			return c.newValue(pairs)
		}},
	}
	for name, function := range hostfunc.All() {
		functions = append(functions, nativeFunction{name, false, func(c nativeCall) jsValue { return c.callHostFunc(function) }})
	}
	slices.SortFunc(functions, func(a, b nativeFunction) int { return strings.Compare(a.name, b.name) })
	return functions
})

func (js *quickJS) callNative(index uint32, argv []byte) jsValue {
	function := &listNativeFunctions()[index]
	if function.needsMessage && js.inst.task == nil {
		return js.throwTypeError("there is no message at the script's top level: do this in a handler")
	}
	return function.handler(nativeCall{js, argv})
}

func (c nativeCall) countArguments() int { return len(c.argv) / 8 }

func (c nativeCall) getArgument(index int) jsValue {
	if index >= c.countArguments() {
		return jsUndefined
	}
	return jsValue(littleEndian.Uint64(c.argv[8*index:]))
}

// finish aborts the run if err is not nil, and otherwise returns undefined.
func (c nativeCall) finish(err error) jsValue {
	c.inst.abortOnError(err)
	return jsUndefined
}

// minArgumentLimit is the size up to which the host copies an argument, unless the document limit is higher.
const minArgumentLimit = 16 << 20

// checkArgumentSize also charges for the host's work on the argument, which fuel does not cover.
func (c nativeCall) checkArgumentSize(size int) {
	c.inst.chargeWork(size)
	limit := minArgumentLimit
	if c.inst.task != nil {
		limit = max(limit, c.inst.task.Limits.DocumentBytes)
	}
	if size > limit {
		c.inst.trap(fmt.Errorf("the script passed %d bytes to a host function, past the limit of %d: pass less at a time", size, limit))
	}
}

// copyData returns a copy of the argument at index, which is a string, a Uint8Array, null or undefined. No other value is
// converted, since that could run the script's code.
func (c nativeCall) copyData(index int, checkSize func(size int)) []byte {
	value := c.getArgument(index)
	if value.isString() {
		return c.copyText(value, checkSize)
	}
	view, isBytes := c.viewBytes(value)
	if !isBytes && value.tag() != tagUndefined && value.tag() != tagNull {
		c.inst.trap(errors.New("the script passed a value that is neither a string nor a Uint8Array to a host function: convert it first"))
	}
	checkSize(len(view))
	return bytes.Clone(view)
}

func (c nativeCall) getString(index int) string {
	return string(c.copyData(index, c.checkArgumentSize))
}

func (c nativeCall) copyDocument(index int) []byte {
	return c.copyData(index, func(size int) {
		c.inst.chargeWork(size)
		c.inst.abortOnError(c.inst.task.CheckDocumentSize(size))
	})
}

// loadDocument returns the document, which the caller must not modify.
func (c nativeCall) loadDocument() []byte {
	inst, body := c.inst, c.inst.task.Body
	if body.Stored == nil {
		return body.Bytes
	}
	if body.Size() > inst.pool.memoryLimit {
		inst.trap(newMemoryLimitError(body.Size(), inst.pool.memoryLimit))
	}
	// The host's copy is charged as if the linear memory had already grown for it.
	inst.abortOnError(inst.memory.reserveBudget(int64(len(inst.memory.Bytes())) + body.Size()))
	inst.memory.Unwatch()
	content := make([]byte, body.Size())
	_, err := io.ReadFull(body.NewReader(), content)
	inst.abortOnError(inst.task.Abort(err))
	return content
}

func (c nativeCall) readJSON() jsValue {
	document := decodeUTF8(c.loadDocument())
	address := c.writeBuffer(document)
	value := c.call(cParseJSON, c.context, address, uint64(len(document)), c.writeName("<document>"))
	c.freeBuffer(address)
	return jsValue(value)
}

func (c nativeCall) operate() jsValue {
	inst := c.inst
	request := abi.Request{Op: abi.Op(c.getString(0)), Name: c.getString(1), Data: c.copyDocument(2)}
	if !slices.Contains(abi.Ops, request.Op) {
		return c.throwTypeError(fmt.Sprintf("this node has no operation %.64q: upgrade it", request.Op))
	}
	inst.checkOperationName(request.Op, len(request.Name))
	for i := 3; i+1 < c.countArguments(); i += 2 {
		inst.addOption(c.copyData(i, c.checkArgumentSize), c.copyData(i+1, c.checkArgumentSize))
	}
	request.Options = inst.options
	inst.operationState = operationState{answer: inst.doOperation(request)}
	return newJSInt(int32(inst.answer.Status))
}

func (c nativeCall) readAnswerText() jsValue {
	part := abi.Part(c.getArgument(0).toNumber())
	if part == abi.PartData {
		return c.newFromBuffer(cNewString, decodeUTF8(c.inst.answer.Data))
	}
	return c.newString(c.inst.getAnswerText(part))
}

// callHostFunc converts the arguments for function, and its result.
func (c nativeCall) callHostFunc(function hostfunc.Func) jsValue {
	args := make(hostfunc.Args, c.countArguments())
	totalBytes := 0
	checkTotalSize := func(size int) {
		totalBytes += size
		c.checkArgumentSize(totalBytes)
	}
	for i := range args {
		switch value := c.getArgument(i); value.tag() {
		case tagUndefined, tagNull:
		case tagBool:
			args[i] = uint32(value) != 0
		case tagInt, tagFloat:
			args[i] = value.toNumber()
		case tagString, tagRope:
			args[i] = string(c.copyText(value, checkTotalSize))
		default:
			view, isBytes := c.viewBytes(value)
			if !isBytes {
				return c.throwTypeError(fmt.Sprintf("argument %d is not a boolean, a number, a string or a Uint8Array", i+1))
			}
			checkTotalSize(len(view))
			args[i] = view
		}
	}
	result, err := function(args)
	if err != nil {
		return c.throwTypeError(err.Error())
	}
	return c.newValue(result)
}
