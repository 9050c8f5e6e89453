// Package client is a Go client for the Sluice HTTP API. It uses the types of package runtime/model,
// which package runtime aliases. A server error is an *api.Problem, which errors.Is matches against the error codes.
package client

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"strings"
)

// Config configures a Client.
type Config struct {
	// URL is the server's base URL, such as "http://127.0.0.1:8080".
	URL string
	// Token is the bearer token that authenticates every request.
	Token string
	// Tenant is the tenant for which the first token acts. Default: the token's own tenant.
	Tenant string
	// Attempts is the maximum number of attempts of a read, emit, request, notify or lease operation
	// while the server is unreachable or busy. Of the other operations, only Wait is retried. Default 5.
	Attempts int
	// Transport defaults to a clone of http.DefaultTransport that keeps more idle connections per host.
	Transport http.RoundTripper
}

// Client sends requests to one server. It is safe for concurrent use.
type Client struct {
	base          string
	authorization string
	tenant        string
	attempts      int
	http          *http.Client
}

// New validates config and returns a Client. It does not connect.
func New(config Config) (*Client, error) {
	base, err := url.Parse(config.URL)
	if err != nil || (base.Scheme != "http" && base.Scheme != "https") || base.Host == "" || base.RawQuery != "" || base.Fragment != "" {
		return nil, errors.New("the server's URL is malformed: write it like http://127.0.0.1:8080")
	}
	if config.Transport == nil {
		transport := http.DefaultTransport.(*http.Transport).Clone()
		transport.MaxIdleConnsPerHost = transport.MaxIdleConns
		config.Transport = transport
	}
	return &Client{
		base:          strings.TrimRight(config.URL, "/"),
		authorization: "Bearer " + config.Token,
		tenant:        config.Tenant,
		attempts:      cmp.Or(config.Attempts, 5),
		http: &http.Client{
			Transport: config.Transport,
			// Following a redirect would turn a POST into a GET.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}, nil
}

// Close closes the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }
