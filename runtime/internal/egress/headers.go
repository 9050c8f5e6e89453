package egress

import (
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/sluice/sluice/abi"
)

// IdempotencyHeader is the name of the Idempotency-Key header in an abi.Header.
const IdempotencyHeader = "idempotency-key"

// replayHeaders make net/http resend a POST on each pooled connection that breaks. It looks only for their
// canonical spelling, and HTTP field names are case-insensitive, so they are sent in lower case.
var replayHeaders = []string{IdempotencyHeader, "x-idempotency-key"}

// credentialHeaderPattern matches the conventional names of credentials. It excludes names such as X-Card-Token and
// X-Customer-Key, which select what a request acts on.
var credentialHeaderPattern = regexp.MustCompile(
	`(^|-)(auth|authorization|authentication|cookie|dpop|secret|password|signature|signature-input|hmac|apikey|` +
		`(api|access|auth|functions|subscription)-key|(access|api|auth|csrf|private|security|session|vault|xsrf)-token)$`)

// transmissionHeaders describe one transmission of a request, and so change when it is repeated.
var transmissionHeaders = []string{"date", "x-amz-date", "x-ms-date", "traceparent", "tracestate"}

// IsIdentifyingHeader reports whether two requests that differ in the header, named in lower case, are different requests.
func IsIdentifyingHeader(name string) bool {
	return !credentialHeaderPattern.MatchString(name) && !slices.Contains(transmissionHeaders, name)
}

func setHeaders(request *http.Request, header abi.Header, policy Policy) error {
	request.Header.Set("User-Agent", "sluice")
	for name, values := range header {
		switch {
		// An upgraded connection would outlive the request's timeout.
		case !httpguts.ValidHeaderFieldName(name) || name == "upgrade" || !httpguts.ValidHeaderFieldValue(strings.Join(values, "")):
			return newPermanentError(`the header %.40q cannot be sent: write "Name: value" on one line, and do not ask for an upgrade`, name)
		case name == "host":
			if err := policy.checkHostHeader(request.URL, values); err != nil {
				return err
			}
			request.Host = values[0]
		case slices.Contains(replayHeaders, name):
			request.Header[name] = values
		default:
			request.Header[http.CanonicalHeaderKey(name)] = values
		}
	}
	return nil
}

// checkHostHeader applies the policy to a Host header, since a shared server routes by it.
// A value without a port is checked at the port of target.
func (p Policy) checkHostHeader(target *url.URL, values []string) error {
	authority, err := url.Parse("//" + values[0])
	if len(values) > 1 || err != nil || authority.Host != values[0] || authority.Hostname() == "" || !httpguts.ValidHostHeader(values[0]) {
		return newPermanentError(`the Host header %.256q is invalid: send one value, such as "api.example.com" or "api.example.com:8443"`, strings.Join(values, ", "))
	}
	authority.Scheme = target.Scheme
	if authority.Port() == "" {
		authority.Host = net.JoinHostPort(authority.Hostname(), target.Port())
	}
	if err := p.checkURL(authority); err != nil {
		return newPermanentError("the Host header cannot be sent: %w", err)
	}
	return nil
}
