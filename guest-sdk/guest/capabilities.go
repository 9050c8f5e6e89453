package guest

import (
	"time"

	"github.com/sluice/sluice/abi"
)

// Config returns one of the channel's config values, or "" if it is not set.
func (c *Context) Config(name string) string {
	answer, _ := c.doOperation(abi.OpConfigGet, name, nil, nil) // Any other error ends the run.
	return string(answer.Data)
}

// Secret returns one of the channel's secrets, or "" if it is not set. The host redacts it from logs and errors.
func (c *Context) Secret(name string) string {
	answer, _ := c.doOperation(abi.OpSecretGet, name, nil, nil) // Any other error ends the run.
	return string(answer.Data)
}

// HostCall runs a function that the embedder has registered, and that the channel's allow.functions lists.
func (c *Context) HostCall(function string, input []byte) ([]byte, error) {
	answer, err := c.doOperation(abi.OpHostCall, function, input, nil)
	return answer.Data, err
}

// HTTPRequest is an outbound request. Its host must be in the channel's allow.hosts.
type HTTPRequest struct {
	// Method is GET by default.
	Method string
	URL    string
	// Header gets an Idempotency-Key, unless it has one. The key is the same in every attempt,
	// and for a repeat of a request that got no response.
	Header abi.Header
	Body   []byte
	// Timeout, if positive, limits the request. The run's own deadline always applies.
	Timeout time.Duration
}

// HTTPResponse is a response whose body has been read in full.
type HTTPResponse struct {
	Status int
	// Header has its names in lower case.
	Header abi.Header
	Body   []byte
}

// HTTP sends the request immediately, even if the run later fails. The error is nil for a
// response of any status. If the handler returns a network error from HTTP, a queued message is retried.
func (c *Context) HTTP(request HTTPRequest) (HTTPResponse, error) {
	var list optionList
	list.addText(abi.OptionMethod, request.Method)
	list.addDuration(abi.OptionTimeout, request.Timeout)
	for _, line := range request.Header.Lines() {
		list.addText(abi.OptionHeader, line)
	}
	answer, err := c.doOperation(abi.OpHTTP, request.URL, request.Body, list)
	status, header := abi.ParseHead(answer.Head)
	return HTTPResponse{Status: status, Header: header, Body: answer.Data}, err
}
