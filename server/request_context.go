package server

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/labstack/echo/v5"

	"github.com/sluice/sluice/runtime"
)

// requestContext is the state of one HTTP request, which every handler receives.
type requestContext struct {
	server  *server
	echo    *echo.Context
	request *http.Request
	// On a public route, caller has no identity and its rt is that of the default tenant.
	caller
	// query contains only parameters that the route declares, each with one value.
	query url.Values
	// idempotencyKey is set only on a route that declares the header.
	idempotencyKey string
	// precondition is the argument for IfMatch. It is nil for an unconditional request.
	precondition []string
	// memory is nil until getReservation is called. memoryOwner is the runtime that it came from.
	memory      *runtime.MemoryReservation
	memoryOwner *runtime.Runtime

	isBodyStarted, isBodyEnded bool
}

// context returns the request's context. Operations charge the stored documents that they load to its memory reservation.
func (rc *requestContext) context() context.Context {
	if memory := rc.getReservation(); memory != nil {
		return memory
	}
	return rc.request.Context()
}

// pathParam returns the unescaped value of a path parameter.
func (rc *requestContext) pathParam(name string) string {
	value := rc.echo.Param(name)
	// Echo routes on RawPath when there is one, and else on the path that is already decoded.
	if rc.request.URL.RawPath != "" {
		value, _ = url.PathUnescape(value) // net/http has already rejected malformed escapes.
	}
	return value
}

// checkPath rejects paths that Echo matches too loosely: a last parameter that spans segments, or an empty earlier one.
func (rc *requestContext) checkPath() error {
	values := rc.echo.PathValues()
	for i, param := range values {
		if strings.Contains(param.Value, "/") || (param.Value == "" && i < len(values)-1) {
			return echo.ErrNotFound
		}
	}
	return nil
}

// parseQuery sets rc.query. It rejects a repeated parameter, or one that is not in allowedNames.
func (rc *requestContext) parseQuery(allowedNames []string) (err error) {
	if rc.request.URL.RawQuery == "" {
		return nil
	}
	if rc.query, err = url.ParseQuery(rc.request.URL.RawQuery); err != nil {
		return runtime.ErrInvalid.Errorf("the query is malformed (%w): percent-encode its values", err)
	}
	for name, values := range rc.query {
		if !slices.Contains(allowedNames, name) {
			return runtime.ErrInvalid.Errorf("unknown query parameter %.64q: this route takes %s", name, cmp.Or(strings.Join(allowedNames, ", "), "none"))
		}
		if len(values) > 1 {
			return runtime.ErrInvalid.Errorf("the query parameter %q is given %d times: give it once", name, len(values))
		}
		if err := checkQueryValue(name, values[0]); err != nil {
			return err
		}
	}
	return nil
}
