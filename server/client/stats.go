package client

import (
	"cmp"
	"context"
	"net/http"

	"github.com/sluice/sluice/runtime/model"
	"github.com/sluice/sluice/server/api"
)

// Stats returns the tenant's queue depths, and the run counts of the node that serves the request.
func (c *Client) Stats(ctx context.Context) (model.Stats, error) {
	stats, err := c.fetchJSON[api.Stats](ctx, request{method: http.MethodGet, path: "/v1/stats"})
	return stats.Stats, err
}

// Health describes the store's durability. It returns an error if the node cannot accept messages now.
func (c *Client) Health(ctx context.Context) (durability string, err error) {
	health, err := c.StoreHealth(ctx)
	return health.Durability, cmp.Or(err, health.Err())
}

// StoreHealth returns the state of the node's store. It fails only if the store cannot be used at all, or the node is closing.
func (c *Client) StoreHealth(ctx context.Context) (api.Readiness, error) {
	return c.fetchJSON[api.Readiness](ctx, request{method: http.MethodGet, path: "/readyz"})
}

// Metrics returns the node's metrics in the Prometheus text format.
func (c *Client) Metrics(ctx context.Context) ([]byte, error) {
	return c.fetchBytes(ctx, "/metrics")
}

// OpenAPI returns the server's OpenAPI document.
func (c *Client) OpenAPI(ctx context.Context) ([]byte, error) {
	return c.fetchBytes(ctx, "/openapi.json")
}

func (c *Client) fetchBytes(ctx context.Context, path string) ([]byte, error) {
	response, err := c.sendWithRetries(ctx, request{method: http.MethodGet, path: path})
	if err == nil {
		err = response.err()
	}
	if err != nil {
		return nil, err
	}
	return response.body, nil
}
