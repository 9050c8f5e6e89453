package server_test

import (
	"errors"
	"net/http"
	"testing"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server"
	"github.com/sluice/sluice/server/api"
)

func TestMalformedOrPartialBearerTokenIsRejected(t *testing.T) {
	t.Parallel()
	for _, rootToken := range []string{"secret", ""} {
		f := newFixtureWithConfig(t, server.Config{Token: rootToken})
		for _, line := range []string{"GET /v1/channels", "GET /v1/unknown", "POST /v1/channels"} {
			for _, header := range []string{"", "Bearer", "Bearer secre", "Bearer secrets", "Basic secret", "secret"} {
				if got := f.send(line, "", "Authorization: "+header); got.status != 401 || got.header.Get("WWW-Authenticate") != "Bearer" {
					t.Errorf("token %q, %s with %q: %d", rootToken, line, header, got.status)
				}
			}
		}
		f.send("GET /", "", "Authorization: ").assert(t, 200, "<html")
	}
}

func TestIssuedTokenIsScopedToTenantUntilRevoked(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t), t.Context()
	acme := f.client.Tenant("acme")
	issued, secret, err := acme.Tokens().Issue(ctx, runtime.Grant{Role: runtime.RoleAdmin})
	requireNoError(t, err)
	auth := "Authorization: Bearer " + secret
	if caps := must(f.client.Tenants().Get(ctx, "acme")).Caps; caps == nil || caps.Concurrency == 0 || caps.Hosts != nil {
		t.Errorf("a new tenant's caps are %+v", caps)
	}
	f.send("PUT /v1/channels/jobs", `{"processor":"external"}`, auth).assert(t, 200, "")
	f.emit("jobs/emit", "", auth)
	if job := must(acme.Workers().Claim(ctx, "jobs", 0)); job.Message.Registers["sys.principal"] != issued.ID {
		t.Errorf("the registers are %v", job.Message.Registers)
	}
	f.send("GET /v1/channels", "", auth, "Sluice-Tenant: default").assertProblem(t, 403, runtime.ErrForbidden, "only the first token")
	f.send("GET /v1/tokens?tenant=default", "", auth).assertProblem(t, 403, runtime.ErrForbidden, "only the first token")
	f.send("GET /v1/tokens?tenant=acme", "").assert(t, 200, issued.ID)
	requireNoError(t, f.client.Tokens().Revoke(ctx, issued.ID))
	f.send("GET /v1/whoami", "", auth).assertProblem(t, 401, api.ErrUnauthorized, "revoked")
}

func TestRestrictedTokenCannotChangeRestrictedSettings(t *testing.T) {
	t.Parallel()
	f := newPopulatedFixture(t)
	deploy, restricted := f.issueToken("", runtime.RoleDeploy), f.issueToken("", runtime.RoleAdmin, "mine", "new", "newer")
	for _, patch := range []string{`{"config":{},"timeout":"1s"}`, `{"secrets":{"a":"b"}}`, `{"allow":null}`} {
		f.send("PATCH "+channelPath, patch, deploy).assertProblem(t, 403, runtime.ErrForbidden, "only config")
	}
	for _, patch := range []string{`{"routes":{"success":["fail"]}}`, `{"ALLOW":{"channels":["fail"]}}`, `{"handleResults":"fail"}`, `{"receive":{"config":"mine-note"}}`, `{"processor":"fail"}`} {
		f.send("PATCH "+channelPath, patch, restricted).assertProblem(t, 403, runtime.ErrForbidden, "cannot change")
		f.send("PUT "+channelPath, patch, restricted).assertProblem(t, 403, runtime.ErrForbidden, "cannot change")
	}
	f.send("PATCH "+channelPath, "null", deploy).assertProblem(t, 400, runtime.ErrInvalid, "send an object")
	f.send("PUT "+channelPath, `{"processor":"echo"}`, restricted).assert(t, 200, `"allow":{"state":true}`)
	const restrictedAllow = `"allow":{"channels":["mine","new","newer"],"notifications":[]}`
	f.send("PUT /v1/channels/new", "{}", restricted).assert(t, 200, restrictedAllow)
	f.send("PUT /v1/channels/newer/module", string(f.module), restricted).assert(t, 200, restrictedAllow)
	f.send("PUT /v1/schedules/mine", `{"cron":"@daily","channel":"fail"}`, restricted).assertProblem(t, 403, runtime.ErrForbidden, "limited")
	f.send("POST /v1/emit", `{"messages":[{"channel":"mine"},{"channel":"fail"}]}`, restricted).assertProblem(t, 403, runtime.ErrForbidden, "limited")
}

func TestCustomAuthenticate(t *testing.T) {
	t.Parallel()
	f := newFixtureWithConfig(t, server.Config{Token: token, Authenticate: func(request *http.Request) (*server.Identity, error) {
		switch user := request.Header.Get("X-User"); user {
		case "":
			return nil, nil
		case "rejected":
			return nil, errors.New("a private reason")
		case "unavailable":
			return nil, runtime.ErrUnavailable.Errorf("the directory is down")
		default:
			return &server.Identity{Role: runtime.Role(user), Principal: "sso", Channels: []string{"echo"}}, nil
		}
	}})
	f.send("GET /v1/whoami", "").assert(t, 200, `"root":true`)
	f.send("GET /v1/whoami", "", "X-User: send").assert(t, 200, `{"tenant":"default","role":"send","channels":["echo"],"principal":"sso","root":false}`)
	f.send("POST /v1/channels/fail/call", "", "X-User: send").assertProblem(t, 403, runtime.ErrForbidden, "limited")
	f.send("POST /v1/channels/echo/call", "", "X-User: unknown-role").assertProblem(t, 403, runtime.ErrForbidden, "unknown-role")
	f.send("GET /v1/whoami", "", "X-User: rejected").assertProblem(t, 401, api.ErrUnauthorized, "not accepted")
	f.send("GET /v1/whoami", "", "X-User: unavailable").assertProblem(t, 503, runtime.ErrUnavailable, "directory")
	if names := must(f.client.Tenants().List(t.Context())); len(names) != 1 || names[0].Name != "default" || names[0].Caps != nil {
		t.Errorf("the tenants are %v", names)
	}
}
