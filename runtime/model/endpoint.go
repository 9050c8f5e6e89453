package model

import (
	"cmp"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// EndpointAuth selects who may call an endpoint.
type EndpointAuth string

// The values of Endpoint.Auth.
const (
	// AuthToken requires a token that may send to the endpoint's channel.
	AuthToken EndpointAuth = "token"
	// AuthNone allows anonymous callers.
	AuthNone EndpointAuth = "none"
)

// DefaultAnonymousRate is the default of Endpoint.AnonymousRate.
const DefaultAnonymousRate = 100

// EndpointPath is the prefix of an endpoint's URL path. The tenant and the endpoint's name follow it.
const EndpointPath = "/endpoints/"

// Endpoint serves a channel as an HTTP API. A zero field takes its default.
type Endpoint struct {
	Channel string `json:"channel"`
	// Auth is "token" or "none". Default "token".
	Auth EndpointAuth `json:"auth,omitzero"`
	// Headers lists the request headers that are copied to the registers http.header.<name in lower case>.
	Headers []string `json:"headers,omitempty"`
	// CORS lists the origins whose pages may call the endpoint, or has "*" for all.
	CORS []string `json:"cors,omitempty"`
	// AnonymousRate is how many calls each node admits in a second if Auth is "none". Default 100.
	AnonymousRate int `json:"anonymousRate,omitzero" range:"1 to 1000000"`
}

// EndpointInfo describes an endpoint.
type EndpointInfo struct {
	Name string `json:"name"`
	// Path is the URL path at and below which the endpoint is served.
	Path string `json:"path"`
	// Revision changes whenever the endpoint does. It is the value for IfMatch.
	Revision string `json:"revision,omitzero"`
	// Warnings is set while Channel does not exist.
	Warnings []string `json:"warnings,omitzero"`
	Endpoint
}

// WithDefaults returns a copy in which each zero field that applies has its default.
func (e Endpoint) WithDefaults() Endpoint {
	e.Auth = cmp.Or(e.Auth, AuthToken)
	if e.Auth == AuthNone {
		e.AnonymousRate = cmp.Or(e.AnonymousRate, DefaultAnonymousRate)
	}
	return e
}

// Check returns ErrInvalid, naming the first setting that is invalid.
func (e Endpoint) Check() error {
	const maxOrigins, maxAnonymousRate = 64, 1_000_000
	e = e.WithDefaults()
	switch {
	case e.Auth != AuthToken && e.Auth != AuthNone:
		return ErrInvalid.Errorf("auth is %.64q: use token or none", e.Auth)
	case e.Auth == AuthToken && e.AnonymousRate != 0:
		return ErrInvalid.Errorf("anonymousRate applies only if auth is none: leave it out, or set the channel's rateLimit")
	}
	for _, name := range e.Headers {
		switch lower := strings.ToLower(name); {
		case lower == "cookie", lower == "proxy-authorization", lower == "authorization" && e.Auth == AuthToken:
			return ErrInvalid.Errorf("headers lists %s, which can hold the caller's credentials for this server: use another header, or read sys.principal", name)
		}
	}
	for _, origin := range e.CORS {
		if !isOriginPattern(origin) {
			return ErrInvalid.Errorf(`cors lists %.64q: use "*", or an origin such as https://app.example.com, in lower case and without a path or a default port`, origin)
		}
	}
	return cmp.Or(
		CheckName("channel", e.Channel),
		checkHeaderNames(e.Headers),
		checkRange("the number of origins in cors", len(e.CORS), 0, maxOrigins),
		checkRange("anonymousRate", cmp.Or(e.AnonymousRate, 1), 1, maxAnonymousRate),
	)
}

// References lists the resources that the endpoint depends on.
func (e Endpoint) References() []Reference {
	return appendReference(nil, ReferenceChannel, "channel", e.Channel)
}

// isOriginPattern reports whether text is "*", or an origin as a browser writes it in the Origin header.
func isOriginPattern(text string) bool {
	const maxBytes = 300
	origin, err := url.Parse(text)
	if err != nil || len(text) > maxBytes || origin.Host == "" {
		return text == "*"
	}
	hasDefaultPort := origin.Scheme == "http" && origin.Port() == "80" || origin.Scheme == "https" && origin.Port() == "443"
	return text == strings.ToLower(origin.Scheme+"://"+origin.Host) && httpguts.ValidHostHeader(origin.Host) && !strings.Contains(text, "*") && !hasDefaultPort
}

// checkHeaderNames checks the names of the request headers that an endpoint or a webhook reads.
func checkHeaderNames(names []string) error {
	const maxHeaders, maxNameBytes = 64, 128
	for _, name := range names {
		if !httpguts.ValidHeaderFieldName(name) || len(name) > maxNameBytes {
			return ErrInvalid.Errorf("%.64q cannot name a header: write it as in X-Signature", name)
		}
	}
	return checkRange("the number of headers", len(names), 0, maxHeaders)
}
