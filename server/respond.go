package server

import (
	"encoding/json/v2"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/jsoncodec"
	"github.com/sluice/sluice/server/api"
)

// Any body may contain a guest's output. These header values stop a browser from executing it.
var (
	noSniffing = []string{"nosniff"}
	noScripts  = []string{"sandbox; default-src 'none'"}
)

// setBodyHeaders sets the headers that describe a response body, and its date. A size of -1 sets no Content-Length.
func setBodyHeaders(header http.Header, contentType string, size int64) {
	header["Content-Type"] = []string{contentType}
	if size >= 0 {
		header["Content-Length"] = []string{strconv.FormatInt(size, 10)}
	} else {
		delete(header, "Content-Length") // A problem may replace a download that failed before its first byte.
	}
	header["X-Content-Type-Options"] = noSniffing
	header["Content-Security-Policy"] = noScripts
	setDefaultDate(header, time.Now())
}

// maxImplicitLength is the size up to which net/http buffers a response body, and adds its Content-Length faster than a handler can.
const maxImplicitLength = 2048

func (s *server) sendBytes(response http.ResponseWriter, status int, contentType string, body []byte) error {
	size := int64(len(body))
	if size > 0 && size <= maxImplicitLength {
		size = -1
	}
	setBodyHeaders(response.Header(), contentType, size)
	// A smaller body fits in the socket buffer, so writing it does not block on the client.
	if len(body) >= minBytesPerSecond {
		_ = http.NewResponseController(response).SetWriteDeadline(s.computeDeadline(time.Now(), len(body)))
	}
	response.WriteHeader(status)
	_, err := response.Write(body)
	return err
}

func (rc *requestContext) sendJSON[T any](status int, value T) error {
	return rc.sendJSONAs(status, api.TypeJSON, value)
}

// sendJSONAs does not escape <, > and &, since the escapes could make a document six times larger.
func (rc *requestContext) sendJSONAs[T any](status int, contentType string, value T) error {
	response := &jsonResponse{stream: bodyWriter{rc: rc}, status: status, contentType: contentType}
	if err := json.MarshalWrite(response, value, jsoncodec.Options); err != nil {
		return err
	}
	return response.finish()
}

// maxBufferedJSON is the size past which a JSON response is sent as it is encoded, without a Content-Length.
const maxBufferedJSON = 64 << 10

// jsonResponse buffers a small response and streams a large one.
type jsonResponse struct {
	status      int
	contentType string
	buffer      []byte
	// stream.start is zero until the headers are sent.
	stream bodyWriter
}

func (r *jsonResponse) Write(p []byte) (int, error) {
	if r.stream.start.IsZero() {
		if len(r.buffer)+len(p) <= maxBufferedJSON {
			r.buffer = append(slices.Grow(r.buffer, len(p)+len("\n")), p...)
			return len(p), nil
		}
		response := r.stream.rc.echo.Response()
		setBodyHeaders(response.Header(), r.contentType, -1)
		response.WriteHeader(r.status)
		r.stream.start = time.Now()
		if _, err := r.stream.Write(r.buffer); err != nil {
			return 0, err
		}
	}
	return r.stream.Write(p)
}

func (r *jsonResponse) finish() error {
	if rc := r.stream.rc; r.stream.start.IsZero() {
		return rc.server.sendBytes(rc.echo.Response(), r.status, r.contentType, append(r.buffer, '\n'))
	}
	_, err := r.stream.Write([]byte{'\n'})
	return err
}

// sendResult returns err if it is not nil, and otherwise responds with 200 and value.
func (rc *requestContext) sendResult[T any](value T, err error) error {
	if err != nil {
		return err
	}
	return rc.sendJSON(http.StatusOK, value)
}

func (rc *requestContext) sendList[T any](items []T, err error) error {
	return rc.sendResult(api.NewList(items), err)
}

// sendSecret responds with 201 and value, which contains a secret and so must not be cached.
func (rc *requestContext) sendSecret[T any](value T, err error) error {
	if err != nil {
		return err
	}
	rc.echo.Response().Header().Set("Cache-Control", "no-store")
	return rc.sendJSON(http.StatusCreated, value)
}

// sendNoContent returns err if it is not nil, and otherwise responds with 204.
func (rc *requestContext) sendNoContent(err error) error {
	if err != nil {
		return err
	}
	return rc.echo.NoContent(http.StatusNoContent)
}
