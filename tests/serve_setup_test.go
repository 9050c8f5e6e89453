package tests

import (
	"compress/gzip"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/tests/harness"
)

func writeSelfSigned(t *testing.T, certFile, keyFile string, modified time.Time) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(rand.Reader)
	harness.RequireNoError(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	harness.RequireNoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	harness.RequireNoError(t, err)
	for file, block := range map[string]*pem.Block{certFile: {Type: "CERTIFICATE", Bytes: cert}, keyFile: {Type: "PRIVATE KEY", Bytes: key}} {
		harness.RequireNoError(t, os.WriteFile(file, pem.EncodeToMemory(block), 0o600))
		harness.RequireNoError(t, os.Chtimes(file, modified, modified))
	}
}

func TestServeOverTLS(t *testing.T) {
	t.Parallel()
	cert, key := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	writeSelfSigned(t, cert, key, time.Now().Add(-time.Hour))
	node := harness.Start(t, harness.Options{Args: []string{"--tls-cert", cert, "--tls-key", key}})
	node.Log.WaitForMatch(t, `console=https://127\.0\.0\.1:\d+/`)
	sh := node.Shell()
	expectOutput(t, sh.Run(t, "deploy", writeTempFile(t, "echo.wasm", buildEchoModule(t))), 1, "", "--ca-cert")
	expectOutput(t, sh.Run(t, "deploy", writeTempFile(t, "echo.wasm", buildEchoModule(t)), "--ca-cert", cert), 0, "deployed echo", "")
	writeSelfSigned(t, cert, key, time.Now())
	expectOutput(t, sh.Run(t, "whoami", "--ca-cert", cert), 0, "default", "")
	expectOutput(t, sh.Run(t, "whoami", "--ca-cert", key), 1, "", "holds no certificate")
	expectOutput(t, harness.Shell{}.Run(t, "serve", "--listen", "127.0.0.1:0", "--tls-cert", cert), 1, "", "give both")
}

func TestSpansReachTheCollectorByShutdown(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	batches := make(chan *tracepb.TracesData, 16)
	collector := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		var body []byte
		unpacked, err := gzip.NewReader(r.Body)
		if err == nil {
			body, err = io.ReadAll(unpacked)
		}
		batch := new(tracepb.TracesData)
		if err != nil || proto.Unmarshal(body, batch) != nil || r.URL.Path != "/v1/traces" || r.Header.Get("Api-Key") != "a b" {
			t.Errorf("got %s with %v, %v", r.URL, r.Header, err)
		}
		batches <- batch
	}))
	defer collector.Close()
	node := harness.Start(t, harness.Options{Env: []string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.URL, "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=", "OTEL_EXPORTER_OTLP_HEADERS=api-key=a%20b",
		"OTEL_EXPORTER_OTLP_COMPRESSION=gzip", "OTEL_SERVICE_NAME=billing", "OTEL_BSP_SCHEDULE_DELAY=3600000",
	}})
	node.Deploy("echo", buildEchoModule(t))
	const traceID, parentID = "0123456789abcdef0123456789abcdef", "0123456789abcdef"
	request, err := http.NewRequestWithContext(harness.NewContext(t), http.MethodPost, node.URL+"/v1/channels/echo/call", nil)
	harness.RequireNoError(t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + harness.Token}, "Traceparent": {"00-" + traceID + "-" + parentID + "-01"}}
	response, err := http.DefaultClient.Do(request)
	harness.RequireNoError(t, err)
	harness.RequireNoError(t, response.Body.Close())
	node.Stop()

	if len(batches) != 1 {
		t.Fatalf("the collector got %d batches, expected 1", len(batches))
	}
	service := (<-batches).ResourceSpans[0]
	span := service.ScopeSpans[0].Spans[0]
	if !strings.Contains(service.Resource.String(), "billing") || !strings.Contains(span.Name, "echo") ||
		hex.EncodeToString(span.TraceId) != traceID || hex.EncodeToString(span.ParentSpanId) != parentID {
		t.Errorf("got %v", service)
	}
}
