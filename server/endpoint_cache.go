package server

import (
	"maps"
	"net/http"
	"strings"

	"github.com/sluice/sluice/runtime"
)

// defaultCachePolicy keeps a response out of shared caches, and still lets a browser revalidate it with an ETag.
var defaultCachePolicy = []string{"private, no-cache"}

// isCachePolicyHeader reports whether name is Cache-Control, Expires or a CDN's variant, such as CDN-Cache-Control.
func isCachePolicyHeader(name string) bool {
	name = strings.ToLower(name)
	return strings.HasSuffix(name, "cache-control") || name == "expires" || name == "surrogate-control"
}

// setDefaultCachePolicy covers the methods whose responses a cache may store without being told to.
func (call *endpointCall) setDefaultCachePolicy() {
	if method := call.request.Method; method == http.MethodGet || method == http.MethodHead {
		call.echo.Response().Header()["Cache-Control"] = defaultCachePolicy
	}
}

// delegateCachePolicy removes the default policy, for a channel that sets its own, and lists in Vary the request headers that select a response.
func (call *endpointCall) delegateCachePolicy() {
	header := call.echo.Response().Header()
	header.Del("Cache-Control")
	if call.endpoint.Auth == runtime.AuthToken {
		header.Add("Vary", "Authorization")
	}
	for _, name := range call.endpoint.Headers {
		// A cache sends conditional headers itself, and Host is part of its key.
		if name = http.CanonicalHeaderKey(name); name != "Host" && !strings.HasPrefix(name, "If-") {
			header.Add("Vary", name)
		}
	}
}

// forbidCaching overrides the channel's policy, for a response that only its caller may see.
func (call *endpointCall) forbidCaching() {
	header := call.echo.Response().Header()
	maps.DeleteFunc(header, func(name string, _ []string) bool { return isCachePolicyHeader(name) })
	header.Set("Cache-Control", "no-store")
}
