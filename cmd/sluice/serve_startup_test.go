package main

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
)

func TestOnlyHealthzRespondsDuringStartup(t *testing.T) {
	for startupErr, expected := range map[error]int{nil: http.StatusOK, errors.New("bad manifest"): http.StatusServiceUnavailable} {
		synctest.Test(t, func(t *testing.T) {
			gate := newStartupGate()
			handler := gate.wrap(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
			getStatus := func(path string) int {
				response := httptest.NewRecorder()
				handler.ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil))
				return response.Code
			}
			delayed := make(chan int, 1)
			go func() { delayed <- getStatus("/v1/channels") }()
			synctest.Wait()
			if alive, ready := getStatus("/healthz"), getStatus("/readyz"); alive != http.StatusOK || ready != http.StatusServiceUnavailable || len(delayed) != 0 {
				t.Errorf("got /healthz %d, /readyz %d and %d other responses, expected 200, 503 and 0", alive, ready, len(delayed))
			}
			gate.finish(startupErr)
			if got := <-delayed; got != expected {
				t.Errorf("after the start-up error %v: got %d, expected %d", startupErr, got, expected)
			}
		})
	}
}
