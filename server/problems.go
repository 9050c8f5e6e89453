package server

import (
	"encoding/json/v2"
	"errors"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v5"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/internal/jsoncodec"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
)

var httpStatusByCode = map[runtime.Code]int{
	runtime.ErrInvalid:             http.StatusBadRequest,
	runtime.ErrInvalidModule:       http.StatusBadRequest,
	runtime.ErrInvalidDocument:     http.StatusBadRequest,
	runtime.ErrChannelNotFound:     http.StatusNotFound,
	runtime.ErrNotFound:            http.StatusNotFound,
	runtime.ErrForbidden:           http.StatusForbidden,
	runtime.ErrNotCallable:         http.StatusConflict,
	runtime.ErrConflict:            http.StatusConflict,
	runtime.ErrPreconditionFailed:  http.StatusPreconditionFailed,
	runtime.ErrSuspended:           http.StatusLocked,
	runtime.ErrLeaseLost:           http.StatusConflict,
	runtime.ErrUnconfirmed:         http.StatusGatewayTimeout,
	runtime.ErrIdempotencyMismatch: http.StatusUnprocessableEntity,
	runtime.ErrTooLarge:            http.StatusRequestEntityTooLarge,
	runtime.ErrQueueFull:           http.StatusTooManyRequests,
	runtime.ErrBusy:                http.StatusTooManyRequests,
	runtime.ErrLimited:             http.StatusTooManyRequests,
	runtime.ErrDamaged:             http.StatusInternalServerError,
	runtime.ErrStoreFull:           http.StatusServiceUnavailable,
	runtime.ErrUnavailable:         http.StatusServiceUnavailable,
	runtime.ErrClosed:              http.StatusServiceUnavailable,

	api.ErrUnauthorized:    http.StatusUnauthorized,
	api.ErrNoRoute:         http.StatusNotFound,
	api.ErrWrongMethod:     http.StatusMethodNotAllowed,
	api.ErrInvalidResponse: http.StatusInternalServerError,
	api.ErrTooSlow:         http.StatusRequestTimeout,

	abi.EdgeFail:      http.StatusUnprocessableEntity,
	abi.EdgeNotFound:  http.StatusNotFound,
	abi.EdgeTimeout:   http.StatusGatewayTimeout,
	abi.EdgeCancelled: http.StatusConflict,
}

// sendProblem responds with err as an RFC 9457 problem. An error without a known code is logged and redacted.
func (s *server) sendProblem(c *echo.Context, err error) {
	request, response := c.Request(), c.Response()
	if echoResponse, _ := echo.UnwrapResponse(response); echoResponse.Committed {
		return
	}
	if errors.Is(err, echo.ErrNotFound) || errors.Is(err, echo.ErrMethodNotAllowed) {
		err = s.describeRoutingError(err, c)
	}
	problem := api.Problem{Code: runtime.CodeOf(err), Detail: err.Error(), FalloutID: getFalloutID(err), Position: runtime.PositionOf(err)}
	problem.Status = httpStatusByCode[problem.Code]
	if chosen, ok := errors.AsType[statusError](err); ok {
		problem.Status = chosen.status
	}
	if problem.Status == 0 {
		if request.Context().Err() == nil {
			s.config.Logger.Error("request failed", "method", request.Method, "route", c.Path(), "error", err)
		}
		problem = api.Problem{Status: http.StatusInternalServerError, Code: api.ErrInternal, Detail: "the request failed unexpectedly: see the server's log"}
	}
	problem.Title = http.StatusText(problem.Status)
	if problem.Code.Transient() {
		var delay time.Duration
		if runtimeErr, ok := errors.AsType[*runtime.Error](err); ok {
			delay = runtimeErr.RetryAfter
		}
		problem.RetryAfter = runtime.Duration(delay)
		response.Header().Set("Retry-After", strconv.Itoa(max(int(math.Ceil(delay.Seconds())), 1)))
	}
	if problem.Code == api.ErrUnauthorized {
		response.Header().Set("WWW-Authenticate", "Bearer")
	}
	// A problem always encodes, and a failed write means that the client has disconnected.
	body, _ := json.Marshal(problem, jsoncodec.Options)
	_ = s.sendBytes(response, problem.Status, api.TypeProblem, append(body, '\n'))
}

func getFalloutID(err error) string {
	if runtimeErr, ok := errors.AsType[*runtime.Error](err); ok {
		return runtimeErr.FalloutID
	}
	return ""
}

// describeRoutingError returns the error for a request that matched no route.
func (s *server) describeRoutingError(cause error, c *echo.Context) error {
	request := c.Request()
	if _, err := s.authenticate(request); err != nil && strings.HasPrefix(request.URL.Path, "/v1") {
		return err
	}
	if errors.Is(cause, echo.ErrMethodNotAllowed) {
		return api.ErrWrongMethod.Errorf("this route does not take %.16s: use one of %s", request.Method, c.Response().Header().Get("Allow"))
	}
	path := request.URL.EscapedPath()
	// Truncate at "hook", so that a mistyped webhook URL does not echo its secret.
	if before, _, found := strings.Cut(path, "hook"); found {
		path = before + "hook..."
	}
	return api.ErrNoRoute.Errorf("there is no route %.200q: check the path against /openapi.json", path)
}
