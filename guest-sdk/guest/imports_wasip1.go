package guest

import (
	"unsafe"

	"github.com/sluice/sluice/abi"
)

// A string parameter is passed as a pointer and a length.

//go:wasmimport sluice_v1 document_read
//go:noescape
func documentRead(buf *byte, capacity int32) int32

//go:wasmimport sluice_v1 document_write
//go:noescape
func documentWrite(document string)

//go:wasmimport sluice_v1 content_type_get
//go:noescape
func contentTypeGet(buf *byte, capacity int32) int32

//go:wasmimport sluice_v1 content_type_set
//go:noescape
func contentTypeSet(contentType string)

//go:wasmimport sluice_v1 register_get
//go:noescape
func registerGet(name string, buf *byte, capacity int32) int32

//go:wasmimport sluice_v1 register_set
//go:noescape
func registerSet(name, value string)

//go:wasmimport sluice_v1 register_list
//go:noescape
func registerList(buf *byte, capacity int32) int32

//go:wasmimport sluice_v1 error_set
//go:noescape
func errorSet(text string)

//go:wasmimport sluice_v1 retry_after
//go:noescape
func retryAfter(milliseconds int32)

//go:wasmimport sluice_v1 log
//go:noescape
func logLine(level int32, text string)

//go:wasmimport sluice_v1 option_set
//go:noescape
func optionSet(name, value string)

//go:wasmimport sluice_v1 answer_read
//go:noescape
func answerRead(part int32, buf *byte, capacity int32) int32

// BEGIN GENERATED OPERATIONS: edit abi.Operations, and run go generate ./abi.

//go:wasmimport sluice_v1 call
//go:noescape
func opCall(name, data string) int32

//go:wasmimport sluice_v1 emit
//go:noescape
func opEmit(name, data string) int32

//go:wasmimport sluice_v1 request
//go:noescape
func opRequest(name, data string) int32

//go:wasmimport sluice_v1 reply
//go:noescape
func opReply(name, data string) int32

//go:wasmimport sluice_v1 defer
//go:noescape
func opDefer(name, data string) int32

//go:wasmimport sluice_v1 task_result
//go:noescape
func opTaskResult(name, data string) int32

//go:wasmimport sluice_v1 outcome_set
//go:noescape
func opOutcomeSet(name, data string) int32

//go:wasmimport sluice_v1 record_error
//go:noescape
func opRecordError(name, data string) int32

//go:wasmimport sluice_v1 notify
//go:noescape
func opNotify(name, data string) int32

//go:wasmimport sluice_v1 wait
//go:noescape
func opWait(name, data string) int32

//go:wasmimport sluice_v1 config_get
//go:noescape
func opConfigGet(name, data string) int32

//go:wasmimport sluice_v1 secret_get
//go:noescape
func opSecretGet(name, data string) int32

//go:wasmimport sluice_v1 state_get
//go:noescape
func opStateGet(name, data string) int32

//go:wasmimport sluice_v1 state_set
//go:noescape
func opStateSet(name, data string) int32

//go:wasmimport sluice_v1 state_delete
//go:noescape
func opStateDelete(name, data string) int32

//go:wasmimport sluice_v1 http
//go:noescape
func opHTTP(name, data string) int32

//go:wasmimport sluice_v1 host_call
//go:noescape
func opHostCall(name, data string) int32

//go:wasmimport sluice_v1 await
//go:noescape
func opAwait(name, data string) int32

//go:wasmimport sluice_v1 cancel
//go:noescape
func opCancel(name, data string) int32

//go:wasmimport sluice_v1 checkpoint
//go:noescape
func opCheckpoint(name, data string) int32

// callImport calls the import of op. It returns false if there is none.
func callImport(op abi.Op, name, data string) (status int32, ok bool) {
	switch op {
	case abi.OpCall:
		return opCall(name, data), true
	case abi.OpEmit:
		return opEmit(name, data), true
	case abi.OpRequest:
		return opRequest(name, data), true
	case abi.OpReply:
		return opReply(name, data), true
	case abi.OpDefer:
		return opDefer(name, data), true
	case abi.OpTaskResult:
		return opTaskResult(name, data), true
	case abi.OpOutcomeSet:
		return opOutcomeSet(name, data), true
	case abi.OpRecordError:
		return opRecordError(name, data), true
	case abi.OpNotify:
		return opNotify(name, data), true
	case abi.OpWait:
		return opWait(name, data), true
	case abi.OpConfigGet:
		return opConfigGet(name, data), true
	case abi.OpSecretGet:
		return opSecretGet(name, data), true
	case abi.OpStateGet:
		return opStateGet(name, data), true
	case abi.OpStateSet:
		return opStateSet(name, data), true
	case abi.OpStateDelete:
		return opStateDelete(name, data), true
	case abi.OpHTTP:
		return opHTTP(name, data), true
	case abi.OpHostCall:
		return opHostCall(name, data), true
	case abi.OpAwait:
		return opAwait(name, data), true
	case abi.OpCancel:
		return opCancel(name, data), true
	case abi.OpCheckpoint:
		return opCheckpoint(name, data), true
	}
	return 0, false
}

// END GENERATED OPERATIONS

// asString converts b without copying. b must not change while the string is in use.
func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
