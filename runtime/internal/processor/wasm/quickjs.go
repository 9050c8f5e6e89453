package wasm

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/tetratelabs/wazero/api"
	"golang.org/x/text/encoding/unicode"
)

// jsValue is a NaN-boxed JSValue: a tag in the high half and a payload in the low half, or a double with an offset.
type jsValue uint64

// The tags of a jsValue. A negative one has a reference count.
const (
	tagString    = -7
	tagRope      = -6
	tagObject    = -1
	tagInt       = 0
	tagBool      = 1
	tagNull      = 2
	tagUndefined = 3
	tagException = 6
	// Any tag outside firstTag to tagFloat-1 is part of a double.
	firstTag = -9
	tagFloat = 8

	floatOffset = (0x7ff80000 - firstTag + 1) << 32

	jsUndefined jsValue = tagUndefined << 32
	jsException jsValue = tagException << 32
)

func (v jsValue) tag() int32 {
	if tag := int32(v >> 32); tag >= firstTag && tag < tagFloat {
		return tag
	}
	return tagFloat
}

func (v jsValue) isString() bool { return v.tag() == tagString || v.tag() == tagRope }

// toNumber returns 0 for a value that is not a number.
func (v jsValue) toNumber() float64 {
	switch v.tag() {
	case tagInt:
		return float64(int32(v))
	case tagFloat:
		return math.Float64frombits(uint64(v) + floatOffset)
	default:
		return 0
	}
}

func newJSInt(n int32) jsValue { return jsValue(uint32(n)) }

// cFunction is a function of QuickJS's C API.
type cFunction int

const (
	cCall cFunction = iota
	cDupValue
	cEval
	cEvalFunction
	cExecutePendingJob
	cFree
	cFreeCString
	cFreeValue
	cGetException
	cGetGlobalObject
	cGetModuleNamespace
	cGetPropertyStr
	cGetTypedArrayType
	cGetUint8Array
	cInitialize
	cIsJobPending
	cMalloc
	cNewArrayFrom
	cNewCFunction
	cNewContext
	cNewNumber
	cNewObject
	cNewRuntime
	cNewString
	cNewUint8Array
	cParseJSON
	cPromiseResult
	cPromiseState
	cReadObject
	cRunGC
	cSetGCThreshold
	cSetModuleLoader
	cSetPropertyStr
	cSetRejectionTracker
	cStrdup
	cThrowTypeError
	cToCString
	cWriteObject
	cFunctionCount
)

var cFunctionNames = [cFunctionCount]string{
	cCall: "JS_Call", cDupValue: "JS_DupValue", cEval: "JS_Eval", cEvalFunction: "JS_EvalFunction", cExecutePendingJob: "JS_ExecutePendingJob",
	cFree: "free", cFreeCString: "JS_FreeCString", cFreeValue: "JS_FreeValue", cGetException: "JS_GetException",
	cGetGlobalObject: "JS_GetGlobalObject", cGetModuleNamespace: "JS_GetModuleNamespace", cGetPropertyStr: "JS_GetPropertyStr",
	cGetTypedArrayType: "JS_GetTypedArrayType", cGetUint8Array: "JS_GetUint8Array", cInitialize: "_initialize", cMalloc: "malloc",
	cIsJobPending: "JS_IsJobPending",
	cNewArrayFrom: "JS_NewArrayFrom", cNewCFunction: "JS_NewCFunction2", cNewContext: "JS_NewContext", cNewNumber: "JS_NewNumber",
	cNewObject: "JS_NewObject", cNewRuntime: "JS_NewRuntime", cNewString: "JS_NewStringLen", cNewUint8Array: "JS_NewUint8ArrayCopy",
	cParseJSON: "JS_ParseJSON", cPromiseResult: "JS_PromiseResult", cPromiseState: "JS_PromiseState", cReadObject: "JS_ReadObject",
	cRunGC: "JS_RunGC", cSetGCThreshold: "JS_SetGCThreshold", cSetModuleLoader: "JS_SetModuleLoaderFunc", cSetPropertyStr: "JS_SetPropertyStr",
	cSetRejectionTracker: "JS_SetHostPromiseRejectionTracker", cStrdup: "js_strdup", cThrowTypeError: "JS_ThrowTypeError",
	cToCString: "JS_ToCStringLen2", cWriteObject: "JS_WriteObject",
}

// The scratch area is guest memory for the host's arguments: an output parameter, an argument vector, a name, and a buffer.
const (
	scratchOutput, scratchArgument, scratchName, scratchBuffer = 0, 8, 16, 128
	scratchBytes                                               = 16 << 10
)

// jsHandles are the addresses and values that the host keeps in an engine's memory. They are the same in every copy of it.
type jsHandles struct {
	runtime, context, scratch uint64
	// preludeRuntime is the argument of setRuntime, and the rest are its methods.
	preludeRuntime, load, run, resume jsValue
	// module is the script's compiled module.
	module jsValue
}

