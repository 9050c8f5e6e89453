package server_test

import (
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testwait"
	"github.com/sluice/sluice/runtime"
)

func TestUsageAndLogsRespectRolesTenantsAndChannels(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	must(f.rt.Channels().Put(ctx, "hidden", runtime.Settings{Processor: "fail"}))
	must(f.rt.Await(ctx, f.emit("fail/emit", "visible reason")))
	must(f.rt.Await(ctx, f.emit("hidden/emit", "hidden reason")))
	testwait.Until(t, "both failures are in the log", func() bool { return len(must(f.client.Logs(ctx, runtime.LogOptions{Wait: time.Second})).Items) == 2 })
	reader, limited, foreign := f.issueToken("", runtime.RoleRead), f.issueToken("", runtime.RoleRead, "fail"), f.issueToken("other", runtime.RoleAdmin)
	for path, expected := range map[string]string{"/v1/logs": `"text":"visible reason"`, "/v1/usage": `{"name":"fail","runs":1,"failures":1,`} {
		f.send("GET "+path, "", reader).assert(t, 200, `"hidden"`)
		got := f.send("GET "+path, "", limited)
		got.assert(t, 200, expected)
		if strings.Contains(got.body, "hidden") || strings.Contains(got.body, `"runs":2`) {
			t.Errorf("%s: got %s, expected nothing of the channel hidden", path, got.body)
		}
		f.send("GET "+path+"?channel=hidden", "", limited).assertProblem(t, 403, runtime.ErrForbidden, "limited to the channels")
		f.send("GET "+path, "", foreign).assert(t, 200, `"items":[]`)
		f.send("GET "+path, "", foreign, "Sluice-Tenant: default").assertProblem(t, 403, runtime.ErrForbidden, "only the first token")
		for _, role := range []runtime.Role{runtime.RoleSend, runtime.RoleWork, runtime.RoleDeploy} {
			f.send("GET "+path, "", f.issueToken("", role)).assertProblem(t, 403, runtime.ErrForbidden, "may not do this")
		}
		f.send("GET "+path+"?cursor=x", "").assertProblem(t, 400, runtime.ErrInvalid, "cursor")
	}
	f.send("GET /v1/usage?since=yesterday", "").assertProblem(t, 400, runtime.ErrInvalid, "since")
}
