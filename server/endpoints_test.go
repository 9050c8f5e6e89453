package server_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/queues/diskqueue"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server"
	"github.com/sluice/sluice/server/api"
)

const (
	anonymous    = "Authorization: "
	endpointPath = "/endpoints/default/api"
)

// newEndpointFixture serves handler as the channel "handler", at endpointPath.
func newEndpointFixture(t *testing.T, endpoint runtime.Endpoint, handler func(*guest.Context) error) *fixture {
	t.Helper()
	function := runtime.Function{Process: func(_ context.Context, c *guest.Context) error { return handler(c) }}
	f := newFixtureWithRuntime(t, runtime.Config{
		Store: must(diskqueue.Open(t.TempDir())), Functions: map[string]runtime.Function{"handler": function}, Limits: runtime.Limits{Document: runtime.KiB},
	})
	endpoint.Channel = "handler"
	must(f.client.Endpoints().Put(t.Context(), "api", endpoint))
	return f
}

// returnDocumentMembers returns each member of its JSON document as a register. The member "fail" is its error instead.
func returnDocumentMembers(c *guest.Context) error {
	var members map[string]string
	_ = json.Unmarshal(c.Document(), &members) // An empty document has no members.
	for name, value := range members {
		c.Return(name, value)
	}
	c.SetDocument([]byte("result"))
	if text := members["fail"]; text != "" {
		return errors.New(text)
	}
	return nil
}

// writeRegisters writes the named registers that are not empty, as a JSON object.
func writeRegisters(names ...string) func(*guest.Context) error {
	return func(c *guest.Context) error {
		values := map[string]string{}
		for _, name := range names {
			if value := c.Register(name); value != "" {
				values[name] = value
			}
		}
		c.SetDocument(must(json.Marshal(values)))
		return nil
	}
}

func (r testResponse) assertHeaders(t *testing.T, expected map[string]string) {
	t.Helper()
	for name, value := range expected {
		if got := strings.Join(r.header.Values(name), ", "); got != value {
			t.Errorf("got the header %s: %q, expected %q", name, got, value)
		}
	}
}

func TestEndpointMapsRequestToRegisters(t *testing.T) {
	t.Parallel()
	expected := map[string]string{
		"http.method": "PURGE", "http.path": "/orders/a%2Fb//c", "http.query": "a=1&a=2&b.c=x+%C3%A9;y&flag", "http.query.a": "1", "http.query.b.c": "x é;y",
		"http.header.x-listed": "1, 2", "sys.principal": "endpoint:api",
	}
	names := append(slices.Collect(maps.Keys(expected)), "http.header.x-other", "forged")
	f := newEndpointFixture(t, runtime.Endpoint{Auth: runtime.AuthNone, Headers: []string{"X-Listed"}}, writeRegisters(names...))
	got := f.send("PURGE "+endpointPath+"/orders/a%2Fb//c?"+expected["http.query"], "", "X-Listed: 1", "X-Listed: 2", "X-Other: no", "Sluice-Register: forged=1", "Sluice-Tenant: other")
	got.assert(t, 200, string(must(json.Marshal(expected))))
	f.send("GET "+endpointPath, "").assert(t, 200, `"http.path":"/"`)
	for query, detail := range map[string]string{"a=%zz": "percent-encode", "a=%FF": "not UTF-8", "a%0Ab=1": "control characters", strings.Repeat("n", 300): "use at most 256"} {
		f.send("GET "+endpointPath+"?"+query, "", anonymous).assertProblem(t, 400, runtime.ErrInvalid, detail)
	}
	f.send("POST "+endpointPath, strings.Repeat("x", 1025), anonymous).assertProblem(t, 413, runtime.ErrTooLarge, "1KiB")
	for _, path := range []string{"/endpoints/default/absent", "/endpoints/absent/api", "/endpoints/default", "/endpoints/", "/endpoints/$access/api"} {
		f.send("GET "+path, "", anonymous).assertProblem(t, 404, runtime.ErrNotFound, "there is no such endpoint")
	}
}

