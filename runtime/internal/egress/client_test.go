package egress

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/abi"
)

func newClientPool(t *testing.T) *ClientPool {
	clients := new(ClientPool)
	t.Cleanup(clients.Close)
	return clients
}

func startServer(t *testing.T, handler http.HandlerFunc) (host string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestUnsafeRequestIsNotReplayedOnBrokenConnections(t *testing.T) {
	const idleConnectionCount = 8
	for _, protocolMajor := range []int{1, 2} {
		for _, test := range []struct{ method, header, body string }{
			{"POST", IdempotencyHeader, "charge"}, {"POST", IdempotencyHeader, ""}, {"PATCH", "x-idempotency-key", "charge"}, {"DELETE", IdempotencyHeader, ""},
		} {
			t.Run(fmt.Sprint("HTTP", protocolMajor, test), func(t *testing.T) {
				var arrivals, warmups sync.WaitGroup
				var effectCount atomic.Int64
				var server *httptest.Server
				server = httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
					if r.Method == http.MethodGet {
						arrivals.Done()
						arrivals.Wait()
						return
					}
					if r.ProtoMajor != protocolMajor || r.Header.Get(test.header) != "key" {
						t.Errorf("got %s with %v, expected HTTP/%d with the key", r.Proto, r.Header, protocolMajor)
					}
					effectCount.Add(1)
					if protocolMajor == 2 {
						server.CloseClientConnections()
					}
					panic(http.ErrAbortHandler)
				}))
				server.EnableHTTP2 = protocolMajor == 2
				server.StartTLS()
				defer server.Close()
				clients, hosts := newClientPool(t), []string{server.Listener.Addr().String()}
				transport, _ := clients.getTransport(hosts)
				transport.TLSClientConfig = server.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
				arrivals.Add(idleConnectionCount)
				for range idleConnectionCount {
					warmups.Go(func() {
						if _, err := clients.Send(t.Context(), hosts, Request{URL: server.URL}); err != nil {
							t.Error(err)
						}
					})
				}
				warmups.Wait()
				_, err := clients.Send(t.Context(), hosts, Request{Method: test.method, URL: server.URL, Header: abi.Header{test.header: {"key"}}, Body: []byte(test.body)})
				if err == nil || effectCount.Load() != 1 {
					t.Errorf("got %d requests and the error %v, expected one request and an error", effectCount.Load(), err)
				}
			})
		}
	}
}

func TestCredentialsDoNotFollowCrossOriginRedirects(t *testing.T) {
	handler := func(w http.ResponseWriter, r *http.Request) {
		if target, isRedirect := strings.CutPrefix(r.URL.RawQuery, "to="); isRedirect {
			w.Header().Set("Location", target)
			w.WriteHeader(http.StatusTemporaryRedirect)
			return
		}
		r.Header.Del("Accept-Encoding")
		fmt.Fprint(w, slices.Sorted(maps.Keys(r.Header)))
	}
	origin, other := startServer(t, handler), startServer(t, handler)
	request := Request{
		Method: "POST", Body: []byte("order"), MaxBytes: 1000, Redact: strings.NewReplacer("s3cr3t", "").Replace,
		Header: abi.Header{
			"authorization": {"a"}, "cookie": {"b"}, "x-api-key": {"c"}, "x-anything": {"d"}, "accept": {"text/s3cr3t"},
			"content-type": {"text/plain"}, IdempotencyHeader: {"key"},
		},
	}
	const stripped = "[Content-Length Content-Type Idempotency-Key User-Agent]"
	clients, hosts := newClientPool(t), []string{origin, other}
	for target, expected := range map[string]string{
		"/":               "[Accept Authorization Content-Length Content-Type Cookie Idempotency-Key User-Agent X-Anything X-Api-Key]",
		"http://" + other: stripped,
		"http://" + other + "/?to=http://" + origin: stripped,
	} {
		request.URL = "http://" + origin + "/?to=" + target
		if answer, err := clients.Send(t.Context(), hosts, request); err != nil || string(answer.Data) != expected {
			t.Errorf("redirect to %s: got %s and the error %v, expected %s", target, answer.Data, err, expected)
		}
	}
	request.URL, request.Body = "http://"+origin+"/?to=http://"+other, []byte("client_secret=s3cr3t")
	if _, err := clients.Send(t.Context(), hosts, request); !errors.As(err, new(PermanentError)) || !strings.Contains(err.Error(), "contains a secret") {
		t.Errorf("got the error %v, expected a PermanentError about the body", err)
	}
}

func TestHostHeaderIsSentOnlyIfAllowed(t *testing.T) {
	handler := func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery != "" {
			http.Redirect(w, r, r.URL.RawQuery, http.StatusFound)
			return
		}
		fmt.Fprint(w, r.Host)
	}
	origin, other := startServer(t, handler), startServer(t, handler)
	clients, hosts := newClientPool(t), []string{origin, other, "api.test", "port.test:8443"}
	for _, test := range []struct {
		query    string
		values   []string
		expected string
	}{
		{"", []string{"api.test"}, "api.test"},
		{"", []string{"port.test:8443"}, "port.test:8443"},
		{"?/", []string{"api.test"}, "api.test"},
		{"?http://" + other, []string{"api.test"}, other},
		{"", []string{"admin.test"}, "allow.hosts"},
		{"", []string{"port.test"}, "allow.hosts"},
		{"", []string{"admin.test@api.test"}, "is invalid"},
		{"", []string{"api.test/path"}, "is invalid"},
		{"", []string{"api.test", "admin.test"}, "is invalid"},
		{"", []string{""}, "is invalid"},
	} {
		answer, err := clients.Send(t.Context(), hosts, Request{URL: "http://" + origin + "/" + test.query, Header: abi.Header{"host": test.values}, MaxBytes: 1000})
		if err == nil && string(answer.Data) != test.expected || err != nil && !strings.Contains(err.Error(), test.expected) {
			t.Errorf("%+v: got %q and the error %v", test, answer.Data, err)
		}
	}
}
