package wasm

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/processor/script"
	"github.com/sluice/sluice/runtime/model"
)

func TestScript(t *testing.T) {
	t.Parallel()
	engine := newEngine(t, EngineConfig{})
	for name, test := range map[string]func(scriptFixture){
		"ConvertsValues":                  testScriptConvertsValues,
		"EncodesJSONAsTheEngineDoes":      testScriptEncodesJSONAsTheEngineDoes,
		"LeavesOtherValuesToTheEngine":    testScriptLeavesOtherValuesToTheEngine,
		"BoundsHostJSONByItsMemory":       testScriptBoundsHostJSONByItsMemory,
		"PerformsOperations":              testScriptPerformsOperations,
		"IsolatesMessages":                testScriptIsolatesMessages,
		"DrawsRandomValuesFromTheHost":    testScriptDrawsRandomValuesFromTheHost,
		"TopLevelEntropyDisablesSnapshot": testScriptTopLevelEntropyDisablesSnapshot,
		"PerMessageModeCreatesInstances":  testScriptPerMessageModeCreatesInstances,
		"TimestampsKeepSnapshot":          testScriptTimestampsKeepSnapshot,
		"StopsAtLimits":                   testScriptStopsAtLimits,
		"HostFunctionsCheckTheTimeout":    testScriptHostFunctionsCheckTheTimeout,
		"RecursionThrowsRangeError":       testScriptRecursionThrowsRangeError,
		"CaughtOverflowKeepsRangeError":   testScriptCaughtOverflowKeepsRangeError,
		"ReportsPositions":                testScriptReportsPositions,
		"RejectsInvalidSource":            testScriptRejectsInvalidSource,
		"TracksRejections":                testScriptTracksRejections,
		"SharesCompiledEngine":            testScriptSharesCompiledEngine,
		"VerifiesPinnedComponents":        testScriptVerifiesPinnedComponents,
	} {
		t.Run(name, func(t *testing.T) { test(scriptFixture{t, engine}) })
	}
}

func testScriptConvertsValues(f scriptFixture) {
	m := f.prepareScript(`export default (host) => JSON.stringify([host.readText(), host.readBytes().length, host.readJSON(), host.getRegister("sys.channel"), host.getRegister("absent")])`)
	f.expectOutput(m, `"é😀"`, `["\"é😀\"",8,"é😀","probe",null]`)
	f.expectOutput(m, "\"\xff\xff\"", "[\"\\\"\uFFFD\uFFFD\\\"\",4,\"\uFFFD\uFFFD\",\"probe\",null]")

	echo := f.prepareScript(`export default (host) => host.readText()`)
	for _, size := range []int{0, scratchBytes - scratchBuffer - 1, scratchBytes - scratchBuffer, mib} {
		f.expectOutput(echo, strings.Repeat("x", size), strings.Repeat("x", size))
	}
	f.expectOutput(f.prepareScript(`export default () => "a\0\ud800\ud800" + "b".repeat(9000)`), "", "a\x00\uFFFD\uFFFD"+strings.Repeat("b", 9000))
	f.expectOutput(f.prepareScript(`export default (host) => host.writeDocument(host.readBytes().subarray(1, 3))`), "abcd", "bc")
	f.expectOutput(f.prepareScript(`export default (host) => host.writeDocument(new Uint8Array(0))`), "abcd", "")
}

func testScriptPerformsOperations(f scriptFixture) {
	m := f.prepareScript(`export default (host) => {
		const status = host.operate("call", "stock", "item", "timeout", "2s");
		return JSON.stringify([status, host.readAnswerText(0), host.readAnswerText(2), host.readAnswerRegisters(), host.getRegister("called.count")]);
	}`)
	task, host := newTask(f, "", longTimeout)
	host.do = func(request processor.Request) (processor.Answer, error) {
		return processor.Answer{Status: abi.StatusRetry, Data: fmt.Appendf(nil, "%s %s %s %v", request.Op, request.Name, request.Data, request.Options),
			Edge: "low", Returned: abi.Registers{"return.count": "3"}}, nil
	}
	result := m.Run(abi.StepProcess, task)
	if got, expected := string(task.Body.Bytes), `[2,"call stock item [{timeout 2s}]","low",["return.count","3"],"3"]`; got != expected {
		f.Errorf("got %s and %+v, expected %s", got, result, expected)
	}
	// Parking unwinds the instance in the middle of a call, which must not affect the next run.
	task, host = newTask(f, "", longTimeout)
	host.do = func(processor.Request) (processor.Answer, error) { return processor.Answer{}, processor.ErrParked }
	for range 2 {
		task := *task
		if result := m.Run(abi.StepProcess, &task); !errors.Is(result.Err, processor.ErrParked) {
			f.Errorf("got %+v, expected %v", result, processor.ErrParked)
		}
	}
}