func TestEndpointStatus(t *testing.T) {
	t.Parallel()
	f := newEndpointFixture(t, runtime.Endpoint{}, returnDocumentMembers)
	for status, body := range map[int]string{200: "result", 201: "result", 404: "result", 599: "result", 204: "", 205: "", 304: ""} {
		if got := f.send("POST "+endpointPath, fmt.Sprintf(`{"statuscode": "%d"}`, status)); got.status != status || got.body != body {
			t.Errorf("got %d %q, expected %d %q", got.status, got.body, status, body)
		}
	}
	for _, status := range []string{"101", "0", "600", "-200", "OK", "200 OK"} {
		f.send("POST "+endpointPath, fmt.Sprintf(`{"statuscode": %q}`, status)).assertProblem(t, 500, api.ErrInvalidResponse, "return.statuscode")
	}
	if got := f.send("HEAD "+endpointPath, ""); got.status != 200 || got.body != "" || got.header.Get("Content-Length") != "6" {
		t.Errorf("HEAD: got %+v, expected 200 with Content-Length 6 and no body", got)
	}
	f.send("POST "+endpointPath, `{"fail": "broken"}`).assertProblem(t, 422, abi.EdgeFail, "broken")
	f.send("POST "+endpointPath, `{"fail": "broken", "statuscode": "200"}`).assertProblem(t, 422, abi.EdgeFail, "broken")
	got := f.send("POST "+endpointPath, `{"fail": "broken", "statuscode": "503", "header.Retry-After": "7", "header.Content-Type": "text/html"}`)
	got.assertProblem(t, 503, abi.EdgeFail, "broken")
	got.assertHeaders(t, map[string]string{"Retry-After": "7"})
}

func TestEndpointRegisterCannotInjectHeader(t *testing.T) {
	t.Parallel()
	f := newEndpointFixture(t, runtime.Endpoint{}, returnDocumentMembers)
	for _, members := range []string{`"header.X-A": "1\r\nX-Injected: 1"`, `"header.X-A": "1\nX-Injected: 1"`, `"header.X-A": "\u0000"`, `"header.X-Injected: 1": "1"`, `"header.": "1"`} {
		got := f.send("POST "+endpointPath, `{"header.X-Valid": "1", `+members+`}`)
		got.assertProblem(t, 500, api.ErrInvalidResponse, "not a valid header")
		got.assertHeaders(t, map[string]string{"X-Injected": "", "X-A": "", "X-Valid": ""})
	}
}

func TestEndpointDropsReservedHeaders(t *testing.T) {
	t.Parallel()
	f := newEndpointFixture(t, runtime.Endpoint{}, returnDocumentMembers)
	for name, expected := range map[string]string{
		"set-cookie": "", "Connection": "", "TRANSFER-ENCODING": "", "Upgrade": "", "Trailer": "", "Keep-Alive": "", "Clear-Site-Data": "", "X-Accel-Redirect": "",
		"Access-Control-Allow-Origin": "", "Content-Length": "6", "Content-Security-Policy": "sandbox; default-src 'none'", "X-Content-Type-Options": "nosniff",
	} {
		got := f.send("POST "+endpointPath, fmt.Sprintf(`{"header.%s": "1", "header.content-type": "text/html", "header.x-total": "3"}`, name))
		got.assert(t, 200, "result")
		got.assertHeaders(t, map[string]string{name: expected, "Content-Type": "text/html", "X-Total": "3"})
		if dropped := got.header.Get("Sluice-Dropped-Headers"); !strings.EqualFold(dropped, name) {
			t.Errorf("got the dropped headers %q, expected %q", dropped, name)
		}
	}
}

func TestEndpointAuthorizesTokens(t *testing.T) {
	t.Parallel()
	f := newEndpointFixture(t, runtime.Endpoint{}, returnDocumentMembers)
	for authorization, expected := range map[string]int{
		anonymous: 401, "Authorization: Bearer sluice_unknown": 401, "Authorization: Bearer " + token: 200,
		f.issueToken("", runtime.RoleSend): 200, f.issueToken("", runtime.RoleSend, "handler"): 200, f.issueToken("", runtime.RoleSend, "elsewhere"): 403,
		f.issueToken("", runtime.RoleRead): 403, f.issueToken("", runtime.RoleDeploy): 403, f.issueToken("other", runtime.RoleAdmin): 403,
	} {
		f.send("GET "+endpointPath, "", authorization).assert(t, expected, "")
	}
}

