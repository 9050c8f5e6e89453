package egress

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/sluice/sluice/abi"
)

const (
	maxHeaderBytes = 64 << 10
	// maxTransports is the number of host lists whose connections are pooled.
	maxTransports = 1024
	// maxIdleConnections lets each run that a channel has in flight by default reuse a connection.
	maxIdleConnections = 256
)

// PermanentError is a failure that retrying the request cannot resolve.
type PermanentError struct{ error }

func newPermanentError(format string, args ...any) error {
	return PermanentError{fmt.Errorf(format, args...)}
}

// Request is one HTTP request.
type Request struct {
	Method, URL string
	Header      abi.Header
	Body        []byte
	// MaxBytes is the maximum size of the decompressed response body.
	MaxBytes int64
	// WrapBody, unless nil, returns the reader through which the response's body is read.
	WrapBody func(io.Reader) io.Reader
	// Redact, unless nil, removes secrets from text. A header or body that it would change is never sent on a cross-origin redirect.
	Redact func(text string) string
}

// IsSafe reports whether the method is read-only, as RFC 9110 defines it.
func (r Request) IsSafe() bool {
	switch strings.ToUpper(r.Method) {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
		return true
	default:
		return false
	}
}

// ClientPool holds a node's outbound connections. Each host list has its own transport, so that a channel
// never reuses a connection that only another channel's policy allows. The zero value is ready to use.
type ClientPool struct {
	mu         sync.Mutex
	transports map[string]*policyTransport
}

// Send sends request if hosts allows its URL, and follows redirects. An error includes only the URL's host, since the rest may contain a secret.
func (p *ClientPool) Send(ctx context.Context, hosts []string, request Request) (abi.Answer, error) {
	transport, err := p.getTransport(hosts)
	if err != nil {
		return abi.Answer{}, PermanentError{err}
	}
	outgoing, err := request.buildHTTPRequest(ctx, transport.policy)
	if err != nil {
		return abi.Answer{}, err
	}
	client := http.Client{Transport: transport, CheckRedirect: request.checkRedirect}
	response, err := client.Do(outgoing)
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return abi.Answer{}, fmt.Errorf("the request to %.256s failed: %w", outgoing.URL.Host, urlErr.Err)
	}
	defer response.Body.Close()
	source := io.LimitReader(response.Body, request.MaxBytes+1)
	if request.WrapBody != nil {
		source = request.WrapBody(source)
	}
	body, err := io.ReadAll(source)
	if int64(len(body)) > request.MaxBytes {
		err = newPermanentError("the response is past the document limit of %d bytes: ask for less, or raise the limit", request.MaxBytes)
	}
	return abi.Answer{Data: body, ContentType: response.Header.Get("Content-Type"), Head: abi.FormatHead(response.StatusCode, abi.Header(response.Header))}, err
}

func (r Request) buildHTTPRequest(ctx context.Context, policy Policy) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, strings.ToUpper(r.Method), r.URL, bytes.NewReader(r.Body))
	if err != nil || request.Method == http.MethodConnect {
		return nil, newPermanentError(`the method or the URL is unusable: send something like GET and "https://api.example.com/path"`)
	}
	return request, setHeaders(request, r.Header, policy)
}

func (p *ClientPool) getTransport(hosts []string) (*policyTransport, error) {
	key := strings.Join(hosts, "\n")
	p.mu.Lock()
	defer p.mu.Unlock()
	if transport := p.transports[key]; transport != nil {
		return transport, nil
	}
	policy, err := ParsePolicy(hosts)
	if err != nil {
		return nil, err
	}
	if len(p.transports)%maxTransports == 0 {
		p.closeTransports()
	}
	p.transports[key] = &policyTransport{policy, &http.Transport{
		DialContext: policy.dial, ForceAttemptHTTP2: true, MaxResponseHeaderBytes: maxHeaderBytes,
		MaxIdleConns: maxIdleConnections, MaxIdleConnsPerHost: maxIdleConnections, IdleConnTimeout: 30 * time.Second, TLSHandshakeTimeout: 10 * time.Second,
	}}
	return p.transports[key], nil
}

// Close closes the idle connections.
func (p *ClientPool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closeTransports()
}

func (p *ClientPool) closeTransports() {
	for _, transport := range p.transports {
		transport.CloseIdleConnections()
	}
	p.transports = map[string]*policyTransport{}
}

// policyTransport applies its policy to every request, including redirects.
type policyTransport struct {
	policy Policy
	*http.Transport
}

var defaultPorts = map[string]uint64{"http": 80, "https": 443}

func (t *policyTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.policy.checkURL(request.URL); err != nil {
		return nil, err
	}
	return t.Transport.RoundTrip(request)
}

// getPort returns the URL's port, or the default of its scheme.
func getPort(target *url.URL) (port uint64, err error) {
	port, isKnownScheme := defaultPorts[target.Scheme]
	if explicit := target.Port(); explicit != "" {
		port, err = strconv.ParseUint(explicit, 10, 16)
	}
	if !isKnownScheme || err != nil {
		return 0, newPermanentError(`a URL must start with "https://" or "http://", and have a port up to 65535`)
	}
	return port, nil
}

func (p Policy) checkURL(target *url.URL) error {
	port, err := getPort(target)
	if err != nil {
		return err
	}
	return p.checkHost(target.Hostname(), uint16(port))
}

// dial checks each resolved address just before it connects, so that a DNS response cannot bypass the policy.
func (p Policy) dial(ctx context.Context, network, target string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(target) // The dialler reports a malformed target.
	dialer := net.Dialer{Timeout: 30 * time.Second, Control: func(_, address string, _ syscall.RawConn) error {
		resolved, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return p.checkAddress(host, resolved)
	}}
	return dialer.DialContext(ctx, network, target)
}
