package main

import (
	"crypto/sha256"
	"fmt"

	"github.com/sluice/sluice/runtime"
)

// measureDeploy uploads a Rust guest that is in no cache, padded by the trial's document size.
func (t trial) measureDeploy() operation {
	return func(_ int, timed func(func())) {
		module := t.buildUniqueModule(len(t.inputs.at(0)))
		timed(func() { must(t.upload(t.ctx, "deployed", module, "")) })
		if version := must(t.rt.Channels().Get(t.ctx, "deployed")).Version; version != fmt.Sprintf("%x", sha256.Sum256(module)) {
			t.Fatalf("the channel has version %s, not the upload", version)
		}
	}
}

// scriptEditCount makes each deployed source differ from all earlier ones.
var scriptEditCount int

// deployEditedScript uploads a TypeScript source that has the trial's document as an object literal.
func (t trial) deployEditedScript() operation {
	return func(i int, timed func(func())) {
		scriptEditCount++
		script := runtime.Script{
			Language: runtime.KindTypeScript,
			Source:   fmt.Sprintf("export const edit: number = %d;\nconst order = %s;\nexport default () => order;\n", scriptEditCount, t.inputs.at(i)),
		}
		timed(func() { must(t.uploadScript(t.ctx, "edited", script)) })
		t.expectEcho(i, must(t.rt.Call(t.ctx, "edited", runtime.Message{})))
	}
}

func (t trial) tryEchoScript() operation {
	script := runtime.Script{Language: runtime.KindTypeScript, Source: "export default " + echoScript.handler}
	return t.newEchoOperation("tried", func(channel string, document []byte) runtime.Result {
		return must(t.TryScript(t.ctx, channel, runtime.Trial{Script: script, Message: runtime.Message{Document: document}})).Result
	})
}