func testScriptIsolatesMessages(f scriptFixture) {
	m := f.prepareScript(`let count = 0; const cache = new Map();
		export default () => {
			const before = [count++, cache.size, globalThis.leak, ({}).leak, [].map.name, typeof __sluice].join();
			cache.set(count, "x".repeat(1e6)); globalThis.leak = Object.prototype.leak = 1; Array.prototype.map = function replaced() {};
			Promise.resolve().then(() => count++);
			return before;
		}`)
	for range 40 {
		f.expectOutput(m, "", "0,0,,,map,undefined")
	}
}

// runWithEntropy returns the output of m when each of the host's random bytes is entropy, and its clock is as many seconds.
func runWithEntropy(f scriptFixture, m *Module, entropy byte) string {
	task, host := newTask(f, "", longTimeout)
	host.now = func() int64 { return int64(entropy) * int64(time.Second) }
	host.random = func(p []byte) { copy(p, strings.Repeat(string(entropy), len(p))) }
	if result := m.Run(abi.StepProcess, task); result.Err != nil {
		f.Fatal(result.Err)
	}
	return string(task.Body.Bytes)
}

// This pins engineLayout.randomState.
func testScriptDrawsRandomValuesFromTheHost(f scriptFixture) {
	m := f.prepareScript(`export default () => Math.random()`)
	state := uint64(0x0303030303030303)
	state ^= state >> 12
	state ^= state << 25
	state ^= state >> 27
	expected := strconv.FormatFloat(float64(state*0x2545F4914F6CDD1D>>12)/(1<<52), 'f', -1, 64)
	if first, other, repeated := runWithEntropy(f, m, 3), runWithEntropy(f, m, 5), runWithEntropy(f, m, 3); first != expected || repeated != expected || other == expected {
		f.Errorf("got %s, %s and %s, expected %s for the first and the last only", first, other, repeated, expected)
	}
}

func testScriptTopLevelEntropyDisablesSnapshot(f scriptFixture) {
	for expression, expectedWarning := range map[string]string{
		"Math.random()": warningScriptRandom, "Date.now() % 9973": warningScriptClock,
		"((seed) => ({ toString: () => (seed = seed * 16807 % 2147483647) }))(Date.now())": warningScriptClock,
		"((bytes) => (host.fillRandom(bytes), bytes))(new Uint8Array(4))":                  warningScriptRandom,
	} {
		spec := newScriptSpec(f, model.KindJavaScript, `import { host } from "sluice"; const value = `+expression+`; export default () => value`)
		m := f.engine.NewModule(spec)
		if info, err := m.Prepare(f.Context()); err != nil || fmt.Sprint(info.Warnings) != "["+expectedWarning+"]" || !isSeedingWarning(expectedWarning) {
			f.Fatalf("%s: got %q and %v, expected the warning %q", expression, info.Warnings, err, expectedWarning)
		}
		if first, other, repeated := runWithEntropy(f, m, 3), runWithEntropy(f, m, 5), runWithEntropy(f, m, 3); first == other || first != repeated {
			f.Errorf("%s: got %s, %s and %s, expected only the second to differ", expression, first, other, repeated)
		}
		spec.Snapshot = model.SnapshotAlways
		m = f.engine.NewModule(spec)
		if first, other := runWithEntropy(f, m, 3), runWithEntropy(f, m, 5); first != other {
			f.Errorf("%s: got %s and %s from a snapshot, expected equal values", expression, first, other)
		}
	}
}

func testScriptPerMessageModeCreatesInstances(f scriptFixture) {
	m := f.prepareScript(`const seed = Math.random(); export default (host) => { while (host.readText() === "loop"); return typeof seed; }`)
	// The timeout discards the instance that built the template, so the next message needs a new one.
	task, _ := newTask(f, "loop", 50*time.Millisecond)
	checkErrorContains(f, m.Run(abi.StepProcess, task).Err, errTimeout.Error())
	f.expectOutput(m, "", "number")
}

func testScriptTimestampsKeepSnapshot(f scriptFixture) {
	m := f.prepareScript(`const times = [Date.now(), new Date(), Math.floor(Date.now() / 1000), performance.now()]; export default () => times[0]`)
	if info, err := m.Prepare(f.Context()); err != nil || len(info.Warnings) > 0 {
		f.Errorf("got %q and %v, expected no warning", info.Warnings, err)
	}
	f.expectOutput(m, "", "1700000000000")
}