func TestEndpointNeverPassesServerCredentials(t *testing.T) {
	t.Parallel()
	f := newEndpointFixture(t, runtime.Endpoint{Auth: runtime.AuthNone, Headers: []string{"Authorization"}}, writeRegisters("http.header.authorization"))
	formatBasic := func(credentials string) string {
		return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(credentials))
	}
	for _, authorization := range []string{
		"Authorization: bearer " + token, f.issueToken("other", runtime.RoleRead), "Authorization: Token sluice_revoked",
		"Authorization: " + token, "Authorization: Token " + token, formatBasic("user:" + token), formatBasic("sluice_revoked:"),
	} {
		f.send("GET "+endpointPath, "", authorization).assert(t, 200, "{}")
		f.send("GET "+endpointPath, "", "Authorization: Bearer theirs", authorization).assert(t, 200, "{}")
	}
	f.send("GET "+endpointPath, "", formatBasic("user:theirs")).assert(t, 200, "Basic ")
	f.send("GET "+endpointPath, "", "Authorization: Bearer theirs").assert(t, 200, "Bearer theirs")
	for _, settings := range []string{`"headers": ["authorization"]`, `"auth": "none", "headers": ["Cookie"]`} {
		f.send("PUT /v1/endpoints/api", `{"channel": "handler", `+settings+`}`).assertProblem(t, 400, runtime.ErrInvalid, "credentials")
	}
}

func TestEndpointHidesFailureFromAnonymousCaller(t *testing.T) {
	t.Parallel()
	f := newEndpointFixture(t, runtime.Endpoint{Auth: runtime.AuthNone}, returnDocumentMembers)
	const redacted = "the endpoint could not complete the request"
	for _, authorization := range []string{anonymous, f.issueToken("other", runtime.RoleAdmin)} {
		f.send("POST "+endpointPath, `{"fail": "private"}`, authorization).assertProblem(t, 422, abi.EdgeFail, redacted)
		f.send("POST "+endpointPath, `{"fail": "private", "statuscode": "403"}`, authorization).assertProblem(t, 403, abi.EdgeFail, redacted)
		f.send("POST "+endpointPath, `{"statuscode": "private"}`, authorization).assertProblem(t, 500, api.ErrInvalidResponse, redacted)
	}
	f.send("POST "+endpointPath, `{"fail": "private"}`).assertProblem(t, 422, abi.EdgeFail, "private")
	must(f.rt.Channels().Put(t.Context(), "handler", runtime.Settings{Processor: "external"}))
	f.send("GET "+endpointPath, "", anonymous).assertProblem(t, 409, runtime.ErrNotCallable, redacted)
}

func TestEndpointResponseIsNotSharedThroughCache(t *testing.T) {
	t.Parallel()
	const public = `{"header.cache-control": "public, max-age=60"`
	f := newEndpointFixture(t, runtime.Endpoint{Auth: runtime.AuthNone, Headers: []string{"X-Api-Key", "If-None-Match"}}, returnDocumentMembers)
	f.send("GET "+endpointPath, "", anonymous).assertHeaders(t, map[string]string{"Cache-Control": "private, no-cache", "Vary": ""})
	f.send("GET "+endpointPath, public+"}", anonymous).assertHeaders(t, map[string]string{"Cache-Control": "public, max-age=60", "Vary": "X-Api-Key"})
	const failure = public + `, "header.CDN-Cache-Control": "max-age=60", "statuscode": "404", "fail": "private"}`
	f.send("GET "+endpointPath, failure, anonymous).assertHeaders(t, map[string]string{"Cache-Control": "public, max-age=60"})
	got := f.send("GET "+endpointPath, failure)
	got.assertProblem(t, 404, abi.EdgeFail, "private")
	got.assertHeaders(t, map[string]string{"Cache-Control": "no-store", "CDN-Cache-Control": ""})

	must(f.client.Endpoints().Put(t.Context(), "api", runtime.Endpoint{Channel: "handler"}))
	f.send("GET "+endpointPath, public+"}").assertHeaders(t, map[string]string{"Cache-Control": "public, max-age=60", "Vary": "Authorization"})
}

