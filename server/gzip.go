package server

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// maxGzipOverhead is how far the compressed bytes may exceed twice the decompressed ones. Empty blocks
// produce no output, so without this bound no size limit would end a stream of them.
const maxGzipOverhead = 1 << 20

var errGzipOverhead = errors.New("the stream is far larger than its content")

// decodeContent replaces a request body that has Content-Encoding: gzip with its content, of unknown length.
// Every size limit and memory charge then applies to the decompressed bytes.
func (rc *requestContext) decodeContent() {
	if hasGzipEncoding(rc.request.Header) {
		rc.removeContentEncoding()
		rc.request.Body = io.NopCloser(&gzipBody{source: gzipSource{body: rc.request.Body}, response: rc.echo.Response()})
		rc.request.ContentLength = -1
	}
}

func hasGzipEncoding(header http.Header) bool {
	values := header["Content-Encoding"]
	return len(values) == 1 && (strings.EqualFold(values[0], "gzip") || strings.EqualFold(values[0], "x-gzip"))
}

// removeContentEncoding replaces the request with a copy that has no Content-Encoding. net/http still reads the original's Body and ContentLength.
func (rc *requestContext) removeContentEncoding() {
	rc.request = rc.request.Clone(rc.request.Context())
	rc.request.Header.Del("Content-Encoding")
}

// gzipBody decompresses a request body. It reads nothing until the first Read.
type gzipBody struct {
	source   gzipSource
	reader   *gzip.Reader
	response http.ResponseWriter
}

func (b *gzipBody) Read(p []byte) (n int, err error) {
	if b.reader == nil {
		if b.reader, err = gzip.NewReader(&b.source); errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
	}
	if err == nil {
		n, err = b.reader.Read(p)
		b.source.decompressedBytes += int64(n)
	}
	switch {
	case err == nil:
		return n, nil
	case errors.Is(err, io.EOF):
		// The compressed body may have ended several reads ago, and a deadline set since then would cancel the request.
		_ = http.NewResponseController(b.response).SetReadDeadline(time.Time{}) // A writer without deadlines has none to clear.
		return n, io.EOF
	}
	return n, fmt.Errorf("decompressing Content-Encoding gzip: %w", err)
}

// gzipSource reads a compressed body, and enforces maxGzipOverhead.
type gzipSource struct {
	body                               io.Reader
	compressedBytes, decompressedBytes int64
}

func (s *gzipSource) Read(p []byte) (int, error) {
	if s.compressedBytes > 2*s.decompressedBytes+maxGzipOverhead {
		return 0, errGzipOverhead
	}
	n, err := s.body.Read(p)
	s.compressedBytes += int64(n)
	return n, err
}