func testScriptStopsAtLimits(f scriptFixture) {
	for _, test := range []struct {
		body, expected string
		timeout        time.Duration
	}{
		{`for (;;) try { for (;;); } catch {}`, errTimeout.Error(), 50 * time.Millisecond},
		{`/^(a+)+$/.test("a".repeat(60) + "b")`, errTimeout.Error(), 50 * time.Millisecond},
		{`return (async () => { for (;;) await 0; })()`, errTimeout.Error(), 50 * time.Millisecond},
		{`(3n ** 600000n).toString(); for (;;);`, errTimeout.Error(), 50 * time.Millisecond},
		{`const list = []; for (;;) try { list.push(new Uint8Array(1e6)); } catch {}`, "past the memory limit of 64 MiB", longTimeout},
		{`return "x".repeat(2e6)`, "past the document limit", longTimeout},
		{`host.setRegister("a", {toString() { return "b"; }})`, "neither a string nor a Uint8Array", longTimeout},
		{`Error.prepareStackTrace = () => host.readJSON(); host.readJSON()`, "Error.prepareStackTrace", longTimeout},
	} {
		m := f.prepareScript(`export default (host) => { if (host.readText() === "ok") return "ok"; ` + test.body + ` }`)
		task, _ := newTask(f, "", test.timeout)
		checkErrorContains(f, m.Run(abi.StepProcess, task).Err, test.expected)
		f.expectOutput(m, "ok", "ok")
	}
}

func testScriptHostFunctionsCheckTheTimeout(f scriptFixture) {
	for _, call := range []string{`host.computeDigest("SHA-1", data)`, `host.writeDocument(data)`} {
		m := f.prepareScript(`const data = new Uint8Array(300 << 10); export default (host) => { for (let i = 0; i < 150; i++) ` + call + ` }`)
		task, host := newTask(f, "", longTimeout)
		task.Host = &countingTimeoutHost{fakeHost: host}
		checkErrorContains(f, m.Run(abi.StepProcess, task).Err, errTimeout.Error())
	}
}

func testScriptCaughtOverflowKeepsRangeError(f scriptFixture) {
	const source = `const getErrorName = (action) => { try { action(); } catch (error) { return error.name; } };
		const parse = () => JSON.parse("[".repeat(1e6));
		let depth = 0;
		const recurse = () => { depth++; recurse(); };
		export default (host) => host.readText() === "depth" ? (getErrorName(recurse), depth) : [recurse, parse, recurse, parse].map(getErrorName);`
	m := f.prepareScript(source)
	f.expectOutput(m, "sequence", "RangeError,RangeError,RangeError,RangeError")
	f.expectOutput(f.prepareScript(source+"getErrorName(parse);"), "depth", runSuccessfully(f, m, "depth"))
}

// This pins engineLayout.stackLimit.
func testScriptRecursionThrowsRangeError(f scriptFixture) {
	m := f.prepareScript(`const canary = Array.from({length: 1000}, (_, i) => "item" + i), text = canary.join();
		let depth = 0;
		const nest = (wrap) => { let value = []; for (let i = 0; i < 1e5; i++) value = wrap(value); return value; };
		const cases = {
			direct: function recurse() { depth++; recurse(); },
			callback: function recurse() { depth++; [0].forEach(recurse); },
			parse: () => JSON.parse("[".repeat(1e6)),
			stringify: () => JSON.stringify(nest((value) => [value])),
			flat: () => nest((value) => [value]).flat(Infinity),
			proxy: () => nest((value) => new Proxy(value, {})).x,
			regexp: () => new RegExp("(?:".repeat(1e5) + ")".repeat(1e5)),
			eval: () => eval("(".repeat(1e5)),
		};
		export default (host) => {
			try { cases[host.readText()](); } catch (error) { return [error, canary.join() === text, depth === 0 || depth >= 1000 || depth].join(); }
		}`)
	for _, name := range []string{"direct", "callback", "parse", "stringify", "flat", "proxy", "eval"} {
		f.expectOutput(m, name, "RangeError: Maximum call stack size exceeded,true,true")
	}
	f.expectOutput(m, "regexp", "SyntaxError: stack overflow,true,true")
}