func TestOpenAPIDescribesEndpointCalls(t *testing.T) {
	t.Parallel()
	f := newEndpointFixture(t, runtime.Endpoint{}, returnDocumentMembers)
	contract := newContract(f)
	for route, subpath := range map[string]string{"POST /endpoints/{tenant}/{name}": "", "POST /endpoints/{tenant}/{name}/{path}": "/orders"} {
		for _, body := range []string{`{"statuscode": "201"}`, `{"fail": "broken"}`} {
			contract.checkRequest(route, body)
			contract.checkResponse(route, f.send("POST "+endpointPath+subpath, body))
		}
	}
}

func TestEndpointLimitsAnonymousRate(t *testing.T) {
	t.Parallel()
	f := newEndpointFixture(t, runtime.Endpoint{Auth: runtime.AuthNone}, returnDocumentMembers)
	if got := must(f.client.Endpoints().Get(t.Context(), "api")).AnonymousRate; got != 100 {
		t.Errorf("got the default anonymousRate %d, expected 100", got)
	}
	must(f.client.Endpoints().Put(t.Context(), "api", runtime.Endpoint{Channel: "handler", Auth: runtime.AuthNone, AnonymousRate: 1}))
	start, admittedCount := time.Now(), 0
	for range 30 {
		if got := f.send("GET "+endpointPath, "", anonymous); got.status == 200 {
			admittedCount++
		} else {
			got.assert(t, 429, "anonymousRate")
			got.assertHeaders(t, map[string]string{"Retry-After": "1"})
		}
	}
	if maxCount := 1 + int(time.Since(start).Seconds()); admittedCount < 1 || admittedCount > maxCount {
		t.Errorf("%d calls were admitted, expected 1 to %d", admittedCount, maxCount)
	}
}

func TestEndpointCORS(t *testing.T) {
	t.Parallel()
	const origin, allowOrigin = "https://app.example.com", "Access-Control-Allow-Origin"
	f := newEndpointFixture(t, runtime.Endpoint{CORS: []string{origin}}, returnDocumentMembers)
	got := f.send("OPTIONS "+endpointPath+"/a", "", anonymous, "Origin: "+origin, "Access-Control-Request-Method: PUT", "Access-Control-Request-Headers: authorization,x-a")
	got.assert(t, 204, "")
	got.assertHeaders(t, map[string]string{allowOrigin: origin, "Access-Control-Allow-Methods": "PUT", "Access-Control-Allow-Headers": "authorization,x-a", "Access-Control-Allow-Credentials": ""})
	got = f.send("OPTIONS "+endpointPath, "", anonymous, "Origin: https://other.example.com", "Access-Control-Request-Method: PUT")
	got.assertProblem(t, 403, runtime.ErrForbidden, "cors")
	got.assertHeaders(t, map[string]string{allowOrigin: ""})
	f.send("PUT "+endpointPath, `{"header.Vary": "Accept"}`, "Origin: "+origin).assertHeaders(t, map[string]string{allowOrigin: origin, "Vary": "Origin, Accept"})
	f.send("GET "+endpointPath, "", anonymous, "Origin: "+origin).assertHeaders(t, map[string]string{allowOrigin: origin, "WWW-Authenticate": "Bearer"})
	f.send("GET "+endpointPath, "", "Origin: null").assertHeaders(t, map[string]string{allowOrigin: ""})
	f.send("OPTIONS "+endpointPath, "").assert(t, 200, "result")
	for _, invalid := range []string{origin + "/", origin + ":443", "app.example.com", "https://*.example.com", "https://App.example.com", "null"} {
		f.send("PUT /v1/endpoints/api", fmt.Sprintf(`{"channel": "handler", "cors": [%q]}`, invalid)).assertProblem(t, 400, runtime.ErrInvalid, "cors lists")
	}
}

