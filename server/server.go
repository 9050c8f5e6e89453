// Package server serves a runtime over HTTP. docs/reference/http.md describes the API.
package server

import (
	"cmp"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/labstack/echo/v5"
	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/propagation"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/runtime/model"
	"github.com/sluice/sluice/server/console"
	"github.com/sluice/sluice/server/internal/openapi"
)

// DefaultClientTimeout is Config.ClientTimeout's default.
const DefaultClientTimeout = 10 * time.Second

// Config configures the HTTP handler.
type Config struct {
	// Token is the first token, which has every permission for every tenant. If it is empty, there is none.
	Token string
	// FirstTokens, unless nil, holds further first tokens, which can be replaced while the server runs.
	FirstTokens *FirstTokens
	// Authenticate, if set, identifies the caller before the bearer token is checked. It must not modify the
	// request or read its body. If it returns nil and nil, the bearer token is used. An error becomes a 401
	// without the error's text, unless the error has a runtime.Code, such as runtime.ErrUnavailable.
	Authenticate func(*http.Request) (*Identity, error)
	// ClientTimeout is the time that a client has to send or receive a body, plus one
	// second for every 16 KiB. Default 10 s. It does not cover headers: set the
	// http.Server's ReadHeaderTimeout.
	ClientTimeout time.Duration
	// Logger receives unexpected errors. Default slog.Default().
	Logger *slog.Logger
}

type server struct {
	config Config
	router *echo.Echo
	rt     *runtime.Runtime
	// rootCaller is the caller of requests that use Config.Token.
	rootCaller      caller
	firstToken      hashedToken
	metrics         *prometheus.Registry
	openAPIDocument func() openapi.Document
}

// New returns the HTTP API of rt. The caller remains responsible for closing rt.
func New(rt *runtime.Runtime, config Config) http.Handler {
	s := newServer(rt, config, routes)
	consoleHandler := echo.WrapHandler(console.Handler())
	for _, path := range []string{"/", "/console/*"} {
		s.router.Match([]string{http.MethodGet, http.MethodHead}, path, consoleHandler)
	}
	return s
}

// newServer returns a server of routes and of every tenant's endpoints.
func newServer(rt *runtime.Runtime, config Config, routes []route) *server {
	config.ClientTimeout = cmp.Or(config.ClientTimeout, DefaultClientTimeout)
	config.Logger = cmp.Or(config.Logger, slog.Default())
	s := &server{
		config: config, router: echo.New(), rt: rt, rootCaller: newRootCaller(rt),
		firstToken: hashToken(config.Token), metrics: newNodeRegistry(rt),
		openAPIDocument: sync.OnceValue(func() openapi.Document { return addEndpointOperations(buildOpenAPIDocument(routes)) }),
	}
	s.router.HTTPErrorHandler, s.router.Logger = s.sendProblem, config.Logger
	for _, route := range routes {
		methods := []string{route.method}
		if route.method == http.MethodGet {
			methods = append(methods, http.MethodHead) // net/http drops the body.
		}
		s.router.Match(methods, pathParameter.ReplaceAllString(route.path, ":$1"), s.newHandler(route))
	}
	s.router.Any(model.EndpointPath+"*", s.serveEndpoint)
	return s
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Set the deadline before routing, since net/http also reads the body of a rejected request.
	if r.ContentLength != 0 {
		s.extendReadDeadline(w, time.Now(), 0)
	}
	s.router.ServeHTTP(w, r)
}

// newHandler wraps route's handler with authentication, authorization, input validation and memory accounting.
func (s *server) newHandler(route route) echo.HandlerFunc {
	return func(c *echo.Context) (err error) {
		rc := &requestContext{server: s, echo: c, request: withTraceContext(c.Request()), rt: s.rt}
		if !route.access.isPublic {
			if rc.caller, err = s.authenticate(rc.request); err != nil {
				return err
			}
		}
		if err := cmp.Or(rc.checkPath(), rc.authorize(route.access)); err != nil {
			return err
		}
		if !route.anyQuery {
			if err := rc.parseQuery(route.query); err != nil {
				return err
			}
		}
		headerMemory, err := rc.reserveHeader()
		if err != nil {
			return err
		}
		defer headerMemory.Release()
		defer rc.releaseMemory()
		err = rc.checkInputs(&route)
		if err == nil {
			// A webhook's settings determine whether its body is decompressed.
			if !route.access.isPublic {
				rc.decodeContent()
			}
			err = route.handle(rc)
		}
		if err != nil {
			rc.discardRejectedBody(err)
		}
		return err
	}
}

// withTraceContext returns r with the W3C trace context of its headers, if it has one.
func withTraceContext(r *http.Request) *http.Request {
	if r.Header["Traceparent"] == nil {
		return r
	}
	return r.WithContext(propagation.TraceContext{}.Extract(r.Context(), propagation.HeaderCarrier(r.Header)))
}