// quickJS calls the C API of one instance of the engine. Its methods abort the run as an import does, so the outermost caller
// must use catchAbort.
type quickJS struct {
	inst *instance
	jsHandles
	// functions is filled on demand, since each retains a native stack.
	functions [cFunctionCount]api.Function
	// isActive marks the functions in progress. An api.Function is not reentrant.
	isActive [cFunctionCount]bool
	stacks   [cFunctionCount][6]uint64
	// unhandledRejections has the rejected promises that have no handler, each with one reference.
	unhandledRejections rejectionSet
	// refusedImport is the last specifier that the script was not allowed to import.
	refusedImport string
}

// catchAbort calls function, and returns the error with which it aborted the run.
func (js *quickJS) catchAbort(function func()) (err error) {
	defer func() {
		if value := recover(); value == errUnwind { //nolint:errorlint // It is the panic's own value.
			js.inst.memory.Unwatch()
			clear(js.isActive[:])
			err = js.inst.abortErr
		} else if value != nil {
			panic(value)
		}
	}()
	function()
	return nil
}

// call calls function, and returns its result. The upper half of an i32 result is undefined.
func (js *quickJS) call(function cFunction, args ...uint64) uint64 {
	inst := js.inst
	if js.isActive[function] {
		inst.trap(errors.New("the script called a host function from within another: use none in Error.prepareStackTrace"))
	}
	if js.functions[function] == nil {
		js.functions[function] = inst.module.ExportedFunction(cFunctionNames[function])
	}
	stack := js.stacks[function][:]
	copy(stack, args)
	js.isActive[function] = true
	if err := js.functions[function].CallWithStack(&inst.ctx, stack); err != nil {
		inst.abortOnError(inst.abortErr)
		trapText, _, _ := strings.Cut(err.Error(), traceHeading)
		inst.trap(fmt.Errorf("the script engine trapped: %s", truncateToValidUTF8(trapText, maxTraceBytes)))
	}
	js.isActive[function] = false
	return stack[0]
}

// callForAddress calls a function that returns a pointer.
func (js *quickJS) callForAddress(function cFunction, args ...uint64) uint64 {
	return uint64(uint32(js.call(function, args...)))
}

func (js *quickJS) allocate(size int) uint64 {
	address := js.callForAddress(cMalloc, uint64(size))
	if address == 0 {
		js.inst.trap(newMemoryLimitError(int64(len(js.inst.memory.Bytes())+size), js.inst.pool.memoryLimit))
	}
	return address
}

// release drops a reference to value.
func (js *quickJS) release(value jsValue) {
	if value.tag() < 0 {
		js.call(cFreeValue, js.context, uint64(value))
	}
}

func (js *quickJS) retain(value jsValue) jsValue {
	return jsValue(js.call(cDupValue, js.context, uint64(value)))
}

// writeBuffer copies content and a terminating zero to guest memory. The caller passes the address to freeBuffer.
func (js *quickJS) writeBuffer[T string | []byte](content T) (address uint64) {
	address = js.scratch + scratchBuffer
	if len(content) >= scratchBytes-scratchBuffer {
		address = js.allocate(len(content) + 1)
	}
	buffer := js.inst.sliceMemory(address, uint64(len(content)+1))
	buffer[copy(buffer, content)] = 0
	return address
}

func (js *quickJS) freeBuffer(address uint64) {
	if address != js.scratch+scratchBuffer {
		js.call(cFree, address)
	}
}

// writeName copies a short constant to the scratch area, as a C string.
func (js *quickJS) writeName(name string) (address uint64) {
	buffer := js.inst.sliceMemory(js.scratch+scratchName, scratchBuffer-scratchName)
	buffer[copy(buffer, name)] = 0
	return js.scratch + scratchName
}

// readCString returns at most limit bytes of the C string at address.
func (js *quickJS) readCString(address uint64, limit int) string {
	js.inst.sliceMemory(address, 1)
	text := js.inst.memory.Bytes()[uint32(address):]
	text, _, _ = bytes.Cut(text[:min(len(text), limit)], []byte{0})
	return string(text)
}

func (js *quickJS) readOutput() uint64 {
	return uint64(littleEndian.Uint32(js.inst.sliceMemory(js.scratch+scratchOutput, 4)))
}

// decodeUTF8 replaces the invalid sequences in text as a TextDecoder does.
func decodeUTF8(text []byte) []byte {
	if !utf8.Valid(text) {
		text, _ = unicode.UTF8.NewDecoder().Bytes(text) // It replaces what it cannot decode.
	}
	return text
}

// newFromBuffer calls a constructor that takes a pointer and a length.
func (js *quickJS) newFromBuffer[T string | []byte](constructor cFunction, content T) jsValue {
	address := js.writeBuffer(content)
	value := js.call(constructor, js.context, address, uint64(len(content)))
	js.freeBuffer(address)
	return jsValue(value)
}

func (js *quickJS) newString(text string) jsValue {
	if !utf8.ValidString(text) {
		return js.newFromBuffer(cNewString, decodeUTF8([]byte(text)))
	}
	return js.newFromBuffer(cNewString, text)
}

