package guest

import (
	"strconv"
	"time"

	"github.com/sluice/sluice/abi"
)

// CallOptions configure Call.
type CallOptions struct {
	// Pass lists the namespaces of registers that the callee sees; none by default.
	Pass []string
	// Into is the namespace that receives the callee's return.* registers; "called" by default.
	Into string
	// Timeout, if positive, shortens the callee's timeout.
	Timeout     time.Duration
	ContentType string
}

// EmitOptions configure Emit.
type EmitOptions struct {
	// Pass lists the namespaces of registers that go with the message; none by default.
	Pass        []string
	ContentType string
	// Priority is the host's default when nil.
	Priority *int
	Delay    time.Duration
	// OrderKey makes messages that share it run one at a time, in order.
	OrderKey string
	// WaitForRoom is how long to wait for a channel that is at its maxDepth.
	WaitForRoom time.Duration
}

// Result is the outcome of a call, a request or a task.
type Result struct {
	answer hostAnswer
	err    error
}

// Document returns the callee's result.
func (r Result) Document() []byte { return r.answer.Data }

// ContentType returns the media type of Document.
func (r Result) ContentType() string { return r.answer.ContentType }

// ID returns the id of a request, or the payloadRef of a task's results file.
func (r Result) ID() string { return r.answer.ID }

// Register returns the value that the callee gave to Return under name, or "". The prefix "return." is optional.
// Unlike called.<name>, the value is not replaced by another operation.
func (r Result) Register(name string) string {
	value, _ := r.LookupRegister(name)
	return value
}

// LookupRegister is Register, and reports whether the callee set the value.
func (r Result) LookupRegister(name string) (value string, ok bool) {
	registers := r.answer.Returned
	if r.answer.encodedRegisters != "" {
		registers = abi.ParseRegisters(r.answer.encodedRegisters)
	}
	if value, ok = registers[abi.NamespaceReturn+"."+name]; !ok {
		value, ok = registers[name]
	}
	return value, ok
}

// Edges returns the edges of the outcome.
func (r Result) Edges() abi.Edges {
	if r.answer.Status == abi.StatusOK && r.answer.Edge != "" {
		return abi.Edges{abi.EdgeSuccess, r.answer.Edge}
	}
	return abi.Edges{r.answer.Status.Edge()}
}

// Took reports whether edge is one of Edges.
func (r Result) Took(edge string) bool { return r.Edges().Took(edge) }

// Err returns nil on success. Otherwise it returns an *Error, or the error that aborted this run.
func (r Result) Err() error { return r.err }

// Call runs a channel on document and waits for its outcome.
func (c *Context) Call(channel string, document []byte, options ...CallOptions) Result {
	var list optionList
	for _, o := range options {
		list.addNamespaces(o.Pass)
		list.addText(abi.OptionInto, o.Into)
		list.addDuration(abi.OptionTimeout, o.Timeout)
		list.addText(abi.OptionContentType, o.ContentType)
	}
	answer, err := c.doOperation(abi.OpCall, channel, document, list)
	return Result{answer, err}
}

// Emit queues document to a channel when this run succeeds; a run that fails
// emits nothing.
func (c *Context) Emit(channel string, document []byte, options ...EmitOptions) error {
	var list optionList
	for _, o := range options {
		list.addEmitOptions(o)
	}
	_, err := c.doOperation(abi.OpEmit, channel, document, list)
	return err
}

// Checkpoint waits for the calls, HTTP requests and host calls in flight, and commits the effects so far.
// In a queued message, no operation before it is repeated after a crash, and a retry resumes after it.
func (c *Context) Checkpoint() error {
	c.run.cancelAbandonedOperations()
	_, err := c.doOperation(abi.OpCheckpoint, "", nil, nil)
	return err
}

// doOperation performs op, and converts a status other than abi.StatusOK into an *Error.
func (c *Context) doOperation(op abi.Op, name string, data []byte, options optionList) (hostAnswer, error) {
	answer, operation, err := c.run.begin(c.ctx, abi.Request{Op: op, Name: name, Data: data, Options: options})
	if operation != nil {
		answer, err = c.run.waitForResult(operation)
	}
	switch {
	case err != nil:
		return hostAnswer{Status: abi.StatusFailed}, err
	case answer.Status != abi.StatusOK:
		return answer, &Error{Op: op, Name: name, Status: answer.Status, Message: answer.Error, cause: answer.contextErr}
	}
	return answer, nil
}

// optionList omits zero values, so that an earlier struct's value or the host's default applies.
type optionList []abi.Option

func (l *optionList) addText(name, value string) {
	if value != "" {
		*l = append(*l, abi.Option{Name: name, Value: value})
	}
}

func (l *optionList) addFlag(name string, isSet bool) {
	if isSet {
		l.addText(name, "true")
	}
}

func (l *optionList) addDuration(name string, value time.Duration) {
	if value != 0 {
		l.addText(name, value.String())
	}
}

func (l *optionList) addNamespaces(namespaces []string) {
	for _, namespace := range namespaces {
		l.addText(abi.OptionPass, namespace)
	}
}

func (l *optionList) addEmitOptions(o EmitOptions) {
	l.addNamespaces(o.Pass)
	l.addText(abi.OptionContentType, o.ContentType)
	if o.Priority != nil {
		l.addText(abi.OptionPriority, strconv.Itoa(*o.Priority))
	}
	l.addDuration(abi.OptionDelay, o.Delay)
	l.addText(abi.OptionOrderKey, o.OrderKey)
	l.addDuration(abi.OptionWaitForRoom, o.WaitForRoom)
}
