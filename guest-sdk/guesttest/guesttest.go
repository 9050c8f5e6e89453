// Package guesttest runs a guest.Handler under plain go test, with stubs
// for the channels that it calls. Registers, edges and uncommitted emits follow
// the host's rules. RunWorkflow adds concurrency and a simulated clock. Time, memory and size limits are not enforced.
package guesttest

import (
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/guest"
)

// Message is a handler's input.
type Message struct {
	Document    []byte
	ContentType string
	// Registers may hold sys.* values, which override the defaults.
	Registers abi.Registers
	// Config, Secrets and State are those of the handler's channel. Stubs have none.
	Config, Secrets map[string]string
	State           map[string][]byte
	// ConcurrentWrites is what other messages write to State during the handler's first wait or synchronous request.
	// A nil value deletes its key.
	ConcurrentWrites map[string][]byte
}

// Channels maps channel names to stubs. A call or a synchronous request runs the stub. An emit or an
// asynchronous request is only recorded, so its stub may be nil. The stub of a reply's service may be nil
// too; otherwise it runs on the reply's data, and rejects the reply by failing. See also NotifyConfig,
// HTTP and HostFunction. Any other name is not found.
type Channels map[string]guest.Handler

// Run runs handler on message, as a call does. The channels may be nil.
func Run(handler guest.Handler, message Message, channels Channels) Result {
	return newRootTask(modeCall, message, channels).runRoot(handler)
}

// RunQueued runs handler on a queued message, which may defer, and whose callees may not wait.
func RunQueued(handler guest.Handler, message Message, channels Channels) Result {
	return newRootTask(modeQueued, message, channels).runRoot(handler)
}

// Validate runs handler as the validate step, which may have no effects. Result.Err is set if it rejects the message.
func Validate(handler guest.Handler, message Message, channels Channels) Result {
	result := newRootTask(modeValidate, message, channels).runRoot(handler)
	return Result{Edges: result.Edges[:1], Logs: result.Logs, Err: result.Err, Retry: result.Retry}
}

// HandleResults runs handler after the last attempt at message, and returns the
// final outcome. If handler fails, the outcome is attempt's, and the error is logged.
func HandleResults(handler guest.Handler, message Message, attempt Result, channels Channels) Result {
	if len(attempt.Edges) == 0 {
		attempt.Edges = abi.Edges{abi.EdgeSuccess}
		if attempt.Err != nil {
			attempt.Edges = abi.Edges{abi.EdgeFail}
		}
	}
	t := newRootTask(modeHandleResults, message, channels)
	t.attempt = attempt
	return t.applyHandlerResult(t.runRoot(handler))
}

func newRootTask(mode mode, message Message, channels Channels) *task {
	systemRegisters := abi.Registers{abi.SysID: "test", abi.SysChannel: "test", abi.SysAttempt: "1", abi.SysTenant: "default"}
	systemRegisters[abi.SysCreated] = time.Now().UTC().Format(time.RFC3339Nano)
	for name, value := range message.Registers {
		if abi.Namespace(name) == abi.NamespaceSystem {
			systemRegisters[name] = value
		}
	}
	message.Registers = message.Registers.Pass([]string{abi.AllNamespaces})
	return &task{environment: &environment{channels: channels}, mode: mode, message: message, systemRegisters: systemRegisters, committedState: message.State}
}