// newArray returns an array of items, each converted by newItem.
func (js *quickJS) newArray[T any](items []T, newItem func(T) jsValue) jsValue {
	values := make([]byte, 0, 8*len(items))
	for _, item := range items {
		value := newItem(item)
		if value == jsException {
			return value
		}
		values = littleEndian.AppendUint64(values, uint64(value))
	}
	address := js.writeBuffer(values)
	array := js.call(cNewArrayFrom, js.context, uint64(len(items)), address)
	js.freeBuffer(address)
	return jsValue(array)
}

// newValue converts the result of a hostfunc.Func.
func (js *quickJS) newValue(value any) jsValue {
	switch value := value.(type) {
	case nil:
		return jsUndefined
	case bool:
		if value {
			return tagBool<<32 | 1
		}
		return tagBool << 32
	case int:
		return js.newValue(float64(value))
	case float64:
		return jsValue(js.call(cNewNumber, js.context, math.Float64bits(value)))
	case string:
		return js.newString(value)
	case []byte:
		return js.newFromBuffer(cNewUint8Array, value)
	case []string:
		return js.newArray(value, js.newString)
	case []any:
		return js.newArray(value, js.newValue)
	default:
		return js.throwTypeError(fmt.Sprintf("a host function returned a value of the unsupported type %T", value))
	}
}

func (js *quickJS) throwTypeError(message string) jsValue {
	// The format's variadic arguments are passed in memory.
	text := js.writeBuffer(truncateToValidUTF8(message, maxTraceBytes))
	littleEndian.PutUint32(js.inst.sliceMemory(js.scratch+scratchArgument, 4), uint32(text))
	return jsValue(js.call(cThrowTypeError, js.context, js.writeName("%s"), js.scratch+scratchArgument))
}

// copyText returns the UTF-8 encoding of value, converted to a string, or nil if that throws. checkSize may abort the run
// before the copy is made.
func (js *quickJS) copyText(value jsValue, checkSize func(size int)) []byte {
	address := js.callForAddress(cToCString, js.context, js.scratch+scratchOutput, uint64(value), 0)
	if address == 0 {
		js.release(jsValue(js.call(cGetException, js.context)))
		return nil
	}
	view := js.inst.sliceMemory(address, js.readOutput())
	checkSize(len(view))
	text := append([]byte{}, view...)
	js.call(cFreeCString, js.context, address)
	if utf8.Valid(text) {
		return text
	}
	// QuickJS encodes an unpaired surrogate in three bytes, which is also the length of U+FFFD.
	for i := 0; i+2 < len(text); i++ {
		if text[i] == 0xED && text[i+1] >= 0xA0 {
			utf8.EncodeRune(text[i:], utf8.RuneError)
		}
	}
	return text
}

// viewBytes returns the content of a Uint8Array, in guest memory. It returns false for any other value.
func (js *quickJS) viewBytes(value jsValue) ([]byte, bool) {
	const typeUint8Array = 2
	if value.tag() != tagObject || int32(js.call(cGetTypedArrayType, uint64(value))) != typeUint8Array {
		return nil, false
	}
	address := js.callForAddress(cGetUint8Array, js.context, js.scratch+scratchOutput, uint64(value))
	if address == 0 { // The array is detached.
		js.release(jsValue(js.call(cGetException, js.context)))
		return []byte{}, true
	}
	return js.inst.sliceMemory(address, js.readOutput()), true
}

func (js *quickJS) getProperty(object jsValue, name string) jsValue {
	return jsValue(js.call(cGetPropertyStr, js.context, uint64(object), js.writeName(name)))
}

// setProperty takes the caller's reference to value.
func (js *quickJS) setProperty(object jsValue, name string, value jsValue) {
	js.call(cSetPropertyStr, js.context, uint64(object), js.writeName(name), uint64(value))
}

// callFunction calls a JavaScript function with one argument.
func (js *quickJS) callFunction(function, argument jsValue) jsValue {
	littleEndian.PutUint64(js.inst.sliceMemory(js.scratch+scratchArgument, 8), uint64(argument))
	return jsValue(js.call(cCall, js.context, uint64(function), uint64(jsUndefined), 1, js.scratch+scratchArgument))
}

// The flags of JS_Eval.
const (
	evalModule      = 1
	evalStrict      = 1 << 3
	evalCompileOnly = 1 << 5
)

func (js *quickJS) evaluate(code, fileName string, flags uint64) jsValue {
	// The parser keeps both pointers while it runs callbacks, which use the scratch area.
	address := js.allocate(len(code) + len(fileName) + 2)
	buffer := js.inst.sliceMemory(address, uint64(len(code)+len(fileName)+2))
	copy(buffer[copy(buffer, code):], "\x00"+fileName+"\x00")
	value := js.call(cEval, js.context, address, uint64(len(code)), address+uint64(len(code))+1, flags)
	// Zero pages are left out of the snapshot.
	clear(buffer)
	js.call(cFree, address)
	return jsValue(value)
}

// runJobs runs promise jobs until none is left. It returns false if one throws.
func (js *quickJS) runJobs() bool {
	for {
		if status := int32(js.call(cExecutePendingJob, js.runtime, js.scratch+scratchOutput)); status <= 0 {
			return status == 0
		}
	}
}
