package runtime_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/runtime/model"
)

func (n testNode) deployWithSample(source, sample string) runtime.ChannelInfo {
	n.Helper()
	info, err := n.rt.Deploy(n.Context(), runtime.Channel{Name: "a", Script: new(newJavaScript(source)), Warmup: runtime.Warmup{{Document: []byte(sample)}}})
	n.must(err)
	return info
}

func TestScriptSampleLeavesNothingInTheSDK(t *testing.T) {
	t.Parallel()
	const source = `let isWarm = false, cached;
	export default (c) => {
		const actions = {
			type: () => c.setContentType("text/csv"), config: () => cached ??= c.config("rate"), secret: () => cached ??= c.secret("key"),
			clock: () => cached ??= Date.now(), random: () => cached ??= Math.random(), timer: () => setTimeout(() => {}, 1),
			register: () => cached ??= c.register("sys.channel"), error() { throw new Error("bad sample"); },
			sleep: () => c.sleep(10), defer: () => c.defer(1000),
		};
		if (c.text() === "query") return { isWarm };
		isWarm = true;
		return actions[c.text()]();
	}`
	n := newDiskFixture(t).openNode(runtime.Config{})
	for sample, expectedReason := range map[string]string{
		"type": "", "config": "config_get", "secret": "secret_get", "clock": "reads the clock", "random": "random numbers",
		"timer": "a timer", "register": "sys.channel", "error": "bad sample", "sleep": "sample 1 sleeps,", "defer": "the operation defer,",
	} {
		warnings := strings.Join(n.deployWithSample(source, sample).Warnings, "\n")
		if !strings.Contains(warnings, expectedReason) || (warnings == "") != (expectedReason == "") {
			t.Errorf("%s: got the warnings %q, expected %q", sample, warnings, expectedReason)
		}
		result, err := n.rt.Call(t.Context(), "a", runtime.Message{Document: []byte("query")})
		n.must(err)
		expected := `{"isWarm":false}`
		if expectedReason == "" {
			expected = `{"isWarm":true}`
		}
		if string(result.Document) != expected || result.ContentType != "application/json" {
			t.Errorf("%s: got %s as %q, expected %s as JSON", sample, result.Document, result.ContentType, expected)
		}
	}
	_, err := n.rt.Deploy(t.Context(), runtime.Channel{Name: "a", Script: new(newJavaScript(source)), Warmup: runtime.Warmup{{Document: make([]byte, model.MaxWarmupBytes+1)}}})
	if !errors.Is(err, runtime.ErrTooLarge) {
		t.Errorf("got %v for a large sample, expected %v", err, runtime.ErrTooLarge)
	}
}

func TestWarmupWarningFollowsSnapshotSetting(t *testing.T) {
	t.Parallel()
	const source = `let isWarm = false; export default (c) => String(isWarm ||= c.text() === "sample");`
	n := newDiskFixture(t).openNode(runtime.Config{})
	expectWarmup := func(mode string, expected bool) {
		t.Helper()
		n.patchChannel("a", `{"snapshot":"`+mode+`"}`)
		warnings := strings.Join(n.getChannel("a").Warnings, "\n")
		isWarm := string(n.call("a", "query").Document) == "true"
		if isWarm != expected || strings.Contains(warnings, "warmup is not used") == expected {
			t.Errorf("snapshot=%s: got the warnings %q and isWarm=%t, expected isWarm=%t and a warning only if false", mode, warnings, isWarm, expected)
		}
	}
	n.deployWithSample(source, "sample")
	expectWarmup("never", false)
	expectWarmup("auto", true)
	n.deployWithSample("Math.random();"+source, "sample")
	expectWarmup("auto", false)
	expectWarmup("always", true)
}

func TestParkedMessageKeepsItsSamplesAfterRestore(t *testing.T) {
	t.Parallel()
	const source = `const seen = new Set();
	export default async (c) => {
		if (c.text().startsWith("sample")) return void seen.add(c.text());
		await c.wait("go", c.text(), { timeout: "1h" });
		return [...seen].join();
	}`
	s := newDiskFixture(t)
	n := s.openNode(runtime.Config{})
	n.putNotifyConfig(runtime.NotifyConfig{})
	firstVersion := n.deployWithSample(source, "sample 1").Version
	parkedID := n.emit("a", "0")
	n.waitUntilParked(parkedID, "0")
	if version := n.deployWithSample(source, "sample 2").Version; version == firstVersion {
		t.Errorf("got the version %s for both samples, expected two versions", version)
	}
	n.closeNow()

	original, s := s, newRedisFixture(t)
	copyByBackup(original, s)
	store := s.openStore()
	n = s.openNode(runtime.Config{Store: store})
	defer n.closeNow()
	newID := n.emit("a", "1")
	n.waitUntilParked(newID, "1")
	n.notify("0", "1")
	n.notify("1", "1")
	s.expectResult(n.await(parkedID).Result, "success", "sample 1")
	s.expectResult(n.await(newID).Result, "success", "sample 2")

	s.must(n.rt.Channels().Delete(t.Context(), "a", true))
	records, err := store.Scan(t.Context(), "default", queues.ScanRequest{Prefix: "module/", Limit: 100})
	s.must(err)
	expectEqual(s, "the module records after a deletion", len(records), 0)
}
