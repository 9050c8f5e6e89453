package server

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/labstack/echo/v5"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/runtime/model"
)

var (
	errNoEndpoint = runtime.ErrNotFound.Errorf("there is no such endpoint: check the tenant and the name in %s{tenant}/{name}", model.EndpointPath)
	endpointRoles = []runtime.Role{runtime.RoleAdmin, runtime.RoleSend}
)

// endpointCall is one request to an endpoint.
type endpointCall struct {
	requestContext
	endpoint runtime.Endpoint
	// tenant and name identify the endpoint, and subpath is the rest of the percent-encoded path.
	tenant, name, subpath string
}

// serveEndpoint handles every method below model.EndpointPath.
func (s *server) serveEndpoint(c *echo.Context) error {
	call := &endpointCall{server: s, echo: c, request: withTraceContext(c.Request())}
	call.setDefaultCachePolicy()
	if err := call.findEndpoint(); err != nil {
		return err
	}
	if isPreflight, err := call.applyCORS(); isPreflight {
		return call.sendNoContent(err)
	}
	if err := call.admitCaller(); err != nil {
		return err
	}
	headerMemory, err := call.reserveHeader()
	if err != nil {
		return err
	}
	defer headerMemory.Release()
	defer call.releaseMemory()
	message, err := call.readEndpointMessage()
	if err != nil {
		call.discardRejectedBody(err)
		return err
	}
	result, err := call.rt.Call(call.request.Context(), call.endpoint.Channel, message)
	switch {
	case errors.Is(err, runtime.ErrInvalid), errors.Is(err, runtime.ErrTooLarge):
		return err // It describes the caller's own request.
	case err == nil:
		err = call.sendEndpointResult(&result)
	}
	return call.redactError(err)
}

// findEndpoint parses the path, and sets the endpoint and its tenant's runtime.
func (call *endpointCall) findEndpoint() (err error) {
	rest := strings.TrimPrefix(call.request.URL.EscapedPath(), model.EndpointPath)
	call.tenant, rest, _ = strings.Cut(rest, "/")
	call.name, _, _ = strings.Cut(rest, "/")
	call.subpath = cmp.Or(rest[len(call.name):], "/")
	call.rt = call.server.rt
	if call.tenant != call.rt.TenantName() {
		call.rt = call.rt.Tenant(call.tenant)
	}
	call.endpoint, err = call.rt.Endpoints().Find(call.request.Context(), call.name)
	if err != nil {
		return redactLookupError(err, errNoEndpoint)
	}
	return nil
}

// applyCORS sets the CORS headers of the response. A preflight has no credentials, so it is answered without calling the channel.
func (call *endpointCall) applyCORS() (isPreflight bool, err error) {
	request, response, allowedOrigins := call.request.Header, call.echo.Response().Header(), call.endpoint.CORS
	if len(allowedOrigins) > 0 {
		response.Set("Vary", "Origin")
	}
	origin := request.Get("Origin")
	if origin == "" {
		return false, nil
	}
	method := request.Get("Access-Control-Request-Method")
	isPreflight = call.request.Method == http.MethodOptions && method != ""
	if slices.Contains(allowedOrigins, "*") {
		origin = "*"
	} else if !slices.Contains(allowedOrigins, origin) {
		return isPreflight, runtime.ErrForbidden.Errorf("the origin %.140q may not call this endpoint: add it to the endpoint's cors", origin)
	}
	response.Set("Access-Control-Allow-Origin", origin)
	if !isPreflight {
		response.Set("Access-Control-Expose-Headers", "*")
		return false, nil
	}
	response.Set("Access-Control-Allow-Methods", method)
	response["Access-Control-Allow-Headers"] = request["Access-Control-Request-Headers"]
	response.Set("Access-Control-Max-Age", "600")
	return true, nil
}

// admitCaller sets the caller, or returns an error if the request may not call the endpoint now.
func (call *endpointCall) admitCaller() (err error) {
	if call.endpoint.Auth == runtime.AuthNone {
		call.rt = call.rt.As("endpoint:" + call.name)
		return call.rt.Endpoints().AdmitAnonymous(call.name)
	}
	call.caller, err = call.authorizeToken()
	return err
}

// authorizeToken returns the caller that the request's credentials identify, if it may send to the endpoint's channel.
func (call *endpointCall) authorizeToken() (caller, error) {
	identified, err := call.server.identify(call.request)
	if err == nil {
		identified, err = identified.switchTenant(call.tenant)
	}
	if err != nil {
		return identified, err
	}
	rc := requestContext{caller: identified}
	if !rc.isChannelAllowed(call.endpoint.Channel) {
		return identified, runtime.ErrForbidden.Errorf("the token is limited to the channels %q: use one that includes this endpoint's channel", rc.Channels)
	}
	if !slices.Contains(endpointRoles, rc.Role) {
		return identified, newRoleError(rc.Role, endpointRoles)
	}
	return identified, nil
}

// readEndpointMessage converts the request to a message.
func (call *endpointCall) readEndpointMessage() (message runtime.Message, err error) {
	call.decodeContent()
	request := call.request
	message.ContentType = getHeader(request, "Content-Type")
	message.Registers = runtime.Registers{"http.method": request.Method, "http.path": call.subpath}
	if rawQuery := request.URL.RawQuery; rawQuery != "" {
		// ParseQuery rejects a semicolon, which is an ordinary character in the URL standard.
		query, err := url.ParseQuery(strings.ReplaceAll(rawQuery, ";", "%3B"))
		if err != nil {
			return message, runtime.ErrInvalid.Errorf("the query is malformed (%w): percent-encode its values", err)
		}
		message.Registers["http.query"] = rawQuery
		for name, values := range query {
			message.Registers["http.query."+name] = values[0]
		}
	}
	call.copyHeaders(message.Registers, "http.header.", call.endpoint.Headers)
	message.Document, err = call.readBody("document", call.rt.Limits().Document)
	return message, err
}