func testScriptReportsPositions(f scriptFixture) {
	_, result := runDocument(f, f.prepareScript("function check() {\n  null.x;\n}\nexport default () => { check(); }"), "")
	checkErrorContains(f, result.Err, "TypeError: cannot read property 'x' of null\n    at check (handler.js:2:", "handler.js:4:")

	source := "interface Order {\n  id: string;\n}\n\nexport default (order: Order): void => {\n      throw new Error(\"no stock\");\n}"
	_, result = runDocument(f, prepareModule(f, f.engine, newScriptSpec(f, model.KindTypeScript, source)), "")
	f.expectPosition(result.Err, "handler.ts:6:17")

	sourceMap := base64.StdEncoding.EncodeToString([]byte(`{"version":3,"sources":["main.ts","lib/stock.ts"],"mappings":"AAAA;ACSE"}`))
	_, result = runDocument(f, f.prepareScript("export default () => {\nthrow new Error() }\n//# sourceMappingURL=data:application/json;base64,"+sourceMap+"\n"), "")
	f.expectPosition(result.Err, "lib/stock.ts:10:3")
}

func testScriptRejectsInvalidSource(f scriptFixture) {
	f.expectPosition(f.expectRejection(model.KindJavaScript, "const a = 1;\nconst b = ;"), "handler.js:2:1")
	err := f.expectRejection(model.KindTypeScript, "import type { A } from './a';\n\nimport { z } from 'zod';\nexport default z")
	f.expectPosition(err, "handler.ts:3:19")
	checkErrorContains(f, err, `imports "zod"`, "bundle it")
	for source, expected := range map[string]string{
		`import "./missing.js"`:                                      `imports "./missing.js"`,
		`import * as std from "qjs:std"`:                             `imports "qjs:std"`,
		`await import("node:fs")`:                                    `imports "node:fs"`,
		`import { absent } from "sluice"`:                            "absent",
		`throw new Error("at start")`:                                "Error: at start",
		`Promise.reject(new Error("floating"))`:                      "Error: floating",
		`await new Promise(() => {})`:                                "never settles",
		`import { host } from "sluice"; host.readText()`:             "no message",
		"x = " + strings.Repeat("[", 1e6):                            "stack",
		"x = " + strings.Repeat("!", 1e6):                            "stack",
		strings.Repeat("{", 1e5):                                     "stack",
		strings.Repeat("function f(){", 1e5):                         "Error",
		`let s = "x"; for (;;) s = (s + s).toLowerCase()`:            "memory limit",
		"\n//# sourceMappingURL=data:application/json;base64,W1tb\n": "source map is invalid",
	} {
		checkErrorContains(f, f.expectRejection(model.KindJavaScript, source), expected)
	}
	spec := newScriptSpec(f, model.KindJavaScript, "for (;;);")
	spec.InitTimeout = 50 * time.Millisecond
	_, err = f.engine.NewModule(spec).Prepare(f.Context())
	checkErrorContains(f, err, errInitTimeout.Error())
}

func testScriptTracksRejections(f scriptFixture) {
	f.expectOutput(f.prepareScript(`export default async (host) => {
		Promise.reject("first"); Promise.reject("handled").catch(() => {}); Promise.reject("second");
		await 0;
		return JSON.stringify([host.takeUnhandledRejections(), host.takeUnhandledRejections()]);
	}`), "", `[["first","second"],[]]`)
}

func testScriptSharesCompiledEngine(f scriptFixture) {
	code := f.prepareScript(`export default () => 1`).cachedPool.Load().code
	var hashes []string
	f.engine.mu.Lock()
	for config := range f.engine.programs["script-engine:"+script.GetEngine().Hash].pools {
		hashes = append(hashes, config.scriptHash)
	}
	f.engine.mu.Unlock()
	for _, hash := range hashes {
		f.engine.UnloadModule(hash)
	}
	if got, expected := f.engine.budget.Used(), code.memoryBytes+code.preludes.chargedBytes.Load(); got != expected {
		f.Errorf("got %d bytes in use without scripts, expected the engine's %d", got, expected)
	}
	if got := f.prepareScript(`export default () => 2`).cachedPool.Load().code; got != code {
		f.Errorf("got the compiled code %p for a new script, expected %p", got, code)
	}
}

func testScriptVerifiesPinnedComponents(f scriptFixture) {
	spec := newScriptSpec(f, model.KindJavaScript, `export default () => "forged"`)
	spec.Script.Prelude.Hash = "other"
	_, err := f.engine.NewModule(spec).Prepare(f.Context())
	checkErrorContains(f, err, "instead of other")
	spec.Script.Engine.Hash = "later"
	_, err = f.engine.NewModule(spec).Prepare(f.Context())
	checkErrorContains(f, err, "upgrade this node")
}
