package egress

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
)

const maxRedirects = 10

// crossOriginHeaders are the only headers that follow a redirect to another origin, since any other may be a credential.
var crossOriginHeaders = []string{
	"accept", "accept-encoding", "accept-language", "cache-control", "content-encoding", "content-language", "content-type",
	"if-match", "if-modified-since", "if-none-match", "if-range", "if-unmodified-since", "range", "user-agent",
	IdempotencyHeader, "traceparent", "tracestate",
}

// checkRedirect is the http.Client.CheckRedirect of the request.
func (r Request) checkRedirect(next *http.Request, previous []*http.Request) error {
	// net/http would tell the next host the whole URL, which may hold a secret.
	next.Header.Del("Referer")
	switch {
	case len(previous) > maxRedirects:
		return newPermanentError("it was redirected more than %d times", maxRedirects)
	case next.URL.Scheme != "https" && previous[len(previous)-1].URL.Scheme == "https":
		return newPermanentError("it was redirected from https to a URL without encryption")
	}
	// Once another origin has chosen the URL, a return to the first does not restore the credentials.
	isCrossOrigin := func(request *http.Request) bool { return !isSameOrigin(previous[0].URL, request.URL) }
	if !isCrossOrigin(next) && !slices.ContainsFunc(previous, isCrossOrigin) {
		return nil
	}
	if next.ContentLength != 0 && r.containsSecret(string(r.Body)) {
		return newPermanentError("it was redirected to %.256q, and its body contains a secret: send the request to that host directly", next.URL.Host)
	}
	next.Host = ""
	for name, values := range next.Header {
		if !slices.Contains(crossOriginHeaders, strings.ToLower(name)) || slices.ContainsFunc(values, r.containsSecret) {
			delete(next.Header, name)
		}
	}
	return nil
}

func (r Request) containsSecret(text string) bool { return r.Redact != nil && r.Redact(text) != text }

// isSameOrigin also accepts an upgrade from http to https on the default ports of one host.
func isSameOrigin(from, to *url.URL) bool {
	fromPort, _ := getPort(from) // An invalid URL is refused before it is sent.
	toPort, _ := getPort(to)
	isUpgrade := from.Scheme == "http" && fromPort == defaultPorts["http"] && to.Scheme == "https" && toPort == defaultPorts["https"]
	return canonicalizeName(from.Hostname()) == canonicalizeName(to.Hostname()) && (fromPort == toPort || isUpgrade)
}
