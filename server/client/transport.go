package client

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/propagation"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/internal/jsoncodec"
	"github.com/sluice/sluice/runtime/model"
	"github.com/sluice/sluice/server/api"
)

const (
	initialRetryDelay = 100 * time.Millisecond
	maxRetryDelay     = 10 * time.Second
)

type request struct {
	method, path string
	query        url.Values
	header       http.Header
	body         []byte
	// bodyPrefix has the registers that do not fit in headers. It is sent before body or stream.
	bodyPrefix string
	// stream, if non-nil, replaces body.
	stream *stream
	// isDownload leaves the body of a 200 response unread, in response.payload.
	isDownload bool
	// isIdempotent marks a write that is safe to retry without an idempotency key.
	isIdempotent bool
}

// isRetryable reports whether sending r twice has the same effect as sending it once.
func (r request) isRetryable() bool {
	if r.stream != nil && r.stream.replayable == nil {
		return false
	}
	return r.isIdempotent || r.method == http.MethodGet || r.header.Get(api.HeaderIdempotencyKey) != ""
}

// newPostRequest returns a POST whose body is value in JSON. value must not contain raw JSON, which could fail to encode.
func newPostRequest[T any](path string, value T) request {
	body, _ := json.Marshal(value, jsoncodec.Options)
	return request{method: http.MethodPost, path: path, header: newContentTypeHeader(api.TypeJSON), body: body}
}

// putResource stores resource at path, conditionally on revisions, and returns the server's description of it.
func (c *Client) putResource[Info, Resource any](ctx context.Context, path string, resource Resource, revisions []string) (info Info, err error) {
	body, err := json.Marshal(resource, jsoncodec.Options)
	if err != nil {
		return info, err
	}
	r := request{method: http.MethodPut, path: path, header: newContentTypeHeader(api.TypeJSON), body: body}
	return c.fetchJSON[Info](ctx, r.withPrecondition(revisions))
}

// newBase64Query returns a query that requests documents in base64, which preserves every byte.
func newBase64Query() url.Values { return url.Values{"base64": {"true"}} }

type response struct {
	status  int
	header  http.Header
	body    []byte
	payload *Payload
}

