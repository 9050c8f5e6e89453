package server

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"testing"
	"time"
)

func TestResponseHasExactContentLength(t *testing.T) {
	t.Parallel()
	s := &server{config: Config{ClientTimeout: time.Minute}}
	for _, usesHTTP2 := range []bool{false, true} {
		httpServer := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			size, _ := strconv.Atoi(r.URL.RawQuery)
			setBodyHeaders(w.Header(), "text/csv", 1<<30) // A download that fails before its first byte leaves these.
			// The error is ignored, since HTTP/2 closes the stream of a HEAD request after the headers.
			_ = s.sendBytes(w, http.StatusOK, "text/plain", make([]byte, size))
		}))
		httpServer.EnableHTTP2 = usesHTTP2
		httpServer.StartTLS()
		t.Cleanup(httpServer.Close)
		for _, method := range []string{http.MethodGet, http.MethodHead} {
			for _, size := range []int64{0, 1, maxImplicitLength, maxImplicitLength + 1, 2*maxImplicitLength + 1} {
				request, _ := http.NewRequestWithContext(t.Context(), method, httpServer.URL+"?"+strconv.FormatInt(size, 10), nil)
				response, err := httpServer.Client().Do(request)
				if err != nil {
					t.Fatal(err)
				}
				_, err = io.Copy(io.Discard, response.Body)
				_ = response.Body.Close()
				if err != nil || response.ContentLength != size {
					t.Errorf("%s over %s: got Content-Length %d and error %v, expected %d", method, response.Proto, response.ContentLength, err, size)
				}
			}
		}
	}
}

func TestDefaultDateFollowsClock(t *testing.T) {
	t.Parallel()
	start := time.Date(2027, time.January, 1, 0, 59, 59, 0, time.FixedZone("UTC+1", 3600))
	for _, step := range []struct {
		offset   time.Duration
		expected string
	}{
		{0, "Thu, 31 Dec 2026 23:59:59 GMT"},
		{time.Second - 1, "Thu, 31 Dec 2026 23:59:59 GMT"},
		{time.Second, "Fri, 01 Jan 2027 00:00:00 GMT"},
		{-time.Hour, "Thu, 31 Dec 2026 22:59:59 GMT"},
	} {
		header := http.Header{}
		setDefaultDate(header, start.Add(step.offset))
		if got := header["Date"]; !slices.Equal(got, []string{step.expected}) {
			t.Errorf("after %s: got %q, expected %q", step.offset, got, step.expected)
		}
	}
}

func TestDefaultDateKeepsExistingHeader(t *testing.T) {
	t.Parallel()
	// net/http documents a nil value as the way to suppress the header.
	for _, values := range [][]string{{"Sun, 06 Nov 1994 08:49:37 GMT"}, nil} {
		header := http.Header{"Date": values}
		setDefaultDate(header, time.Now())
		if got := header["Date"]; !slices.Equal(got, values) {
			t.Errorf("got %q, expected %q", got, values)
		}
	}
}
