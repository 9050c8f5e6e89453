package server

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"mime"
	"net/http"
	"strings"
	"time"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
)

const (
	// downloadBufferSize is the size of each write of a download.
	downloadBufferSize = 256 << 10
	// downloadMemoryBytes is the memory that a download holds: its buffer, and the stored chunk that fills it.
	downloadMemoryBytes = 3 * downloadBufferSize
)

func getPayload(rc *requestContext) error {
	name := rc.pathParam("ref")
	payload, err := rc.rt.Outcomes().Payload(rc.context(), name)
	if err != nil {
		return err
	}
	if id, isInput := strings.CutSuffix(name, "-input"); isInput && rc.Role == runtime.RoleSend {
		status, err := rc.rt.Outcomes().Describe(rc.context(), id)
		if err != nil {
			return err
		}
		if status.State == runtime.Cancelled {
			return newRoleError(rc.Role, []runtime.Role{runtime.RoleAdmin, runtime.RoleRead})
		}
	}
	if err := rc.getReservation().Grow(min(payload.Size(), downloadMemoryBytes)); err != nil {
		return err
	}
	// Read before sending the headers: after that, a failure can only truncate the body.
	file := bufio.NewReaderSize(payload, downloadBufferSize)
	if _, err := file.Peek(1); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if strings.HasPrefix(payload.ContentType, "text/csv") {
		name += ".csv"
	}
	header := rc.echo.Response().Header()
	setBodyHeaders(header, cmp.Or(payload.ContentType, api.TypeBytes), payload.Size())
	header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	// After a redrive, the same reference identifies a different file.
	header.Set("Cache-Control", "no-store")
	if rc.request.Method == http.MethodHead {
		return rc.echo.NoContent(http.StatusOK)
	}
	_, err = file.WriteTo(&bodyWriter{rc: rc, start: time.Now()})
	return err
}

// bodyWriter writes a response body and enforces minBytesPerSecond.
type bodyWriter struct {
	rc        *requestContext
	start     time.Time
	sentBytes int
}

func (w *bodyWriter) Write(p []byte) (int, error) {
	response := w.rc.echo.Response()
	w.sentBytes += len(p)
	// The error means that response does not support deadlines, so it has no connection to hold open.
	_ = http.NewResponseController(response).SetWriteDeadline(w.rc.server.computeDeadline(w.start, w.sentBytes))
	return response.Write(p)
}
