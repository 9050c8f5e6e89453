package server_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server"
)

// startLossyServer handles every request, but drops the first response and replaces the
// second with a proxy's 503. lostBodies receives the bodies of both.
func startLossyServer(t *testing.T) (url string, lostBodies chan string) {
	return startLossyServerOn(t, openRuntime(t))
}

func startLossyServerOn(t *testing.T, rt *runtime.Runtime) (url string, lostBodies chan string) {
	handler, lostBodies := server.New(rt, server.Config{Token: token}), make(chan string, 2)
	httpServer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if len(lostBodies) == cap(lostBodies) {
			handler.ServeHTTP(w, r)
			return
		}
		recorder := httptest.NewRecorder()
		handler.ServeHTTP(recorder, r)
		lostBodies <- recorder.Body.String()
		if len(lostBodies) == 1 {
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	t.Cleanup(httpServer.Close)
	return httpServer.URL, lostBodies
}

func TestClientRetriesEmitWithoutQueueingTwice(t *testing.T) {
	url, lostBodies := startLossyServer(t)
	id, err := newClient(t, url).Emit(t.Context(), "echo", runtime.Message{Document: []byte("once")})
	requireNoError(t, err)
	for range cap(lostBodies) {
		if body := <-lostBodies; !strings.Contains(body, id) {
			t.Errorf("an earlier attempt got the response %s, expected the ID %s", body, id)
		}
	}
}

func TestClientNeverRetriesCall(t *testing.T) {
	url, lostBodies := startLossyServer(t)
	c := newClient(t, url)
	for calls := 1; calls <= cap(lostBodies); calls++ {
		if _, err := c.Call(t.Context(), "echo", runtime.Message{}); err == nil || len(lostBodies) != calls {
			t.Errorf("%d calls ran %d times, with the error %v", calls, len(lostBodies), err)
		}
	}
}
