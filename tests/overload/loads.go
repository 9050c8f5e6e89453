package overload

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/sluice/sluice/runtime"
)

const (
	documentBytes = 16 << 20
	uploadBytes   = 60 << 20
)

// getPadding returns the text that all large bodies and headers share.
var getPadding = sync.OnceValue(func() string { return strings.Repeat("x", uploadBytes) })

// Load is many requests at once from one tenant with default caps.
type Load struct {
	Name string
	// Memory is the node's --memory.
	Memory runtime.Size
	// Count is the number of requests at full size, and TestCount a smaller number that still exceeds the cap on an unbounded node.
	Count, TestCount int

	// prepare, unless nil, runs before the node restarts.
	prepare    func(context.Context, *Node) error
	getRequest func(node *Node, index int) request
	// status is that of a request that is served. Any other but 429 is an error.
	status int
	// IsEndless is set if the requests never end by themselves, and their responses are never read.
	IsEndless bool
}

// MemoryCap is the resident size that the node must stay within.
func (l Load) MemoryCap() runtime.Size { return 2*l.Memory + 256*runtime.MiB }

func postDocument(path string, isChunked bool) func(*Node, int) request {
	return func(*Node, int) request {
		return request{method: http.MethodPost, path: path, body: []string{getPadding()[:documentBytes]}, isChunked: isChunked}
	}
}

func putModule(index int, parts ...string) request {
	return request{method: http.MethodPut, path: fmt.Sprintf("/v1/channels/upload-%d/module", index), body: parts}
}

func createExternalChannel(ctx context.Context, node *Node) error {
	_, err := node.busyClient.Channels().Put(ctx, "external", runtime.Settings{Processor: "external"})
	return err
}

// storeLargeMessage stores a message of documentBytes that no worker claims.
func storeLargeMessage(ctx context.Context, node *Node) (err error) {
	if err = createExternalChannel(ctx, node); err == nil {
		node.messageID, err = node.busyClient.Emit(ctx, "external", runtime.Message{Document: []byte(getPadding()[:documentBytes])})
	}
	return err
}

// Loads would each take an unbounded node past its cap, or keep it from serving another tenant.
var Loads = []Load{
	{Name: "calls", Memory: 128 * runtime.MiB, Count: 200, TestCount: 24, status: http.StatusOK, getRequest: postDocument("/v1/channels/echo/call", false)},
	{Name: "chunked-calls", Memory: 128 * runtime.MiB, Count: 200, TestCount: 24, status: http.StatusOK, getRequest: postDocument("/v1/channels/echo/call", true)},
	{Name: "emits", Memory: 128 * runtime.MiB, Count: 200, TestCount: 16, status: http.StatusAccepted, getRequest: postDocument("/v1/channels/echo/emit", false)},
	{Name: "batches", Memory: 128 * runtime.MiB, Count: 100, TestCount: 12, status: http.StatusAccepted, getRequest: func(*Node, int) request {
		return request{method: http.MethodPost, path: "/v1/emit", body: []string{`{"messages":[{"channel":"echo","document":"`, getPadding()[:documentBytes], `"}]}`}}
	}},
	{Name: "uploads", Memory: 128 * runtime.MiB, Count: 24, TestCount: 6, status: http.StatusOK, getRequest: func(_ *Node, index int) request {
		return putModule(index, makeModuleHead(index, uploadBytes), getPadding())
	}},
	{Name: "deep-patch", Memory: 128 * runtime.MiB, Count: 8, TestCount: 1, status: http.StatusRequestEntityTooLarge, getRequest: func(*Node, int) request {
		const depth = 9000
		opening := strings.Repeat(`{"description":"`+getPadding()[:40]+`","not":`, depth)
		return request{method: http.MethodPatch, path: "/v1/channels/echo", body: []string{`{"schema":`, opening, "{}", strings.Repeat("}", depth+1)}}
	}},
	{Name: "padded-module", Memory: 128 * runtime.MiB, Count: 8, TestCount: 1, status: http.StatusBadRequest, getRequest: func(_ *Node, index int) request {
		return putModule(index, makePaddedModule())
	}},
	{Name: "compilations", Memory: 128 * runtime.MiB, Count: 4, TestCount: 1, status: http.StatusOK, getRequest: func(_ *Node, index int) request {
		return putModule(index, makeCodeModule(index, 7<<20))
	}},
	{
		Name: "guest-memory", Memory: 512 * runtime.MiB, Count: 16, TestCount: 16, IsEndless: true, status: http.StatusOK,
		prepare: func(ctx context.Context, node *Node) error {
			if _, err := node.busyClient.Deploy(ctx, "fill-memory", []byte(makeMemoryFillModule()), ""); err != nil {
				return err
			}
			_, err := node.busyClient.Channels().Patch(ctx, "fill-memory", []byte(`{"concurrency":16,"timeout":"1h"}`))
			return err
		},
		getRequest: func(*Node, int) request {
			return request{method: http.MethodPost, path: "/v1/channels/fill-memory/call"}
		},
	},
	{
		Name: "unread-responses", Memory: 128 * runtime.MiB, Count: 200, TestCount: 30, IsEndless: true, status: http.StatusOK, prepare: storeLargeMessage,
		getRequest: func(node *Node, _ int) request {
			return request{method: http.MethodGet, path: "/v1/messages/" + node.messageID + "?input=true"}
		},
	},
	{
		Name: "headers", Memory: 128 * runtime.MiB, Count: 400, TestCount: 120, IsEndless: true, status: http.StatusNoContent, prepare: createExternalChannel,
		getRequest: func(*Node, int) request {
			return request{method: http.MethodPost, path: "/v1/channels/external/claim?wait=1m", headerValue: getPadding()[:3<<20]}
		},
	},
}
