package server_test

import (
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/queues/diskqueue"
	"github.com/sluice/sluice/runtime"
)

// emitFailure creates an indexed channel of rt, and returns the id of a message that has failed in it.
func emitFailure(t *testing.T, rt *runtime.Runtime, channel string) string {
	t.Helper()
	must(rt.Channels().Put(t.Context(), channel, runtime.Settings{Processor: "fail", Index: []string{"/id"}, Routes: map[string][]string{"fail_operation": {"audit"}}}))
	must(rt.Channels().Put(t.Context(), "audit", runtime.Settings{Processor: "external"}))
	id := must(rt.Emit(t.Context(), channel, runtime.Message{Document: []byte(`{"id":"A-1"}`)}))
	must(rt.Await(t.Context(), id))
	return id
}

func TestSearchRepairAndFlowRespectTenantsAndChannelLimits(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	limited, foreign := f.issueToken("", runtime.RoleAdmin, "visible"), f.issueToken("other", runtime.RoleAdmin)
	visibleID, hiddenID := emitFailure(t, f.rt, "visible"), emitFailure(t, f.rt, "hidden")
	f.send("PUT /v1/channels/visible", `{"processor":"external","index":["/id"]}`, foreign).assert(t, 200, "")
	foreignID := f.emit("visible/emit", `{"id":"A-1"}`, foreign)
	f.send("POST /v1/channels/unknown/emit", `{"id":"A-1"}`).assert(t, 404, "")
	f.send("GET /v1/messages?queue=fallout", "").assert(t, 200, `"sentTo":"unknown"`)

	for _, target := range []string{"/v1/messages", "/v1/messages?text=A-1", "/v1/messages?key=A-1", "/v1/messages/errors", "/v1/messages/" + visibleID + "/flow"} {
		response := f.send("GET "+target, "", limited)
		response.assert(t, 200, visibleID)
		for _, secret := range []string{hiddenID, foreignID, "hidden", "audit", "unknown"} {
			if strings.Contains(response.body, secret) {
				t.Errorf("GET %s with a limited token: got %s, expected no %q", target, response.body, secret)
			}
		}
	}
	f.send("GET /v1/messages/"+visibleID+"/flow", "").assert(t, 200, `"via":"route","channel":"audit"`)
	f.send("GET /v1/messages?channel=hidden", "", limited).assertProblem(t, 403, runtime.ErrForbidden, "limited")
	if got := f.send("GET /v1/messages?key=A-1", "", foreign).body; strings.Count(got, `"channel"`) != 1 || !strings.Contains(got, foreignID) {
		t.Errorf("another tenant's search: got %s, expected only %s", got, foreignID)
	}
	for _, operation := range []string{"redrive?key=A-1&dryRun", "cancel?state=failed&text=A-1", "purge?all=true"} {
		f.send("POST /v1/messages/"+operation, "", limited).assert(t, 200, `{"count":1`)
	}
	f.send("GET /v1/messages/"+visibleID, "").assert(t, 404, "")
	f.send("GET /v1/messages/"+hiddenID, "").assert(t, 200, `"state":"failed"`)
	f.send("GET /v1/messages/"+foreignID, "", foreign).assert(t, 200, `"state":"queued"`)
}

func TestRepairRejectsMisspeltAndEmptyFilters(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	id := emitFailure(t, f.rt, "orders")
	for query, detail := range map[string]string{
		"": "set all", "channel=orders": "set all", "eror=timeout&all=true": "unknown query parameter", "channel=orders&key=&all=true": "key is empty",
		"all=": "all is empty", "state=faild&all=true": "state is", "since=yesterday": "since is",
	} {
		f.send("POST /v1/messages/purge?"+query, "").assertProblem(t, 400, runtime.ErrInvalid, detail)
	}
	f.send("POST /v1/messages/purge?all=true", `{"error":"timeout"}`).assertProblem(t, 400, runtime.ErrInvalid, "takes no body")
	f.send("GET /v1/messages?since=1h", "").assert(t, 200, id)
}

func TestClientSearchesEditsAndRepairs(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t), t.Context()
	id, messages := emitFailure(t, f.rt, "orders"), f.client.Messages()
	edit := runtime.InputEdit{Document: []byte{}, Registers: runtime.Registers{"order": "A-2"}}
	requireNoError(t, f.client.Outcomes().Redrive(ctx, id, runtime.RedriveOptions{Edit: &edit}))
	if record := must(f.rt.Await(ctx, id)).History[0].Edit; record.Principal == "" || strings.Join(record.Replaced, ",") != "document,registers" {
		t.Errorf("got the edit %+v, expected a principal, document and registers", record)
	}
	filter := runtime.Filter{Channel: "orders", Text: "A-2"}
	if items := must(messages.Search(ctx, filter)).Items; len(items) != 1 || items[0].InputSize != 0 || items[0].Queue != runtime.QueueFailure {
		t.Errorf("got %+v, expected one failure with an empty input", items)
	}
	if nodes := must(messages.Flow(ctx, id)).Items; len(nodes) != 3 {
		t.Errorf("got the flow %+v, expected the message and its two routed failures", nodes)
	}
	if result := must(messages.Purge(ctx, filter, runtime.RepairOptions{DryRun: true})); result != (runtime.RepairResult{Count: 1, DryRun: true}) {
		t.Errorf("got %+v, expected a dry run with a count of 1", result)
	}
	requireNoError(t, f.client.Outcomes().Delete(ctx, id))
}

func TestSendTokenCannotReadTheInputOfASuccessOrACancellation(t *testing.T) {
	t.Parallel()
	f := newFixtureWithRuntime(t, runtime.Config{Store: must(diskqueue.Open(t.TempDir()))})
	sender, reader := f.issueToken("", runtime.RoleSend), f.issueToken("", runtime.RoleRead)
	must(f.rt.Channels().Put(t.Context(), "orders", runtime.Settings{Processor: "external", Index: []string{"card"}}))
	message := runtime.Message{Document: []byte(strings.Repeat("private ", 100_000)), Registers: runtime.Registers{"card": "private"}}
	succeededID := must(f.rt.Emit(t.Context(), "orders", message))
	job := must(f.rt.Workers().Claim(t.Context(), "orders", time.Minute))
	f.send("POST /v1/leases/"+job.Lease.Token+"/complete", `{"document":"done"}`).assert(t, 204, "")
	cancelledID := must(f.rt.Emit(t.Context(), "orders", message))
	f.send("GET /v1/payloads/"+cancelledID+"-input", "", sender).assert(t, 200, "private")
	f.send("POST /v1/messages/"+cancelledID+"/cancel", "", sender).assert(t, 204, "")

	for id, state := range map[string]string{succeededID: "succeeded", cancelledID: "cancelled"} {
		f.send("GET /v1/messages/"+id+"?input", "", reader).assert(t, 200, `"card":"private"`)
		response := f.send("GET /v1/messages/"+id+"?input", "", sender)
		response.assert(t, 200, `"state":"`+state+`"`)
		if strings.Contains(response.body, "private") {
			t.Errorf("a message that has %s: got %.500s, expected no input", state, response.body)
		}
	}
	f.send("GET /v1/payloads/"+cancelledID+"-input", "", reader).assert(t, 200, "private")
	f.send("GET /v1/payloads/"+cancelledID+"-input", "", sender).assertProblem(t, 403, runtime.ErrForbidden, "role")
}
