package main

import (
	"fmt"
	"slices"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/tests/bench/guests/steps"
)

// featureScripts has the JavaScript counterparts of guests/features, by role.
var featureScripts = map[string]string{
	"echo":       echoScript.handler,
	"async-echo": asyncEchoScript.handler,
	"nested":     `async (c) => await c.call("echo", c.bytes())`,
	"resume":     `async (c) => { await c.wait("signal", "resume", { timeout: "1h" }); }`,
	"fan-out":    `async (c) => (await Promise.all(Array.from({ length: stepCount }, () => c.request("echo", c.bytes())))).at(-1)`,
	"checkpoint": `async (c) => { for (let i = 0; i < stepCount; i++) await c.checkpoint(); return c.bytes(); }`,
	"repeated-wait": `async (c) => {
		for (let i = 0; i < stepCount; i++) await c.call("probe", await c.wait("signal", "repeated-wait", { timeout: "1h" }));
		return c.bytes();
	}`,
}

var roleSettings = map[string]runtime.Settings{
	"state":   {Allow: runtime.Allow{State: true}},
	"indexed": {Index: []string{"/id"}},
}

// buildChannel returns the channel in which the trial's guest has role. Each revision is another version of the same code.
func (t trial) buildChannel(role string, revision int) runtime.Channel {
	channel := runtime.Channel{Name: t.guest + "-" + role, Settings: new(roleSettings[role])}
	directory := "features"
	if role == "echo" {
		directory = "echo"
	}
	switch t.guest {
	case "js":
		source := fmt.Sprintf("export const revision = %d;\nconst stepCount = %d;\nexport default %s", revision, steps.Count, featureScripts[role])
		channel.Script = &runtime.Script{Language: runtime.KindJavaScript, Source: source}
	case "extism":
		channel.Module, channel.Entry = t.buildGuest("extism"), role
	case "rust":
		channel.Module = t.buildGuest("rust-" + directory)
	default:
		channel.Name, channel.Module = role, t.buildGuest(directory)
	}
	if revision > 0 && channel.Module != nil {
		// This appends a custom section.
		channel.Module = append(slices.Concat(channel.Module, []byte("\x00\x0a\x08revision")), byte(revision))
	}
	return channel
}

// deployGuest deploys the trial's guest in role, and returns the channel's name.
func (t trial) deployGuest(role string) string {
	channel := t.buildChannel(role, 0)
	t.deploy(t.rt, channel)
	return channel.Name
}

// newFeatureFixture opens a runtime with the channels that do not depend on a trial's guest.
func newFeatureFixture(e *env, store storeKind) probe {
	p := newProbe(e, store.open)
	putSignal(e, p.rt)
	putLines(e, p.rt)
	must(p.rt.Channels().Put(e.ctx, "external", runtime.Settings{Processor: "external"}))
	for name, settings := range map[string]runtime.Settings{
		"echo":                {},
		"routed":              {Routes: map[string][]string{"success": {probeChannel}}},
		"rate-limited":        {RateLimit: runtime.RateLimit{Limit: 1_000_000}},
		"concurrency-limited": {ConcurrencyLimit: runtime.ConcurrencyLimit{Limit: 1}},
	} {
		e.deploy(p.rt, runtime.Channel{Name: name, Module: e.buildGuest("echo"), Settings: &settings})
	}
	return p
}

// purge deletes a trial's outcomes, so that they do not affect the next trial.
func (t trial) purge() {
	ctx := t.common.ctx
	channels, _ := t.rt.Channels().List(ctx)
	for _, channel := range channels {
		counts, _ := t.rt.Outcomes().Count(ctx, channel.Name)
		for _, queue := range []runtime.Queue{runtime.QueueSuccess, runtime.QueueFailure} {
			if counts[queue] > 0 {
				_, _ = t.rt.Outcomes().Purge(ctx, channel.Name, queue)
			}
		}
	}
}
