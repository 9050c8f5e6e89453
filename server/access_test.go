package server_test

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server"
)

// unlistedRoutes are the router's entries for endpoints and the console, which neither routeCases nor the OpenAPI document lists in this form.
var unlistedRoutes = []string{"echo_route_any /endpoints/*", "GET /", "HEAD /", "GET /console/*", "HEAD /console/*"}

func TestEveryRouteIsTestedAndDocumented(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	var tested []string
	for _, testCase := range routeCases {
		tested = append(tested, testCase.route)
	}
	served := server.ListRoutes(f.httpServer.Config.Handler)
	for source, lines := range map[string][]string{"routeCases": tested, "the OpenAPI document": newContract(f).listRoutes()} {
		// One wildcard route, which is in unlistedRoutes, serves every path under /endpoints/.
		lines = slices.DeleteFunc(lines, func(line string) bool { return strings.Contains(line, " /endpoints/") })
		for i, line := range lines {
			lines[i] = strings.NewReplacer("{", ":", "}", "").Replace(line)
		}
		for _, line := range lines {
			if path, isGet := strings.CutPrefix(line, "GET "); isGet {
				lines = append(lines, "HEAD "+path)
			}
		}
		lines = append(lines, unlistedRoutes...)
		for _, line := range slices.Concat(served, lines) {
			if slices.Contains(served, line) != slices.Contains(lines, line) {
				t.Errorf("%s is in only one of the router and %s", line, source)
			}
		}
	}
}

// Each response is also validated against the OpenAPI document.
func TestEveryRouteAuthorizesEveryCaller(t *testing.T) {
	t.Parallel()
	f := newPopulatedFixture(t)
	contract := newContract(f.fixture)
	callers := map[string]string{
		"anonymous": "Authorization: ", "unknown": "Authorization: Bearer sluice_unknown", "root": "Authorization: Bearer " + token,
		"inside": f.issueToken("", runtime.RoleAdmin, f.channels...), "outside": f.issueToken("", runtime.RoleAdmin, "elsewhere"),
		"foreign": f.issueToken("other", runtime.RoleAdmin),
	}
	for _, role := range []runtime.Role{runtime.RoleAdmin, runtime.RoleDeploy, runtime.RoleSend, runtime.RoleWork, runtime.RoleRead} {
		callers[string(role)] = f.issueToken("", role)
	}
	for _, testCase := range routeCases {
		method, path, _ := strings.Cut(testCase.route, " ")
		var target, body string
		for name, authorization := range callers {
			if target == "" {
				target, body = os.Expand(cmp.Or(testCase.target, path), f.createResource), os.Expand(testCase.body, f.createResource)
			}
			got := f.send(method+" "+target, body, authorization)
			if expected := testCase.getExpectedStatus(name); got.status != expected {
				t.Errorf("%s by %s: got %d %.200s, expected %d", testCase.route, name, got.status, got.body, expected)
			}
			if (name == "outside" || name == "foreign") && got.status == 200 && strings.Contains(got.body, `"mine`) {
				t.Errorf("%s by %s shows %.200s", testCase.route, name, got.body)
			}
			contract.checkResponse(testCase.route, got)
			// A rejected request changes nothing, so the next caller reuses its resources.
			if got.status < 300 && method != "GET" {
				target = ""
			}
		}
		contract.checkRequest(testCase.route, body)
	}
}

func (c routeCase) getExpectedStatus(caller string) int {
	switch {
	case c.roles == "anyone" || caller == "root":
		return c.status
	case caller == "anonymous" || caller == "unknown":
		return 401
	case caller == "outside":
		return c.outsideStatus
	case caller == "foreign":
		return c.foreignStatus
	case c.roles == "root":
		return 403
	case caller == "admin", caller == "inside" && !c.isTenantWide, slices.Contains(strings.Fields(c.roles), caller):
		return c.status
	}
	return 403
}
