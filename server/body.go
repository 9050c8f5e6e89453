package server

import (
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/strictjson"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
)

const (
	// minBytesPerSecond is the minimum transfer rate of a request or response body.
	minBytesPerSecond = 16 << 10
	// maxBufferedEmitBytes is the size up to which an emit's body is buffered without checking whether it is a record file.
	maxBufferedEmitBytes = 64 << 10
)

// computeDeadline returns the time by which a transfer that began at start must have moved byteCount bytes.
func (s *server) computeDeadline(start time.Time, byteCount int) time.Time {
	return start.Add(s.config.ClientTimeout + time.Duration(byteCount/minBytesPerSecond)*time.Second)
}

// extendReadDeadline sets the read deadline for a body of which receivedBytes have arrived. net/http clears it at the end of the body.
func (s *server) extendReadDeadline(w http.ResponseWriter, start time.Time, receivedBytes int) {
	// The error means that w does not support deadlines, so it has no connection to hold open.
	_ = http.NewResponseController(w).SetReadDeadline(s.computeDeadline(start, receivedBytes))
}

// bodyReader reads a request body and enforces minBytesPerSecond. Its errors have error codes.
type bodyReader struct {
	rc *requestContext
	// start is advanced by the time between reads, which is the server's delay and not the client's.
	start, lastRead time.Time
	receivedBytes   int
	isAtEOF         bool
}

// openBody returns a reader of the request body. bodyName describes the body in errors.
func (rc *requestContext) openBody(bodyName string) (bodyReader, error) {
	if encoding := strings.Join(rc.request.Header["Content-Encoding"], ", "); encoding != "" && !strings.EqualFold(encoding, "identity") {
		return bodyReader{}, runtime.ErrInvalid.Errorf("Content-Encoding %.64q is not supported: send the %s uncompressed, or with gzip", encoding, bodyName)
	}
	return rc.newBodyReader(), nil
}

func (rc *requestContext) newBodyReader() bodyReader {
	if !rc.mayWaitForMemory() {
		return bodyReader{rc: rc} // A small body keeps the deadline that ServeHTTP has set.
	}
	now := time.Now()
	// HTTP/2 cannot resume a body whose deadline has passed during the wait.
	rc.server.extendReadDeadline(rc.echo.Response(), now.Add(runtime.MaxMemoryWait), 0)
	return bodyReader{rc: rc, start: now, lastRead: now}
}

func (r *bodyReader) Read(p []byte) (n int, err error) {
	// A deadline set after EOF would never be cleared, and would cancel the request.
	if r.rc.mayWaitForMemory() && !r.isAtEOF {
		r.start = r.start.Add(time.Since(r.lastRead))
		r.rc.server.extendReadDeadline(r.rc.echo.Response(), r.start, r.receivedBytes)
		defer func() { r.lastRead = time.Now() }()
	}
	n, err = r.rc.request.Body.Read(p)
	r.rc.isBodyStarted, r.rc.isBodyEnded = true, err != nil
	r.receivedBytes, r.isAtEOF = r.receivedBytes+n, errors.Is(err, io.EOF)
	switch {
	case err == nil || r.isAtEOF:
		return n, err
	case errors.Is(err, os.ErrDeadlineExceeded):
		return n, api.ErrTooSlow.Errorf("the body arrived too slowly: send at least %s a second", runtime.Size(minBytesPerSecond))
	}
	return n, runtime.ErrInvalid.Errorf("the body is incomplete (%w): send it again", err)
}

// readBody reads up to limit bytes of the request body, and charges them to the tenant until the request ends.
func (rc *requestContext) readBody(bodyName string, limit runtime.Size) ([]byte, error) {
	source, err := rc.openBody(bodyName)
	if err != nil {
		return nil, err
	}
	declaredSize := rc.request.ContentLength
	if declaredSize > int64(limit) {
		return nil, newTooLargeError(bodyName, limit)
	}
	var memory *runtime.MemoryReservation
	if rc.mayWaitForMemory() {
		memory = rc.getReservation()
	}
	body, err := memory.ReadAll(&source, declaredSize, int64(limit)+1)
	if int64(len(body)) > int64(limit) {
		return nil, newTooLargeError(bodyName, limit)
	}
	return body, err
}

// readJSON reads up to limit bytes of the request body, and decodes them strictly.
func (rc *requestContext) readJSON[T any](bodyName string, limit runtime.Size) (value T, err error) {
	body, err := rc.readBody(bodyName, limit)
	if err != nil {
		return value, err
	}
	if err := rc.reserveDecoded(body); err != nil {
		return value, err
	}
	return decodeJSON[T](bodyName, body)
}

func decodeJSON[T any](bodyName string, body []byte) (value T, err error) {
	if err := strictjson.Decode(body, &value); err != nil {
		return value, runtime.ErrInvalid.Errorf("%s: %w", bodyName, err)
	}
	return value, nil
}

// maxEnvelopeSize is the size limit of a JSON body that holds one message, allowing for base64 and escapes.
func (rc *requestContext) maxEnvelopeSize() runtime.Size {
	limits := rc.rt.Limits()
	return 2*(limits.Document+limits.Registers) + 64*runtime.KiB
}

func newTooLargeError(bodyName string, limit runtime.Size) error {
	return runtime.ErrTooLarge.Errorf("the body is past the %s limit of %s: send less", bodyName, limit)
}
