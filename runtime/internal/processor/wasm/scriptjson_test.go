package wasm

import (
	"encoding/json/jsontext"
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/abi"
)

// randomDataScript compares writeJSON with JSON.stringify on values that it generates from the seed in its document.
const randomDataScript = `
let state;
const random = (limit) => (state = Math.imul(state, 1103515245) + 12345 >>> 0, (state >>> 8) % limit);
const choose = (...options) => options[random(options.length)]();
const repeat = (limit, generate) => Array.from({ length: random(limit) }, generate);
const generateText = () => repeat(12, () => String.fromCodePoint(
  choose(() => random(128), () => random(256), () => random(0xd800), () => 0xe000 + random(0x100000), () => 0x2028))).join("");
const generateString = () => choose(generateText, generateText,
  () => generateText().padEnd(600, "a") + generateText() + "b".repeat(9000) + generateText(),
  () => ("c".repeat(3000) + generateText()).slice(1 + random(100)));
const generateNumber = () => choose(() => random(2000) - 1000, () => random(1e6) / 100, () => 10 ** (random(60) - 30), () => -0, () => NaN, () => -Infinity,
  () => 2 ** 31 - random(3), () => new Float64Array(Uint8Array.from({ length: 8 }, () => random(256)).buffer)[0]);
class Order { #hidden = 1; get total() { return this.#hidden; } }
function generateObject(depth) {
  const object = choose(() => ({}), () => Object.create(null), () => new Order(), () => Object.create({ inherited: 1 }), () => JSON.parse('{"__proto__":1}'));
  const keys = repeat(12, () => "k" + generateText());
  for (const key of keys) object[key] = choose(() => undefined, () => generateValue(depth), () => generateValue(depth));
  for (const key of keys) if (random(4) === 0) delete object[key];
  object[Symbol("ignored")] = 1;
  Object.defineProperty(object, "computed", { get: () => 1 });
  return random(4) ? object : Object.freeze(object);
}
const generateValue = (depth) => depth === 0
  ? choose(generateString, generateNumber, generateNumber, () => null, () => random(2) === 0)
  : choose(() => generateValue(0), () => generateObject(depth - 1), () => JSON.parse("[]").concat(repeat(5, () => generateValue(depth - 1))));
export default (host) => {
  state = host.readJSON();
  for (let i = 0; i < 40; i++) {
    const value = generateValue(3), expected = JSON.stringify(value);
    if (!host.writeJSON(value)) return "refused " + expected;
    if (host.readText() !== expected) return "wrote " + host.readText() + " for " + expected;
  }
  return "equal";
};`

func testScriptEncodesJSONAsTheEngineDoes(f scriptFixture) {
	m := f.prepareScript(randomDataScript)
	for seed := range 10 {
		f.expectOutput(m, fmt.Sprint(seed), "equal")
	}
	f.expectOutput(f.prepareScript(`export default (host) => {
		for (let power = Number.MIN_VALUE; power < Infinity; power *= 2) {
			const value = [-power], expected = JSON.stringify(value);
			if (!host.writeJSON(value)) {
				if (power > 2 ** -24 && power < 2 ** 89) return "refused " + expected;
			} else if (host.readText() !== expected) return "wrote " + host.readText() + " for " + expected;
		}
		return "equal";
	}`), "", "equal")
}

func testScriptLeavesOtherValuesToTheEngine(f scriptFixture) {
	m := f.prepareScript(`export default (host) => host.writeJSON([{ value: (0, eval)(host.readText()) }]) ? undefined : "refused"`)
	f.expectOutput(m, `({ a: [1], "2030-01-31": 2 })`, `[{"value":{"a":[1],"2030-01-31":2}}]`)
	for _, expression := range []string{
		`new Date(0)`, `new Map()`, `new String("a")`, `new Uint8Array(1)`, `new Proxy({}, {})`, `JSON.rawJSON("1")`, `1n`, `2n ** 80n`, `Symbol()`, `() => 1`,
		`({ toJSON: () => 1 })`, `new (class { toJSON() {} })()`, `Object.assign([], { toJSON: () => 1 })`, `Object.create(new Proxy({}, {}))`,
		`Object.prototype.toJSON = () => 1, 1`, `Array.prototype.toJSON = () => 1, 1`, `({ get a() { return 1; } })`,
		`({ b: 1, 2: 1 })`, `({ b: 1, 4000000000: 1 })`, `[1, , 2]`, `Object.assign([1], { length: 2 })`, `[undefined]`,
		`"\ud800"`, `"\udc00a"`, `({ "\ud800a": 1 })`, `var a = {}; a.a = a`, `var a = []; for (let i = 0; i < 200; i++) a = [a]; a`,
		`var a = ["text"]; for (let i = 0; i < 60; i++) a = [a, a]; a`,
	} {
		f.expectOutput(m, expression, "refused")
	}
}

// Shared references and ropes let a value that occupies a few kilobytes of the sandbox have a JSON of any length.
func testScriptBoundsHostJSONByItsMemory(f scriptFixture) {
	m := f.prepareScript(`export default (host) => host.writeJSON((0, eval)(host.readText())) ? "encoded" : "refused"`)
	for _, expression := range []string{
		`var a = ["x".repeat(1000)]; for (let i = 0; i < 17; i++) a = [a, a]; a`,
		`var a = "x".repeat(10000); for (let i = 0; i < 13; i++) a += a; [a]`,
	} {
		task, _ := newTask(f, expression, longTimeout)
		task.Limits.DocumentBytes = 1 << 30
		if result := m.Run(abi.StepProcess, task); result.Err != nil || string(task.Body.Bytes) != "refused" {
			f.Errorf("%s: got %.20q and %v, expected \"refused\" for a JSON past the memory limit", expression, task.Body.Bytes, result.Err)
		}
	}
}

// An escape is up to six times as long as its character, and the host's memory for the output is charged to no budget.
func TestQuotedTextStaysWithinMaxBytes(t *testing.T) {
	const prefix = "[1,"
	texts := []string{"", "é😀\u2028"}
	for character := range rune(128) {
		texts = append(texts, strings.Repeat(string(character), 100))
	}
	for _, text := range texts {
		expected, err := jsontext.AppendQuote([]byte(prefix), text)
		if err != nil {
			t.Fatal(err)
		}
		e := jsonEncoder{maxBytes: len(expected), output: []byte(prefix), text: []byte(text)}
		if !e.appendQuotedText() || string(e.output) != string(expected) {
			t.Errorf("%.3q: got %.20q with maxBytes %d, expected %.20q", text, e.output, e.maxBytes, expected)
		}
		for _, maxBytes := range []int{len(prefix) + len(text), len(expected) - 1} {
			e = jsonEncoder{maxBytes: maxBytes, output: []byte(prefix), text: []byte(text)}
			if isAppended := e.appendQuotedText(); isAppended || len(e.output) > maxBytes {
				t.Errorf("%.3q: got %t and %d bytes, expected false and at most %d", text, isAppended, len(e.output), maxBytes)
			}
		}
	}
}
