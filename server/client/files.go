package client

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/sluice/sluice/internal/variadic"
	"github.com/sluice/sluice/runtime/model"
)

// EmitFrom is like Emit, but streams document instead of sending message.Document.
// size is -1 if it is unknown. The request is retried only if size is known and
// document implements io.ReaderAt and io.Seeker, as *os.File does.
func (c *Client) EmitFrom(ctx context.Context, channel string, document io.Reader, size int64, message model.Message, options ...model.EmitOptions) (id string, err error) {
	r := newMessageRequest(channelPath(channel)+"/emit", message)
	r.body, r.stream = nil, newStream(document, size)
	return c.emit(ctx, r, variadic.Merge(options))
}

// stream is a request body that is not buffered in memory.
type stream struct {
	reader io.Reader
	size   int64
	// replayable is non-nil if the body can be sent more than once.
	replayable *io.SectionReader
}

func newStream(document io.Reader, size int64) *stream {
	s := &stream{reader: document, size: max(size, -1)}
	file, isSeekable := document.(interface {
		io.ReaderAt
		io.Seeker
	})
	if isSeekable && size >= 0 {
		if start, err := file.Seek(0, io.SeekCurrent); err == nil {
			s.replayable = io.NewSectionReader(file, start, size)
		}
	}
	return s
}

// open returns a separate reader for each attempt, since the transport may still be reading the previous one.
func (s *stream) open() io.Reader {
	if s.replayable == nil {
		return s.reader
	}
	return io.NewSectionReader(s.replayable.Outer())
}

// Payload is a file download. If the download is truncated, Read returns an error other than io.EOF.
type Payload struct {
	io.ReadCloser
	// Size is -1 if a proxy removed the Content-Length header.
	Size        int64
	ContentType string
}

// Payload opens the file that ref identifies: a status's PayloadRef or DocumentRef,
// or an item's InputRef. ctx also applies to reading the file. The caller must close it.
func (o Outcomes) Payload(ctx context.Context, ref string) (*Payload, error) {
	response, err := o.client.sendWithRetries(ctx, request{method: http.MethodGet, path: "/v1/payloads/" + url.PathEscape(ref), isDownload: true})
	if err != nil || response.payload != nil {
		return response.payload, err
	}
	return nil, cmp.Or(response.err(), fmt.Errorf("the response has status %d and is not a file: check the URL and any proxy", response.status))
}
