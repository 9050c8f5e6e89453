package server

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/strictjson"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
)

// semanticHeaders change what a write does, so a route that does not read one rejects it.
// Idempotency-Key is not among them: clients add it to every POST, and its specification lets a route ignore it.
var semanticHeaders = []string{api.HeaderRegister, api.HeaderIfMatch, api.HeaderIfNoneMatch}

// getHeader is r.Header.Get without the cost of converting canonicalName. It is for the headers that every message reads.
func getHeader(r *http.Request, canonicalName string) string {
	if values := r.Header[canonicalName]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// checkInputs rejects the headers and the body that the route would ignore, and parses the headers that several routes share.
func (rc *requestContext) checkInputs(route *route) (err error) {
	header := rc.request.Header
	// A webhook's sender is a third party, so only the webhook's settings determine which of its headers are read.
	if route.method != http.MethodGet && !route.access.isPublic {
		for _, name := range semanticHeaders {
			if header[name] != nil && !slices.Contains(route.headers, name) {
				return runtime.ErrInvalid.Errorf("this route does not read the header %s: leave it out", name)
			}
		}
	}
	if slices.Contains(route.headers, api.HeaderIdempotencyKey) {
		if rc.idempotencyKey, err = api.ParseIdempotencyKey(header); err != nil {
			return err
		}
	}
	if slices.Contains(route.headers, api.HeaderIfMatch) {
		if rc.precondition, err = rc.parsePrecondition(); err != nil {
			return err
		}
	}
	if route.request == nil && rc.request.ContentLength != 0 {
		return rc.rejectBody(route.query)
	}
	return nil
}

// rejectBody accepts only an empty body: white space, {} or null, which generic clients send.
// Reading it also lets net/http detect that the client of a long poll has disconnected.
func (rc *requestContext) rejectBody(queryParameters []string) error {
	body, err := rc.readBody("body", runtime.KiB)
	if err != nil && !errors.Is(err, runtime.ErrTooLarge) {
		return err
	}
	text := strings.Join(strings.Fields(string(strictjson.TrimBOM(body))), "")
	switch {
	case err == nil && (text == "" || text == "{}" || text == "null"):
		return nil
	case len(queryParameters) == 0:
		return runtime.ErrInvalid.Errorf("this route takes no body and no options: send the request without one")
	}
	return runtime.ErrInvalid.Errorf("this route takes no body: its only options are the query parameters %s", strings.Join(queryParameters, ", "))
}
