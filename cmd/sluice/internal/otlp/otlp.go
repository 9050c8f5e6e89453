// Package otlp configures trace export to an OpenTelemetry collector from the standard OTEL_* variables.
package otlp

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/sluice/sluice/cmd/sluice/internal/certs"
)

const (
	envPrefix        = "OTEL_EXPORTER_OTLP_"
	maxResponseBytes = 64 << 10
)

// retryConfig starts sooner than the library's default of 5 s, so that a retry fits in the flush at shutdown.
var retryConfig = otlptracehttp.RetryConfig{Enabled: true, InitialInterval: 500 * time.Millisecond, MaxInterval: 4 * time.Second, MaxElapsedTime: 30 * time.Second}

// NewTracerProvider returns a provider that exports to the configured endpoint. It returns nil if
// tracing is disabled or no endpoint is set: the library's default endpoint, localhost, is never used.
func NewTracerProvider(ctx context.Context, version string) (*sdktrace.TracerProvider, error) {
	if getSetting("ENDPOINT") == "" || strings.EqualFold(getEnv("OTEL_SDK_DISABLED"), "true") || getEnv("OTEL_TRACES_EXPORTER") == "none" {
		return nil, nil
	}
	exporter, err := newExporter(ctx)
	if err != nil {
		return nil, err
	}
	service, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "sluice"), attribute.String("service.version", version)),
		resource.WithTelemetrySDK(), resource.WithHost(), resource.WithFromEnv())
	if errors.Is(err, resource.ErrPartialResource) {
		return nil, errors.New("OTEL_RESOURCE_ATTRIBUTES is malformed: write name=value,name=value")
	} else if err != nil {
		return nil, err
	}
	return sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(service)), nil
}

func getEnv(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// getSetting returns OTEL_EXPORTER_OTLP_TRACES_<name>, or OTEL_EXPORTER_OTLP_<name> if that is empty.
func getSetting(name string) string {
	return cmp.Or(getEnv(envPrefix+"TRACES_"+name), getEnv(envPrefix+name))
}

// newExporter rejects malformed variables, which the library would replace with its defaults.
// Errors omit the values, because a URL or a header may contain a key.
func newExporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	endpoint, err := url.Parse(cmp.Or(getEnv(envPrefix+"TRACES_ENDPOINT"), strings.TrimRight(getSetting("ENDPOINT"), "/")+"/v1/traces"))
	if err != nil || (endpoint.Scheme != "http" && endpoint.Scheme != "https") || endpoint.Host == "" {
		return nil, errors.New(envPrefix + "ENDPOINT is malformed: write it like http://localhost:4318")
	}
	if protocol := getSetting("PROTOCOL"); protocol != "" && protocol != "http/protobuf" {
		return nil, errors.New(envPrefix + "PROTOCOL must be http/protobuf: use the collector's HTTP port, which is 4318 by default")
	}
	for header := range strings.SplitSeq(getSetting("HEADERS"), ",") {
		_, value, hasValue := strings.Cut(header, "=")
		if _, err := url.PathUnescape(value); header != "" && (!hasValue || err != nil) {
			return nil, errors.New(envPrefix + "HEADERS is malformed: write name=value,name=value, with the values percent-encoded")
		}
	}
	client, err := newHTTPClient(endpoint)
	if err != nil {
		return nil, err
	}
	return otlptracehttp.New(ctx,
		// The library quotes its URL in errors, so only endpointTransport gets the parts that may contain a key.
		otlptracehttp.WithEndpointURL(endpoint.Scheme+"://"+endpoint.Host),
		// client has the TLS settings. The library would reject its own copy for an http:// endpoint.
		otlptracehttp.WithHTTPClient(client), otlptracehttp.WithTLSClientConfig(nil),
		otlptracehttp.WithRetry(retryConfig), otlptracehttp.WithMaxResponseSize(maxResponseBytes))
}

// newHTTPClient returns a client that follows no redirect, which could send the headers to another host.
func newHTTPClient(endpoint *url.URL) (*http.Client, error) {
	timeoutMillis, err := strconv.ParseUint(cmp.Or(getSetting("TIMEOUT"), "10000"), 10, 31)
	if err != nil {
		return nil, errors.New(envPrefix + "TIMEOUT must be a number of milliseconds")
	}
	transport, err := certs.NewTransport(getSetting("CERTIFICATE"))
	if err != nil {
		return nil, fmt.Errorf(envPrefix+"CERTIFICATE: %w", err)
	}
	if certFile := getSetting("CLIENT_CERTIFICATE"); certFile != "" {
		keyPair, err := tls.LoadX509KeyPair(certFile, getSetting("CLIENT_KEY"))
		if err != nil {
			return nil, fmt.Errorf(envPrefix+"CLIENT_CERTIFICATE and CLIENT_KEY: %w", err)
		}
		transport.TLSClientConfig.Certificates = []tls.Certificate{keyPair}
	}
	return &http.Client{
		Transport: endpointTransport{endpoint, transport}, Timeout: time.Duration(timeoutMillis) * time.Millisecond, //nolint:gosec // It has 31 bits.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, nil
}

// endpointTransport sends every request to endpoint, including its query and user information, which the library drops.
type endpointTransport struct {
	endpoint *url.URL
	base     http.RoundTripper
}

func (t endpointTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.URL = t.endpoint
	if user := t.endpoint.User; user != nil && request.Header.Get("Authorization") == "" {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	return t.base.RoundTrip(request)
}
