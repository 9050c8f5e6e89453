package server_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime"
)

func TestScriptIsDeployedTriedAndReadBack(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t), t.Context()
	script := runtime.Script{Language: runtime.KindTypeScript, FileName: "greet.ts", Source: `import type { Context } from "sluice";
export default (c: Context): string => "Hello, " + c.text();`}
	info := must(f.client.DeployScript(ctx, "greet", script))
	f.send("POST /v1/channels/greet/call", "Ada").assert(t, 200, "Hello, Ada")

	f.send("PUT /v1/channels/greet/module", "export default () => 'second'", "Content-Type: text/javascript; charset=utf-8").assert(t, 200, `"kind":"javascript"`)
	if got := must(f.client.Channels().Source(ctx, "greet", info.Version[:8])); got != script || info.SourceHash != script.HashSource() {
		t.Errorf("got %+v with the hash %s, expected %+v with %s", got, info.SourceHash, script, script.HashSource())
	}
	f.send("GET /v1/channels/greet/source", "").assert(t, 200, `{"language":"javascript","fileName":"handler.js","source":"export default () => 'second'"}`)
	if versions := must(f.client.Channels().Versions(ctx, "greet")); versions[0].Kind != runtime.KindJavaScript || versions[1].Kind != runtime.KindTypeScript {
		t.Errorf("got %+v, expected a JavaScript version and a TypeScript one", versions)
	}

	for _, language := range []runtime.Kind{runtime.KindJavaScript, runtime.KindTypeScript} {
		_, err := f.client.DeployScript(ctx, "greet", runtime.Script{Language: language, FileName: "broken", Source: "1;\nconst total = ;"})
		if got := fmt.Sprint(runtime.PositionOf(err)); got != "broken:2:15" || !errors.Is(err, runtime.ErrInvalidModule) {
			t.Errorf("%s: got %v at %s, expected an invalid module at broken:2:15", language, err, got)
		}
	}
	f.send("PUT /v1/channels/greet/module", "\nimport fs from 'node:fs'", "Content-Type: text/javascript").assert(t, 400, `"position":{"file":"handler.js","line":2,"column":16}`)
	f.send("PUT /v1/channels/greet/module?entry=main", "1", "Content-Type: text/javascript").assertProblem(t, 400, runtime.ErrInvalid, "no entry")
	f.send("POST /v1/channels/greet/call", "").assert(t, 200, "second")

	script.Source = "export default async (c: any) => {\n  c.emit('audit', (await c.call('stock', c.text())).text());\n  throw new Error('stop');\n}"
	result := must(f.client.TryScript(ctx, "absent", runtime.Trial{
		Script: script, Message: runtime.Message{Document: []byte("item")}, Stubs: []runtime.Stub{{Operation: abi.OpCall, Document: []byte("7")}},
	}))
	got := fmt.Sprintf("%s %v %s %s", result.Edges, result.Position, result.Effects[0].Data, result.Effects[1].Data)
	if expected := "[fail_operation] greet.ts:3:13 item 7"; got != expected {
		t.Errorf("got %s, expected %s", got, expected)
	}
	f.send("GET /v1/channels/absent", "").assertProblem(t, 404, runtime.ErrChannelNotFound, "absent")
}
