package wasm

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/processor/wasm/rewrite"
	"github.com/sluice/sluice/runtime/model"
)

// Each import allocates its result before it frees its arguments, because some PDKs free the arguments again.

const (
	extismUserModule = "extism:host/user"
	// maxVarBytes is Extism's own default.
	maxVarBytes = 1 << 20
	// maxHTTPRequestBytes bounds the JSON that holds a request's method, URL and headers.
	maxHTTPRequestBytes = 128 << 10
)

// transientError aborts a run for a reason that may not recur, so the message is retried.
type transientError struct{ error }

// doOrAbort performs request and aborts the run if it fails. It is for imports that cannot return an error to the plug-in.
func (inst *instance) doOrAbort(request abi.Request) abi.Answer {
	answer := inst.doOperation(request)
	if answer.Status == abi.StatusRetry {
		inst.abortOnError(transientError{errors.New(answer.Error)})
	}
	if answer.Status != abi.StatusOK {
		inst.trap(errors.New(answer.Error))
	}
	return answer
}

func extismConfigGet(inst *instance, stack []uint64) {
	key := stack[0]
	stack[0] = inst.heap.write(inst.lookupConfig(copyPrefix(inst.heap.read(key), maxOperationNameBytes)))
	inst.heap.free(key)
}

// registerKeyPrefix starts a config key that reads a register. Plug-ins trust their config, so a sender can supply no other key.
const registerKeyPrefix = "register."

// lookupConfig returns the value for the config key name: a config value, a secret, or else a register.
func (inst *instance) lookupConfig(name string) []byte {
	for _, op := range [...]abi.Op{abi.OpConfigGet, abi.OpSecretGet} {
		if answer := inst.doOperation(abi.Request{Op: op, Name: name}); answer.Status == abi.StatusOK {
			return answer.Data
		}
	}
	register, hasPrefix := strings.CutPrefix(name, registerKeyPrefix)
	// A format 1 journal was recorded with every register readable by its own name.
	if !hasPrefix && !strings.HasPrefix(name, "sys.") && inst.task.Snapshot != model.SnapshotFormat1 {
		return nil
	}
	value, _ := inst.task.Register(register)
	return []byte(value)
}

func extismVarGet(inst *instance, stack []uint64) {
	inst.requireTask()
	key := stack[0]
	stack[0] = inst.heap.write(inst.vars[string(inst.heap.read(key))])
	inst.heap.free(key)
}

func extismVarSet(inst *instance, stack []uint64) {
	inst.requireTask()
	name, value := inst.heap.read(stack[0]), inst.heap.read(stack[1])
	if old, ok := inst.vars[string(name)]; ok {
		inst.varBytes -= len(name) + len(old) + entryOverheadBytes
		delete(inst.vars, string(name))
	}
	if stack[1] != 0 {
		inst.varBytes += len(name) + len(value) + entryOverheadBytes
		if inst.varBytes > maxVarBytes {
			inst.trap(fmt.Errorf("the plug-in's vars are past their limit of %d bytes: keep less in them", maxVarBytes))
		}
		if inst.vars == nil {
			inst.vars = map[string][]byte{}
		}
		inst.vars[string(name)] = bytes.Clone(value)
	}
	inst.heap.free(stack[0])
	inst.heap.free(stack[1])
}

func extismHTTPRequest(inst *instance, stack []uint64) {
	head, body := stack[0], stack[1]
	var decoded struct {
		URL, Method string
		Headers     map[string]string
	}
	text := inst.heap.read(head)
	if len(text) > maxHTTPRequestBytes {
		inst.trap(fmt.Errorf("the URL and headers of an HTTP request take %d bytes: use at most %d", len(text), maxHTTPRequestBytes))
	}
	if err := json.Unmarshal(text, &decoded); err != nil {
		inst.trap(fmt.Errorf("the plug-in's HTTP request is not a JSON object with url, method and headers: %w", err))
	}
	header := abi.Header{}
	for name, value := range decoded.Headers {
		header[name] = []string{value}
	}
	options := []abi.Option{{Name: abi.OptionMethod, Value: strings.ToUpper(cmp.Or(decoded.Method, "GET"))}}
	for _, line := range header.Lines() {
		options = append(options, abi.Option{Name: abi.OptionHeader, Value: line})
	}
	answer := inst.doOrAbort(abi.Request{Op: abi.OpHTTP, Name: decoded.URL, Data: inst.copyDocument(inst.heap.read(body)), Options: options})
	inst.httpHead, stack[0] = answer.Head, inst.heap.write(answer.Data)
	inst.heap.free(head)
	inst.heap.free(body)
}

func extismHTTPStatus(inst *instance, stack []uint64) {
	inst.chargeWork(len(inst.httpHead))
	status, _ := abi.ParseHead(inst.httpHead)
	stack[0] = uint64(status)
}

func extismHTTPHeaders(inst *instance) uint64 {
	_, header := abi.ParseHead(inst.httpHead)
	joined := make(map[string]string, len(header))
	for name, values := range header {
		joined[name] = strings.Join(values, ",")
	}
	text, err := json.Marshal(joined)
	inst.abortOnError(err)
	return inst.heap.write(text)
}

// newUserFunction returns the import for an embedder's host function, which takes a block and returns a block. A plug-in may
// declare it without the parameter or the result.
func newUserFunction(imported rewrite.Import) hostFunction {
	paramCount, resultCount := min(len(imported.Signature.Params), 1), min(len(imported.Signature.Results), 1)
	return hostFunction{i64Signature(paramCount, resultCount), func(inst *instance, stack []uint64) {
		request := abi.Request{Op: abi.OpHostCall, Name: imported.Name}
		if paramCount > 0 {
			request.Data = inst.copyDocument(inst.heap.read(stack[0]))
		}
		if answer := inst.doOrAbort(request); resultCount > 0 {
			stack[0] = inst.heap.write(answer.Data)
		}
	}}
}
