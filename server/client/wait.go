package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/internal/variadic"
	"github.com/sluice/sluice/runtime/model"
	"github.com/sluice/sluice/server/api"
)

// maxWaitRetryDelay is short, so that Wait reconnects soon after the server restarts.
const maxWaitRetryDelay = time.Second

// Wait consumes the oldest notification for key and returns it without timestamps, or returns nil
// after timeout. After a lost response or a server restart, it retries for the remaining time.
// It generates an idempotency key unless options has one, so a retry receives the notification of a lost response.
func (c *Client) Wait(ctx context.Context, config, key string, timeout time.Duration, options ...model.WaitOptions) (*model.Notification, error) {
	r := newMessageRequest(configPath(config)+"/wait", model.Message{})
	if err := r.setIdempotencyKey(variadic.Merge(options).IdempotencyKey); err != nil {
		return nil, err
	}
	// net/http retries a request that has the canonical header name, which would restart the full timeout.
	r.header = http.Header{strings.ToLower(api.HeaderIdempotencyKey): r.header[api.HeaderIdempotencyKey]}
	r.query.Set(abi.OptionKey, key)
	response, err := c.sendWaitWithRetries(ctx, r, timeout)
	if err != nil || response.status == http.StatusNoContent {
		return nil, err
	}
	id := response.header.Get(api.HeaderNotification)
	if id == "" {
		return nil, cmp.Or(response.err(), errors.New("the response has no notification ID, so it is not a Sluice server's: check the URL"))
	}
	return &model.Notification{ID: id, Config: config, Key: key, Data: response.body}, nil
}

// sendWaitWithRetries retries a wait until it gets a response. An attempt counts against Config.Attempts only if
// the server has never been reached, or after the deadline, when it only collects an already consumed notification.
func (c *Client) sendWaitWithRetries(ctx context.Context, r request, timeout time.Duration) (response, error) {
	deadline, wasReached, attemptCount := time.Now().Add(timeout), false, 0
	retrier := backoff.Retrier{InitialDelay: initialRetryDelay, MaxDelay: maxWaitRetryDelay}
	for {
		r.query.Set(abi.OptionTimeout, timeout.String())
		response, err := c.sendOnce(ctx, r)
		if err == nil && !response.isTransient() {
			return response, nil
		}
		wasReached = wasReached || err == nil || isConnectionLost(err)
		if !wasReached || timeout <= 0 {
			attemptCount++
		}
		if attemptCount >= c.attempts {
			return response, err
		}
		if err := sleepBeforeRetry(ctx, response, retrier.NextDelay()); err != nil {
			return response, err
		}
		timeout = max(0, time.Until(deadline).Round(time.Millisecond))
	}
}

// isConnectionLost reports whether err occurred after a connection was established.
func isConnectionLost(err error) bool {
	if opErr, ok := errors.AsType[*net.OpError](err); ok {
		return opErr.Op == "read" || opErr.Op == "write"
	}
	_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return !isUntrusted && !errors.Is(err, http.ErrSchemeMismatch)
}
