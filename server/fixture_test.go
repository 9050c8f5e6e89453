package server_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/queues/diskqueue"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server"
	"github.com/sluice/sluice/server/api"
	"github.com/sluice/sluice/server/client"
)

const token = "test-token"

var functions = map[string]runtime.Function{
	"echo": {Process: func(_ context.Context, c *guest.Context) error {
		c.SetDocument(c.Document())
		c.Return("note", c.Register("note"))
		if edge := c.Register("edge"); edge != "" {
			c.SetEdge(edge)
		}
		return nil
	}},
	"fail": {Process: func(_ context.Context, c *guest.Context) error { return errors.New(string(c.Document())) }},
	"later": {Process: func(_ context.Context, c *guest.Context) error {
		_, err := c.Defer(0)
		return err
	}},
	"remember": {Process: func(_ context.Context, c *guest.Context) error { return c.SetState(c.Register("key"), c.Document()) }},
	"hang": {Process: func(ctx context.Context, _ *guest.Context) error {
		<-ctx.Done()
		return ctx.Err()
	}},
}

// fixture is a server on a loopback port, backed by a runtime with the disk store.
type fixture struct {
	t          *testing.T
	rt         *runtime.Runtime
	httpServer *httptest.Server
	client     *client.Client
}

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openRuntime(t testing.TB) *runtime.Runtime {
	t.Helper()
	store, err := diskqueue.Open(t.TempDir())
	requireNoError(t, err)
	limits := runtime.Limits{Document: 256 * runtime.KiB, Module: 8 * runtime.MiB}
	return openRuntimeWithConfig(t, runtime.Config{Store: store, Functions: functions, Limits: limits})
}

func openRuntimeWithConfig(t testing.TB, config runtime.Config) *runtime.Runtime {
	t.Helper()
	config.Logger = slog.New(slog.DiscardHandler)
	rt, err := runtime.Open(t.Context(), config)
	requireNoError(t, err)
	t.Cleanup(func() { requireNoError(t, rt.Close(context.Background())) })
	return rt
}

func newFixture(t *testing.T) *fixture { return newFixtureWithConfig(t, server.Config{Token: token}) }

func newFixtureWithConfig(t *testing.T, config server.Config) *fixture {
	return startServer(t, openRuntime(t), config)
}

// newFixtureWithRuntime serves a runtime that is opened with config.
func newFixtureWithRuntime(t *testing.T, config runtime.Config) *fixture {
	return startServer(t, openRuntimeWithConfig(t, config), server.Config{Token: token})
}

func startServer(t *testing.T, rt *runtime.Runtime, config server.Config) *fixture {
	t.Helper()
	f := &fixture{t: t, rt: rt}
	f.httpServer = httptest.NewServer(server.New(f.rt, config))
	t.Cleanup(f.httpServer.Close)
	f.client = newClient(t, f.httpServer.URL)
	return f
}

func newClient(t *testing.T, url string) *client.Client {
	t.Helper()
	c, err := client.New(client.Config{URL: url, Token: token})
	requireNoError(t, err)
	t.Cleanup(c.Close)
	return c
}

type testResponse struct {
	status int
	header http.Header
	body   string
}

// send sends a request line such as "GET /healthz", with the first token and any "Name: value" headers.
func (f *fixture) send(line, body string, headers ...string) testResponse {
	f.t.Helper()
	return f.sendStream(line, strings.NewReader(body), headers...)
}

func (f *fixture) sendStream(line string, body io.Reader, headers ...string) testResponse {
	f.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(f.t.Context(), method, f.httpServer.URL+path, body)
	requireNoError(f.t, err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Add(name, value)
	}
	if request.Header["Authorization"] == nil {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := f.httpServer.Client().Do(request)
	requireNoError(f.t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	requireNoError(f.t, err)
	return testResponse{response.StatusCode, response.Header, string(data)}
}

// emit posts body to /v1/channels/target, requires a 202, and returns the message ID.
func (f *fixture) emit(target, body string, headers ...string) string {
	f.t.Helper()
	got := f.send("POST /v1/channels/"+target, body, headers...)
	var accepted api.Accepted
	if json.Unmarshal([]byte(got.body), &accepted) != nil || got.status != http.StatusAccepted {
		f.t.Fatalf("emit: %+v", got)
	}
	return accepted.ID
}

// assert checks that the response has status, and that its body contains substring.
func (r testResponse) assert(t *testing.T, status int, substring string) {
	t.Helper()
	if r.status != status || !strings.Contains(r.body, substring) {
		t.Errorf("got %d %.300s\nexpected %d with %s", r.status, r.body, status, substring)
	}
}

func (r testResponse) assertProblem(t *testing.T, status int, code runtime.Code, detail string) {
	t.Helper()
	var problem api.Problem
	if json.Unmarshal([]byte(r.body), &problem) != nil || r.header.Get("Content-Type") != api.TypeProblem ||
		r.status != status || problem.Status != status || problem.Code != code || !strings.Contains(problem.Detail, detail) {
		t.Errorf("got %d %.300s\nexpected the problem %d %s with %q", r.status, r.body, status, code, detail)
	}
}
