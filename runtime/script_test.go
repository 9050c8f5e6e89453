package runtime_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/runtime/internal/processor/script"
)

func newJavaScript(source string) runtime.Script {
	return runtime.Script{Language: runtime.KindJavaScript, Source: source}
}

func (n testNode) deployJavaScript(name, source string, settings runtime.Settings) runtime.ChannelInfo {
	n.Helper()
	info, err := n.rt.Deploy(n.Context(), runtime.Channel{Name: name, Script: new(newJavaScript(source)), Settings: &settings})
	n.must(err)
	return info
}

// replacePrelude simulates a release whose prelude defines the global release. The test must not be parallel.
func replacePrelude(s storeFixture, release string) (restore func()) {
	original := script.GetRuntime
	changed, err := original()
	s.must(err)
	changed.Prelude = script.NewComponent(fmt.Appendf(nil, "globalThis.release = %q;%s", release, changed.Prelude.Content))
	script.GetRuntime = func() (script.Runtime, error) { return changed, nil }
	restore = func() { script.GetRuntime = original }
	s.Cleanup(restore)
	return restore
}

func TestParkedScriptReplaysOnItsPinnedPreludeAfterRestore(t *testing.T) {
	const source = `export default async (c) => {
		const drawn = [release, Math.random(), crypto.randomUUID(), Date.now()].join();
		c.emit("drawn", drawn);
		await c.wait("go", c.text(), { timeout: "1h" });
		return drawn;
	}`
	s, drawn := newDiskFixture(t), newSink()
	config := runtime.Config{Functions: functions{"drawn": drawn.newFunction()}}
	restore := replacePrelude(s, "old")
	n := s.openNode(config)
	n.putNotifyConfig(runtime.NotifyConfig{})
	oldVersion := n.deployJavaScript("a", source, runtime.Settings{}).Version
	var ids, before []string
	for _, key := range []string{"0", "1"} {
		ids = append(ids, n.emit("a", key))
		before = append(before, string(receive(s, drawn).Document))
		n.waitUntilParked(ids[len(ids)-1], key)
	}
	if first, second := strings.Split(before[0], ","), strings.Split(before[1], ","); first[0] != "old" || first[1] == second[1] || first[2] == second[2] {
		s.Fatalf("got %q, expected the old prelude and different random values", before)
	}
	n.waitUntilDrained("drawn")
	n.closeNow()

	restore()
	original, s := s, newRedisFixture(t)
	replacePrelude(s, "new")
	copyByBackup(original, s)
	n = s.openNode(config)
	defer n.closeNow()
	if version := n.deployJavaScript("a", source, runtime.Settings{}).Version; version == oldVersion {
		s.Errorf("got the version %s under both preludes, expected two versions", version)
	}
	for i, id := range ids {
		n.notify(fmt.Sprint(i), "1")
		s.expectResult(n.await(id).Result, "success", before[i])
	}
	n.emit("a", "2")
	expectContains(s, "a new message's values", string(receive(s, drawn).Document), "new,")
}

func TestScriptRuntimeIsStoredOnceAndDeletedWithItsLastVersion(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		store := s.openStore()
		n := s.openNode(runtime.Config{Store: store})
		countStored := func() (components, scripts int) {
			var prefixes []string
			records, err := store.Scan(s.Context(), "default", queues.ScanRequest{Prefix: "module/", Limit: 100})
			s.must(err)
			for _, record := range records {
				prefixes = append(prefixes, record.Key[:strings.LastIndexByte(record.Key, '/')])
			}
			prefixes = slices.Compact(prefixes)
			total := len(prefixes)
			scripts = len(slices.DeleteFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(prefix, "module/script-") }))
			return total - scripts, scripts
		}
		for i := range 12 {
			n.deployJavaScript("a", fmt.Sprintf("export default () => 'a%d'", i), runtime.Settings{})
		}
		n.deployJavaScript("b", "export default () => 'b'", runtime.Settings{})
		expectEqual(s, "the stored components and scripts", fmt.Sprint(countStored()), "2 11")
		s.must(errorOf(n.rt.Channels().Rollback(s.Context(), "a", "")))
		s.expectResult(n.call("a", ""), "success", "a10")
		s.must(n.rt.Channels().Delete(s.Context(), "a", true))
		expectEqual(s, "the stored components and scripts", fmt.Sprint(countStored()), "2 1")
		s.must(n.rt.Channels().Delete(s.Context(), "b", true))
		expectEqual(s, "the stored components and scripts", fmt.Sprint(countStored()), "0 0")
	})
}

