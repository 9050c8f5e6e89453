package server_test

import (
	"testing"

	"github.com/sluice/sluice/runtime"
)

func TestStateIsListed(t *testing.T) {
	f := newFixture(t)
	f.send("PATCH /v1/channels/remember", `{"allow":{"state":true}}`).assert(t, 200, "")
	f.send("GET /v1/channels/remember/state", "").assert(t, 200, `{"items":[]}`)
	for key, value := range map[string]string{"a+/1": "17", "a+/2": "\xff", "b": "other"} {
		_, err := f.client.Call(t.Context(), "remember", runtime.Message{Document: []byte(value), Registers: runtime.Registers{"key": key}})
		requireNoError(t, err)
	}
	f.send("GET /v1/channels/remember/state?prefix=a", "").assert(t, 200, `[{"key":"a+/1","value":"17"},{"key":"a+/2","valueBase64":"/w=="}]`)
	f.send("GET /v1/channels/remember/state?base64&limit=1", "").assert(t, 200, `[{"key":"a+/1","valueBase64":"MTc="}],"next"`)
	f.send("GET /v1/channels/remember/state?cursor=!", "").assertProblem(t, 400, runtime.ErrInvalid, "cursor")
	f.send("GET /v1/channels/unknown/state", "").assertProblem(t, 404, runtime.ErrChannelNotFound, "unknown")

	first, err := f.client.Channels().State(t.Context(), "remember", "a+", runtime.PageOptions{Limit: 1})
	requireNoError(t, err)
	rest, err := f.client.Channels().State(t.Context(), "remember", "a+", runtime.PageOptions{Cursor: first.Next})
	requireNoError(t, err)
	if len(first.Items) != 1 || len(rest.Items) != 1 || string(rest.Items[0].Value) != "\xff" || rest.Next != "" {
		t.Errorf("got the pages %+v and %+v", first, rest)
	}
}
