package server_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
)

func TestWebhookEmitsExactBodyAndDeduplicates(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t), t.Context()
	acme := f.client.Tenant(must(f.client.Tenants().Put(ctx, "acme", runtime.Caps{})).Name)
	must(acme.Channels().Put(ctx, "in", runtime.Settings{Processor: "external"}))
	hook, secret, err := acme.Hooks().Create(ctx, runtime.HookSettings{Channel: "in", Headers: []string{"X-Signature", "X-Absent"}, IdempotencyHeader: "x-delivery"})
	requireNoError(t, err)
	const body = "{ \"a\":\t1 }\r\n\xff"
	deliver := func(delivery string) string {
		got := f.send("POST /hooks/"+secret+"?priority=99&a=1&a=%zz", body, "Authorization: Basic theirs", "Content-Type: application/json",
			"X-Signature: a=1", "X-Signature: b=%2", "X-Other: no", "Sluice-Register: forged=1", "Sluice-Tenant: default", "X-Delivery: "+delivery)
		got.assert(t, 202, "")
		var accepted api.Accepted
		requireNoError(t, json.Unmarshal([]byte(got.body), &accepted))
		return accepted.ID
	}
	first := deliver("1")
	repeatedID, secondID := deliver("1"), deliver("2")
	emittedID := f.emit("in/emit", body, "Sluice-Tenant: acme", "Idempotency-Key: 1")
	if repeatedID != first || secondID == first || emittedID == first {
		t.Errorf("got the IDs %s (redelivery), %s (new delivery) and %s (emit), expected only the redelivery to have %s", repeatedID, secondID, emittedID, first)
	}
	job := must(acme.Workers().Claim(ctx, "in", 0)).Message
	for name := range job.Registers {
		if !strings.HasPrefix(name, "sys.") && name != "http.x-signature" && name != "hook.query" {
			t.Errorf("the message has the unexpected register %s", name)
		}
	}
	if string(job.Document) != body || job.ContentType != api.TypeJSON || job.Registers["http.x-signature"] != "a=1, b=%2" || job.Registers["sys.principal"] != "hook:"+hook.ID {
		t.Errorf("got %+v", job)
	}

	requireNoError(t, acme.Hooks().Revoke(ctx, hook.ID))
	for line, status := range map[string]int{"POST /hooks/?": 404, "GET /hooks/?": 405, "POST /hooks/?/more": 404, "POST /hook/?": 404, "DELETE /v1/hooks/?": 404} {
		if got := f.send(strings.Replace(line, "?", secret, 1), ""); got.status != status || strings.Contains(got.body, secret) {
			t.Errorf("%s: got %d %s", line, got.status, got.body)
		}
	}
}
