package server_test

import (
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testwait"
	"github.com/sluice/sluice/runtime"
)

func TestLimitedCallGets429WithRetryAfter(t *testing.T) {
	f := newFixture(t)
	f.send("PATCH /v1/channels/echo", `{"rateLimit": {"limit": 1, "period": "1h"}}`).assert(t, http.StatusOK, `"rateLimit"`)
	f.send("POST /v1/channels/echo/call", "document").assert(t, http.StatusOK, "document")
	response := f.send("POST /v1/channels/echo/call", "document")
	response.assertProblem(t, http.StatusTooManyRequests, runtime.ErrLimited, "is at its rateLimit")
	if seconds, _ := strconv.Atoi(response.header.Get("Retry-After")); seconds < 3000 || seconds > 3610 {
		t.Errorf("Retry-After is %d, expected about %v", seconds, time.Hour.Seconds())
	}
	id := f.emit("echo/emit", "document")
	testwait.Until(t, "the client reads a limited status", func() bool {
		limited := must(f.client.Status(t.Context(), id)).Limited
		return limited != nil && limited.Reason == runtime.LimitedByRate
	})
}
