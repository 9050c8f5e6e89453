package overload

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"

	"github.com/sluice/sluice/server/api"
)

// request is one request of the busy tenant.
type request struct {
	method, path string
	// body is sent as the concatenation of its parts.
	body        []string
	isChunked   bool
	headerValue string
	// leavesResponseUnread holds the response until the context ends.
	leavesResponseUnread bool
}

// write encodes r by hand. net/http would copy or scan each large string, and the
// processor time for that would delay the probes, which share this process.
func (r request) write(connection net.Conn, token string) {
	// A failed write shows as a missing response, and an early response makes the rest fail.
	buffered := bufio.NewWriterSize(struct{ io.Writer }{connection}, 32<<10)
	defer buffered.Flush()
	fmt.Fprintf(buffered, "%s %s HTTP/1.1\r\nHost: overload\r\nAuthorization: Bearer %s\r\n%s: %s\r\nPadding: ", r.method, r.path, token, api.HeaderTenant, busyTenant)
	_, _ = buffered.WriteString(r.headerValue)
	var parts []io.Reader
	var length int
	for _, part := range r.body {
		parts, length = append(parts, strings.NewReader(part)), length+len(part)
	}
	// Without WriteTo, the parts are copied in small pieces.
	body := struct{ io.Reader }{io.MultiReader(parts...)}
	if !r.isChunked {
		fmt.Fprintf(buffered, "\r\nContent-Length: %d\r\n\r\n", length)
		_, _ = io.Copy(buffered, body)
		return
	}
	fmt.Fprint(buffered, "\r\nTransfer-Encoding: chunked\r\n\r\n")
	chunks := httputil.NewChunkedWriter(buffered)
	_, _ = io.Copy(chunks, body)
	_ = chunks.Close()
	fmt.Fprint(buffered, "\r\n")
}

// send returns the response's status, which is 0 if there was no whole response, and the start of its body.
func (n *Node) send(ctx context.Context, r request) (status int, start string, err error) {
	connection, err := new(net.Dialer).DialContext(ctx, "tcp", strings.TrimPrefix(n.url, "http://"))
	if err != nil {
		return 0, "", err
	}
	defer connection.Close()
	defer context.AfterFunc(ctx, func() { _ = connection.Close() })()
	go r.write(connection, n.Token)
	response, err := http.ReadResponse(bufio.NewReader(connection), nil)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	if r.leavesResponseUnread {
		<-ctx.Done()
		return response.StatusCode, "", nil
	}
	text, err := io.ReadAll(io.LimitReader(response.Body, 300))
	if err == nil {
		_, err = io.Copy(io.Discard, response.Body)
	}
	if err != nil {
		return 0, string(text), err
	}
	return response.StatusCode, string(text), nil
}
