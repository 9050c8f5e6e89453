package server

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/labstack/echo/v5"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
)

var errNoPublicRoute = api.ErrNoRoute.Errorf("this address serves only /endpoints/{tenant}/{name} and POST /hooks/{secret}: check the path and the method")

// NewPublic returns a handler that serves only the endpoints and webhooks of rt, for an address that outside callers can reach.
// It has no /v1 route, console, metrics or probes.
func NewPublic(rt *runtime.Runtime, config Config) http.Handler {
	s := newServer(rt, config, slices.DeleteFunc(slices.Clone(routes), func(r route) bool { return !strings.HasPrefix(r.path, api.HookPath) }))
	s.router.HTTPErrorHandler = func(c *echo.Context, err error) {
		if errors.Is(err, echo.ErrNotFound) {
			err = errNoPublicRoute
		}
		s.sendProblem(c, err)
	}
	return s
}