// isTransient reports whether the status indicates a temporary failure of the server or a proxy.
func (r response) isTransient() bool {
	switch r.status {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	return false
}

// err returns nil for a 2xx response, and otherwise the problem in its body.
func (r response) err() error {
	if r.status/100 == 2 {
		return nil
	}
	problem := new(api.Problem)
	if jsoncodec.Unmarshal(r.body, problem) != nil || problem.Code == "" {
		return fmt.Errorf("the server answered %d %s, %.200q: check its URL and any proxy", r.status, http.StatusText(r.status), r.body)
	}
	return problem
}

// fetchJSON sends r and decodes the JSON response.
func (c *Client) fetchJSON[T any](ctx context.Context, r request) (value T, err error) {
	response, err := c.sendWithRetries(ctx, r)
	if err != nil {
		return value, err
	}
	return response.decodeJSON[T]()
}

// execute sends r and discards the body of a successful response.
func (c *Client) execute(ctx context.Context, r request) error {
	response, err := c.sendWithRetries(ctx, r)
	if err != nil {
		return err
	}
	return response.err()
}

func (r response) decodeJSON[T any]() (value T, err error) {
	if err := r.err(); err != nil {
		return value, err
	}
	if err := jsoncodec.Unmarshal(r.body, &value); err != nil {
		return value, fmt.Errorf("the response is not a Sluice server's (%w): check the URL", err)
	}
	return value, nil
}

// sendWithRetries sends r and, if r is retryable, retries network errors and transient statuses with exponential backoff.
func (c *Client) sendWithRetries(ctx context.Context, r request) (response, error) {
	retrier := backoff.Retrier{InitialDelay: initialRetryDelay, MaxDelay: maxRetryDelay}
	for attempt := 1; ; attempt++ {
		response, err := c.sendOnce(ctx, r)
		if attempt >= c.attempts || !r.isRetryable() || (err == nil && !response.isTransient()) {
			return response, err
		}
		if err := sleepBeforeRetry(ctx, response, retrier.NextDelay()); err != nil {
			return response, err
		}
	}
}

// sleepBeforeRetry sleeps for delay plus jitter, or longer if the previous response has a larger Retry-After.
func sleepBeforeRetry(ctx context.Context, previous response, delay time.Duration) error {
	seconds, _ := strconv.Atoi(previous.header.Get("Retry-After"))
	retryAfter := min(time.Duration(seconds)*time.Second, maxRetryDelay)
	if !backoff.Sleep(ctx, max(retryAfter, delay)+rand.N(delay/2)) {
		return ctx.Err()
	}
	return nil
}

func (c *Client) sendOnce(ctx context.Context, r request) (response, error) {
	httpRequest, err := http.NewRequestWithContext(ctx, r.method, c.base+r.path, bytes.NewReader(r.body))
	if err != nil {
		return response{}, err
	}
	httpRequest.URL.RawQuery = r.query.Encode()
	maps.Copy(httpRequest.Header, r.header)
	httpRequest.Header.Set("Authorization", c.authorization)
	if c.tenant != "" {
		httpRequest.Header.Set(api.HeaderTenant, c.tenant)
	}
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(httpRequest.Header))
	if r.stream != nil || r.bodyPrefix != "" {
		body, size := r.openBody()
		httpRequest.Body, httpRequest.ContentLength, httpRequest.GetBody = io.NopCloser(body), size, nil
	}
	// A server that rejects a large body without reading it closes the connection, which can discard its response.
	if httpRequest.ContentLength > 256<<10 || httpRequest.ContentLength < 0 {
		httpRequest.Header.Set("Expect", "100-continue")
	}
	httpResponse, err := c.http.Do(httpRequest)
	if err != nil {
		return response{}, err
	}
	if r.isDownload && httpResponse.StatusCode == http.StatusOK {
		return response{status: http.StatusOK, header: httpResponse.Header, payload: &Payload{httpResponse.Body, httpResponse.ContentLength, httpResponse.Header.Get("Content-Type")}}, nil
	}
	defer httpResponse.Body.Close()
	body, err := io.ReadAll(httpResponse.Body)
	return response{status: httpResponse.StatusCode, header: httpResponse.Header, body: body}, err
}

// setRegisters sends registers in headers or, if a proxy might reject those, before the document in the body.
func (r *request) setRegisters(registers abi.Registers) {
	if api.FitInHeaders(registers) {
		api.SetRegisters(r.header, registers)
		return
	}
	r.bodyPrefix = strings.Join(api.FormatRegisters(registers), ",")
	r.query.Set(api.QueryRegistersLength, strconv.Itoa(len(r.bodyPrefix)))
}

// openBody returns the body for one attempt, and its size, which is -1 if it is unknown.
func (r *request) openBody() (body io.Reader, size int64) {
	body, size = bytes.NewReader(r.body), int64(len(r.body))
	if r.stream != nil {
		body, size = r.stream.open(), r.stream.size
	}
	if r.bodyPrefix == "" {
		return body, size
	}
	if size >= 0 {
		size += int64(len(r.bodyPrefix))
	}
	return io.MultiReader(strings.NewReader(r.bodyPrefix), body), size
}

func addPageOptions(query url.Values, options model.PageOptions) url.Values {
	query.Set("cursor", options.Cursor)
	query.Set("limit", strconv.Itoa(options.Limit))
	return query
}

func (c *Client) fetchList[T any](ctx context.Context, path string) ([]T, error) {
	list, err := c.fetchJSON[api.List[T]](ctx, request{method: http.MethodGet, path: path})
	return list.Items, err
}

func (c *Client) fetchPage[Wire, T any](ctx context.Context, path string, query url.Values, convert func(Wire) T) (model.Page[T], error) {
	list, err := c.fetchJSON[api.List[Wire]](ctx, request{method: http.MethodGet, path: path, query: query})
	page := model.Page[T]{Next: list.Next}
	for _, item := range list.Items {
		page.Items = append(page.Items, convert(item))
	}
	return page, err
}