func TestEndpointRespondsToSlackHandshake(t *testing.T) {
	t.Parallel()
	sign := func(timestamp, body string) string {
		mac := hmac.New(sha256.New, []byte("signing secret"))
		fmt.Fprintf(mac, "v0:%s:%s", timestamp, body)
		return fmt.Sprintf("v0=%x", mac.Sum(nil))
	}
	f := newEndpointFixture(t, runtime.Endpoint{Auth: runtime.AuthNone, Headers: []string{"X-Slack-Signature", "X-Slack-Request-Timestamp"}}, func(c *guest.Context) error {
		if c.Register("http.header.x-slack-signature") != sign(c.Register("http.header.x-slack-request-timestamp"), string(c.Document())) {
			c.Return("statuscode", "401")
			return errors.New("the signature is invalid")
		}
		var event struct{ Challenge string }
		err := json.Unmarshal(c.Document(), &event)
		c.Return("header.Content-Type", "text/plain")
		c.SetDocument([]byte(event.Challenge))
		return err
	})
	const body = "{\"type\": \"url_verification\",\n \"challenge\": \"3eZbrw\"}"
	got := f.send("POST "+endpointPath, body, anonymous, "Content-Type: application/json", "X-Slack-Request-Timestamp: 17", "X-Slack-Signature: "+sign("17", body))
	if got.status != 200 || got.body != "3eZbrw" || got.header.Get("Content-Type") != "text/plain" {
		t.Errorf("got %+v, expected 200 with the challenge as text/plain", got)
	}
	f.send("POST "+endpointPath, body, anonymous, "X-Slack-Request-Timestamp: 18", "X-Slack-Signature: "+sign("17", body)).assert(t, 401, "")
}

func TestEndpointRespondsToMetaHandshake(t *testing.T) {
	t.Parallel()
	f := newEndpointFixture(t, runtime.Endpoint{Auth: runtime.AuthNone}, func(c *guest.Context) error {
		if c.Register("http.query.hub.mode") != "subscribe" || c.Register("http.query.hub.verify_token") != "a b" {
			c.Return("statuscode", "403")
			return nil
		}
		c.SetDocument([]byte(c.Register("http.query.hub.challenge")))
		return nil
	})
	const request = "GET " + endpointPath + "?hub.mode=subscribe&hub.challenge=1158201444&hub.verify_token="
	if got := f.send(request+"a%20b", "", anonymous); got.status != 200 || got.body != "1158201444" {
		t.Errorf("got %+v, expected 200 with the challenge", got)
	}
	f.send(request+"wrong", "", anonymous).assert(t, 403, "")
}

func TestPublicHandlerServesOnlyEndpointsAndWebhooks(t *testing.T) {
	t.Parallel()
	f := newEndpointFixture(t, runtime.Endpoint{}, returnDocumentMembers)
	_, secret, err := f.client.Hooks().Create(t.Context(), runtime.HookSettings{Channel: "handler"})
	requireNoError(t, err)
	public := &fixture{t: t, httpServer: httptest.NewServer(server.NewPublic(f.rt, server.Config{Token: token}))}
	t.Cleanup(public.httpServer.Close)
	public.send("GET "+endpointPath, "").assert(t, 200, "result")
	public.send("POST /hooks/"+secret, "{}", anonymous).assert(t, 202, "")
	for _, line := range append(server.ListRoutes(f.httpServer.Config.Handler), "GET /console/main.js") {
		method, path, _ := strings.Cut(line, " ")
		if !strings.HasPrefix(path, "/endpoints/") && !strings.HasPrefix(path, "/hooks/") && method != "HEAD" {
			public.send(line, "").assertProblem(t, 404, api.ErrNoRoute, "serves only")
		}
	}
	public.send("GET /endpoints/../v1/channels", "").assertProblem(t, 404, runtime.ErrNotFound, "no such endpoint")
}
