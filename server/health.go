package server

import (
	"context"
	"net/http"
	"time"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
)

// readyTimeout is short enough that a probe gets a response about a stalled store before its own timeout.
const readyTimeout = 2 * time.Second

const redactedCause = "ask with the first token to learn why"

func checkAlive(rc *requestContext) error {
	return rc.sendJSON(http.StatusOK, api.Health{Status: "alive"})
}

// checkReady responds with 200 even while the store rejects new messages, since the node must stay reachable for calls and to drain its queues.
func checkReady(rc *requestContext) error {
	ctx, cancel := context.WithTimeout(rc.context(), readyTimeout)
	defer cancel()
	// The route is public, and a cause may contain the store's address.
	isRootCaller := func() bool {
		identified, err := rc.server.authenticate(rc.request)
		return err == nil && identified.Root
	}
	health, err := rc.rt.StoreHealth(ctx)
	if err == nil {
		response := api.Readiness{Status: "ready", Durability: health.Durability, WriteRefusal: health.WriteRefusal, DataLoss: health.DataLoss}
		if health.WriteRefusal != "" {
			response.Status = "degraded"
			if !isRootCaller() {
				response.WriteRefusal = redactedCause
			}
		}
		if sources := rc.rt.ListSources(); len(sources) > 0 && isRootCaller() {
			response.Sources = sources
		}
		return rc.sendJSON(http.StatusOK, response)
	}
	code := runtime.CodeOf(err)
	if httpStatusByCode[code] != http.StatusServiceUnavailable {
		code = runtime.ErrUnavailable
	}
	if !isRootCaller() {
		return code.Errorf("this node cannot store a message now: %s", redactedCause)
	}
	return code.Errorf("%w", err)
}