func TestScriptLimitsFailOnlyTheirMessage(t *testing.T) {
	t.Parallel()
	s := newDiskFixture(t)
	n := s.openNode(runtime.Config{})
	n.deployJavaScript("a", `const cases = {
			loop() { for (;;); },
			regexp: () => /^(a+)+$/.test("a".repeat(60) + "b"),
			memory() { for (const list = []; ;) list.push(new Uint8Array(1e6)); },
			unsettled: () => new Promise(() => {}),
			recursion: function recurse() { recurse(); },
			pollute() { Object.prototype.leak = globalThis.leak = JSON.stringify = "leaked"; },
			check: () => [typeof {}.leak, typeof globalThis.leak],
		};
		export default (c) => cases[c.text()]()`, runtime.Settings{Memory: 16 * runtime.MiB})
	shortTimeout := runtime.CallOptions{Timeout: 100 * time.Millisecond}
	s.expectResult(n.call("a", "loop", shortTimeout), "timeout", "100ms")
	s.expectResult(n.call("a", "regexp", shortTimeout), "timeout", "100ms")
	s.expectResult(n.call("a", "memory"), "fail_operation", "past the memory limit of 16 MiB")
	s.expectResult(n.call("a", "unsettled"), "fail_operation", "settle")
	s.expectResult(n.call("a", "recursion"), "fail_operation", "RangeError: Maximum call stack size exceeded\n    at recurse (handler.js:6:")
	s.expectResult(n.call("a", "pollute"), "success", "pollute")
	s.expectResult(n.call("a", "check"), "success", `["undefined","undefined"]`)
}

func TestTryScriptPerformsNoOperation(t *testing.T) {
	t.Parallel()
	s, seen := newDiskFixture(t), newSink()
	n := s.openNode(runtime.Config{Functions: functions{"seen": seen.newFunction()}})
	deployed := n.deployJavaScript("a", `export default () => "deployed"`, runtime.Settings{
		Config: map[string]string{"region": "eu"}, Secrets: map[string]string{"key": "s3cret-value"},
		Allow: runtime.Allow{State: true, Channels: []string{"seen", "stock"}},
	})
	tryScript := func(source string, stubs ...runtime.Stub) runtime.TrialResult {
		result, err := n.rt.TryScript(t.Context(), "a", runtime.Trial{Script: newJavaScript(source), Message: newMessage("order"), Stubs: stubs})
		s.must(err)
		return result
	}

	result := tryScript(`export default async (c) => {
		console.warn("region", c.config("region"));
		c.emit("seen", c.text());
		c.setState("count", "1");
		const start = Date.now();
		const [stock, response] = await Promise.all([c.call("stock", "item"), fetch("https://erp.invalid/orders")]);
		const first = await Promise.race([c.wait("go", "k", { timeout: "72h" }), c.sleep("48h").then(() => "slept")]);
		c.setEdge("tried");
		return [stock.text(), response.status, first, Math.round((Date.now() - start) / 36e5)].join();
	}`, runtime.Stub{Operation: abi.OpCall, Name: "stock", Document: []byte("7")}, runtime.Stub{Operation: abi.OpHTTP, StatusCode: 201})
	s.expectResult(result.Result, "success,tried", "7,201,slept,48")
	var effects []string
	for _, effect := range result.Effects {
		effects = append(effects, fmt.Sprintf("%s %s %s", effect.Op, effect.Name, effect.Data))
	}
	expectEqual(s, "the effects", strings.Join(effects, ";"), "emit seen order;state_set count 1;call stock item;http https://erp.invalid/orders ;wait go ")
	expectEqual(s, "the log", fmt.Sprint(len(result.Logs), result.Logs[0].Level, " ", result.Logs[0].Text), "1warn region eu")

	s.expectResult(tryScript(`export default (c) => c.secret("key")`).Result, "fail_operation", `does not perform secret_get "key"`)
	s.expectResult(tryScript(`export default (c) => c.call("seen", "")`).Result, "fail_operation", `does not perform call "seen"`)
	s.expectResult(tryScript(`export default (c) => c.emit("other", "")`).Result, "fail_operation", "allow.channels")
	s.expectResult(tryScript(`export default (c) => { for (;;) c.emit("seen", ""); }`).Result, "fail_operation", "limit of 8MiB")
	result = tryScript("export default () => {};\nexport function validate() {\n  throw new Error('no id');\n}")
	s.expectResult(result.Result, "fail_operation", "rejected the message: no id")
	expectEqual(s, "the position", result.Position.String(), "handler.js:3:13")

	seen.expectDocuments(n, "seen")
	state, err := n.rt.Channels().State(t.Context(), "a", "")
	s.must(err)
	expectEqual(s, "the state's keys", len(state.Items), 0)
	info, err := n.rt.Channels().Get(t.Context(), "a")
	s.must(err)
	expectEqual(s, "the version", info.Version, deployed.Version)
}

