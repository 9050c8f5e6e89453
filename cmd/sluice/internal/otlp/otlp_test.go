package otlp

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

// setEnvironment replaces the OTEL_* variables with settings, each "NAME=value" without envPrefix.
func setEnvironment(t *testing.T, settings ...string) {
	t.Helper()
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(envPrefix+name, value)
	}
}

// exportSpan exports one span, whose name is invalid UTF-8, and returns the exporter's error.
func exportSpan(t *testing.T) error {
	t.Helper()
	provider, err := NewTracerProvider(t.Context(), "test")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = provider.Shutdown(t.Context()) }()
	_, span := provider.Tracer("test").Start(t.Context(), "caf\xe9")
	span.End()
	return provider.ForceFlush(t.Context())
}

func TestTracingIsOffWithoutEndpoint(t *testing.T) {
	setEnvironment(t, "HEADERS=api-key=a")
	if provider, err := NewTracerProvider(t.Context(), "test"); provider != nil || err != nil {
		t.Errorf("got %v and %v, expected no provider and no error", provider, err)
	}
}

func TestMalformedVariableDisablesTracing(t *testing.T) {
	collector := httptest.NewServer(http.NotFoundHandler())
	defer collector.Close()
	missingFile := filepath.Join(t.TempDir(), "missing.pem")
	for _, setting := range []string{
		"ENDPOINT=hunter2", "PROTOCOL=grpc", "HEADERS=hunter2", "HEADERS=a=hunter2%", "TIMEOUT=-1", "CERTIFICATE=" + missingFile, "CLIENT_CERTIFICATE=" + missingFile,
	} {
		setEnvironment(t, "ENDPOINT="+collector.URL, setting)
		name, _, _ := strings.Cut(setting, "=")
		provider, err := NewTracerProvider(t.Context(), "test")
		if provider != nil || err == nil || !strings.Contains(err.Error(), name) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v and %v, expected an error that names only the variable", setting, provider, err)
		}
	}
}

func TestMalformedResourceAttributesAreNamed(t *testing.T) {
	collector := httptest.NewServer(http.NotFoundHandler())
	defer collector.Close()
	setEnvironment(t, "ENDPOINT="+collector.URL)
	t.Setenv("OTEL_RESOURCE_ATTRIBUTES", "region")
	if provider, err := NewTracerProvider(t.Context(), "test"); provider != nil || err == nil || !strings.Contains(err.Error(), "OTEL_RESOURCE_ATTRIBUTES") {
		t.Errorf("got %v and %v, expected an error that names OTEL_RESOURCE_ATTRIBUTES", provider, err)
	}
}

func TestExportUsesWholeEndpointURL(t *testing.T) {
	requests := make(chan string, 2)
	handler := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		requests <- user + ":" + password + " " + r.RequestURI
	})
	secure, plain := httptest.NewTLSServer(handler), httptest.NewServer(handler)
	defer secure.Close()
	defer plain.Close()
	caFile := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, collector := range []*httptest.Server{secure, plain} {
		setEnvironment(t, "CERTIFICATE="+caFile, "TRACES_ENDPOINT="+strings.Replace(collector.URL, "//", "//user:password@", 1)+"/spans?key=1")
		if err := exportSpan(t); err != nil {
			t.Fatal(err)
		}
		if got, expected := <-requests, "user:password /spans?key=1"; got != expected {
			t.Errorf("got %q, expected %q", got, expected)
		}
	}
}

func TestRedirectFailsWithoutQuotingEndpointPath(t *testing.T) {
	var requestCount atomic.Int32
	collector := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requestCount.Add(1)
		http.Redirect(w, r, "/other", http.StatusTemporaryRedirect)
	}))
	defer collector.Close()
	setEnvironment(t, "ENDPOINT="+collector.URL+"/hunter2")
	if err := exportSpan(t); err == nil || strings.Contains(err.Error(), "hunter2") || requestCount.Load() != 1 {
		t.Errorf("got %v after %d requests, expected an error without the path after 1", err, requestCount.Load())
	}
}
