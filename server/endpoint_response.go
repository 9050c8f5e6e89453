package server

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
)

const (
	// A call returns the channel's return.* registers in the namespace "called".
	statusRegister       = abi.NamespaceCalled + ".statuscode"
	headerRegisterPrefix = abi.NamespaceCalled + ".header."

	// droppedHeadersHeader lists the reserved headers that the channel tried to set.
	droppedHeadersHeader = "Sluice-Dropped-Headers"
)

// reservedHeaderPattern matches the canonical names of the response headers that a channel may not set.
var reservedHeaderPattern = regexp.MustCompile("^(" + strings.Join([]string{
	// Hop-by-hop and framing headers.
	"Connection|Keep-Alive|Proxy-.*|Te|Trailer|Transfer-Encoding|Upgrade|Content-Length",
	// The sandbox, the endpoint's CORS policy, and the server's own headers.
	"Content-Security-Policy.*|X-Content-Type-Options|Access-Control-.*|Sluice-.*",
	// State that a browser keeps for the whole origin or host, which the console and other tenants share.
	"Set-Cookie2?|Set-Login|Clear-Site-Data|Service-Worker-Allowed|Strict-Transport-Security|Alt-Svc|Accept-Ch|Nel|Report-To|Origin-Agent-Cluster",
	// Instructions to a reverse proxy to serve another resource.
	"X-Accel-.*|X-Sendfile.*|X-Lighttpd-.*|X-Reproxy-.*",
}, "|") + ")$")

// statusError is an error whose problem has a status that the channel chose.
type statusError struct {
	error
	status int
}

func (e statusError) Unwrap() error { return e.error }

// redactedError hides the text of an error, and keeps its code.
type redactedError struct{ error }

func (e redactedError) Error() string {
	return "the endpoint could not complete the request: send it with a token for the endpoint's channel to see why"
}

func (e redactedError) Unwrap() error { return e.error }

// redactError hides the text of err from a caller that has no token for the channel. sendProblem logs and hides an error without a code.
func (call *endpointCall) redactError(err error) error {
	if runtime.CodeOf(err) == "" {
		return err
	}
	if call.endpoint.Auth == runtime.AuthNone {
		if _, tokenErr := call.authorizeToken(); tokenErr != nil {
			return redactedError{err}
		}
	}
	call.forbidCaching()
	return err
}

// sendEndpointResult responds with result, or returns the error that describes it.
func (call *endpointCall) sendEndpointResult(result *runtime.Result) error {
	status, err := parseStatus(result.Registers)
	if !result.Succeeded() {
		failure := runtime.Code(result.Edges[0]).Errorf("%s", result.ErrorDetail)
		// The effects were discarded, so a success status that was set before the failure must not be sent.
		if status < http.StatusBadRequest || call.setReturnedHeaders(result.Registers) != nil {
			return failure
		}
		call.echo.Response().Header().Del("Content-Encoding") // The body is a problem, not the channel's document.
		return statusError{failure, status}
	}
	if err == nil {
		err = call.setReturnedHeaders(result.Registers)
	}
	if err != nil {
		return err
	}
	call.resizeReservation(len(result.Document))
	response, body := call.echo.Response(), result.Document
	if status == http.StatusNoContent || status == http.StatusResetContent || status == http.StatusNotModified {
		body = nil
	}
	return call.server.sendBytes(response, status, cmp.Or(response.Header().Get("Content-Type"), result.ContentType, api.TypeBytes), body)
}

// parseStatus returns the status that registers select, which is 200 by default.
func parseStatus(registers runtime.Registers) (int, error) {
	const maxStatus = 599
	text := registers[statusRegister]
	if text == "" {
		return http.StatusOK, nil
	}
	status, err := strconv.Atoi(text)
	if err != nil || status < http.StatusOK || status > maxStatus {
		return 0, api.ErrInvalidResponse.Errorf("the channel succeeded, but return.statuscode is %.64q: use a number from 200 to %d", text, maxStatus)
	}
	return status, nil
}

// setReturnedHeaders copies the return.header.* registers to the response. If one is invalid, it copies none.
func (call *endpointCall) setReturnedHeaders(registers runtime.Registers) error {
	var names []string
	for register := range registers {
		name, isHeader := strings.CutPrefix(register, headerRegisterPrefix)
		if !isHeader {
			continue
		}
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(registers[register]) {
			return api.ErrInvalidResponse.Errorf("the channel succeeded, but %q is not a valid header: use a name such as X-Total, and a value without line breaks or control characters", "return.header."+name)
		}
		names = append(names, name)
	}
	slices.Sort(names)
	header := call.echo.Response().Header()
	if slices.ContainsFunc(names, isCachePolicyHeader) {
		call.delegateCachePolicy()
	}
	for _, name := range names {
		if canonicalName := http.CanonicalHeaderKey(name); reservedHeaderPattern.MatchString(canonicalName) {
			header.Add(droppedHeadersHeader, canonicalName)
		} else {
			header.Add(canonicalName, registers[headerRegisterPrefix+name])
		}
	}
	return nil
}