func TestScriptCompletesOperationsThatItDoesNotAwait(t *testing.T) {
	t.Parallel()
	s, seen := newDiskFixture(t), newSink()
	n := s.openNode(runtime.Config{Functions: functions{"seen": seen.newFunction()}})
	n.putNotifyConfig(runtime.NotifyConfig{})
	n.deployJavaScript("forward", `export default async (c) => {
			if (c.text() === "refuse") throw new Error("refused");
			if (c.text() === "block") await c.sleep("1h");
			if (c.text() === "binary") return new Uint8Array([255, 0]);
			c.emit("seen", c.text());
		}`, runtime.Settings{})
	n.deployJavaScript("a", `await Promise.race([1]);
		const cases = {
			call(c) { c.call("forward", "called"); },
			forEach(c) { ["first"].forEach(async (text) => { await c.request("forward", text); await c.call("forward", "second"); }); },
			refuse(c) { c.call("forward", "refuse"); },
			wait(c) { c.wait("go", "k", { timeout: "1h" }); },
			race: (c) => Promise.race([c.request("forward", "block"), "won"]),
			body: async (c) => (await new Response(await c.call("forward", "binary")).bytes()).toHex(),
		};
		export default (c) => cases[c.text()](c)`, runtime.Settings{})
	s.expectResult(n.call("a", "call"), "success", "call")
	expectEqual(s, "the effect of the call", string(receive(s, seen).Document), "called")
	s.expectResult(n.await(n.emit("a", "forEach")).Result, "success", "")
	documents := []string{string(receive(s, seen).Document), string(receive(s, seen).Document)}
	expectEqual(s, "the effects of forEach", fmt.Sprint(slices.Sorted(slices.Values(documents))), "[first second]")
	s.expectResult(n.call("a", "refuse"), "fail_operation", "refused")
	s.expectResult(n.await(n.emit("a", "wait")).Result, "success", "")
	s.expectResult(n.await(n.emit("a", "race")).Result, "success", "won")
	s.expectResult(n.call("a", "body"), "success", "ff00")
}

func TestScriptSortsTextAsNodeDoes(t *testing.T) {
	t.Parallel()
	s := newDiskFixture(t)
	n := s.openNode(runtime.Config{})
	n.deployJavaScript("a", `export default (c) => c.text().split(",").sort((a, b) => a.localeCompare(b)).join()`, runtime.Settings{})
	s.expectResult(n.call("a", "z,B,é,a,A,10,_,9,b,a b,ab,Zoë,f,ж"), "success", "_,10,9,a,A,a b,ab,b,B,é,f,z,Zoë,ж")
	prefix := strings.Repeat("é", 5000)
	s.expectResult(n.call("a", prefix+"b,"+prefix+"a"), "success", prefix+"a,"+prefix+"b")
}
