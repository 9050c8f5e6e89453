package guest

import (
	"strconv"
	"time"

	"github.com/sluice/sluice/abi"
)

// RequestOptions configure Request.
type RequestOptions struct {
	// Sync waits for the outcome.
	Sync bool
	// Timeout limits the wait for the outcome. It does not cancel the request.
	Timeout time.Duration
	// TTL, if positive, cancels the request if it has not started within this time.
	TTL time.Duration
	// Into is the namespace that receives the outcome's return.* registers; "called" by default.
	Into string
	EmitOptions
}

// Request queues document to a channel that any node or external worker may
// run. Without Sync it is stored when this run succeeds, like an emit, and the result has only an ID.
func (c *Context) Request(channel string, document []byte, options ...RequestOptions) Result {
	var list optionList
	for _, o := range options {
		list.addEmitOptions(o.EmitOptions)
		list.addFlag(abi.OptionSync, o.Sync)
		list.addDuration(abi.OptionTimeout, o.Timeout)
		list.addDuration(abi.OptionTTL, o.TTL)
		list.addText(abi.OptionInto, o.Into)
	}
	answer, err := c.doOperation(abi.OpRequest, channel, document, list)
	return Result{answer, err}
}

// Defer leaves this queued message open when the handler succeeds, and returns
// the id to reply to. With no reply within timeout (0 means 24 h), the message fails.
func (c *Context) Defer(timeout time.Duration) (id string, err error) {
	var list optionList
	list.addDuration(abi.OptionTimeout, timeout)
	answer, err := c.doOperation(abi.OpDefer, "", nil, list)
	return answer.ID, err
}

// Reply is the response to a request.
type Reply struct {
	// Service is the channel that the request was sent to.
	Service     string
	ID          string
	Data        []byte
	ContentType string
	IsSuccess   bool
	// ErrorMessage describes the failure if IsSuccess is false.
	ErrorMessage string
	// Attempts, SleepBetweenAttempts and ConfirmationTimeout default to 100, 5 s and 30 s.
	Attempts             int
	SleepBetweenAttempts time.Duration
	ConfirmationTimeout  time.Duration
}

// Reply sends the reply immediately, even if this run later fails, and waits until it is confirmed.
func (c *Context) Reply(reply Reply) error {
	var list optionList
	list.addText(abi.OptionID, reply.ID)
	list.addText(abi.OptionContentType, reply.ContentType)
	list.addText(abi.OptionSuccess, strconv.FormatBool(reply.IsSuccess))
	list.addText(abi.OptionErrorMessage, reply.ErrorMessage)
	if reply.Attempts != 0 {
		list.addText(abi.OptionAttempts, strconv.Itoa(reply.Attempts))
	}
	list.addDuration(abi.OptionSleepBetweenAttempts, reply.SleepBetweenAttempts)
	list.addDuration(abi.OptionConfirmationTimeout, reply.ConfirmationTimeout)
	_, err := c.doOperation(abi.OpReply, reply.Service, reply.Data, list)
	return err
}
