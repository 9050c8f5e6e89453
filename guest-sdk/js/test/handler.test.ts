import assert from "node:assert/strict";
import { test } from "node:test";
import { type Context, OperationError } from "sluice";
import { handleResults, run, validate } from "sluice/testing";

test("a return value becomes the document", async () => {
  const cases: [returned: unknown, text: string, contentType: string][] = [
    [undefined, "input", "text/in"],
    ["", "", "text/in"],
    [new Uint8Array([104, 105]), "hi", "text/in"],
    [new Uint8Array([104, 105]).buffer, "hi", "text/in"],
    [null, "null", "application/json"],
    [0, "0", "application/json"],
    [{}, "{}", "application/json"],
    [Promise.resolve({ a: [1] }), '{"a":[1]}', "application/json"],
  ];
  for (const [returned, text, contentType] of cases) {
    const outcome = await run(() => returned, { document: "input", contentType: "text/in" });
    assert.deepEqual([outcome.error, outcome.text(), outcome.contentType], [undefined, text, contentType]);
  }
});

test("setContentType overrides the default of a JSON result", async () => {
  const outcome = await run((c) => {
    c.setContentType("application/problem+json");
    return { status: 404 };
  });
  assert.equal(outcome.contentType, "application/problem+json");
});

test("a value that JSON would discard fails the message", async () => {
  for (const [value, type] of [
    [new Map([[1, 2]]), "Map"],
    [new Response("body"), "Response"],
    [() => 1, "function"],
  ]) {
    assert.match(`${(await run(() => value)).error}`, new RegExp(`a value of type ${type} cannot be a document`));
  }
});

test("json ignores a byte-order mark", async () => {
  assert.equal((await run((c) => c.json().id, { document: '\ufeff{"id":7}' })).text(), "7");
});

test("a thrown value gives the error text and the verdict", async () => {
  const cases: [create: (c: Context) => unknown, text: string, retry?: object][] = [
    [() => new Error("plain"), "plain"],
    [() => new TypeError("typed"), "TypeError: typed"],
    [() => ({ code: 7 }), '{"code":7}'],
    [() => undefined, "undefined"],
    [() => new Error("outer", { cause: new Error("inner") }), "outer: inner"],
    [(c) => c.retry(new Error("busy")), "busy", { delay: 0, isThrottle: false }],
    [(c) => new Error("outer", { cause: c.retry("busy", "1m30s") }), "outer: busy", { delay: 90_000, isThrottle: false }],
    [(c) => c.throttle("1.1s"), "throttled for 1100 ms", { delay: 1100, isThrottle: true }],
  ];
  for (const [create, text, retry] of cases) {
    const outcome = await run((c) => Promise.reject(create(c)));
    assert.deepEqual([outcome.edges, outcome.error?.message, outcome.retry], [["fail_operation"], text, retry]);
  }
});

test("a promise that never settles fails the message", async () => {
  assert.match(`${(await run(() => new Promise(() => {}))).error}`, /never settles/);
});

test("invalid arguments are refused by name", async () => {
  const cases: [handler: (c: Context) => unknown, pattern: RegExp][] = [
    [(c) => c.call("a", "", { timeOut: 5 } as object), /call has no option "timeOut"/],
    [(c) => c.sleep("3 days"), /duration is "3 days"/],
    [(c) => c.sleep("5"), /duration is "5"/],
    [(c) => c.emit("a", "", { delay: -1 }), /delay is "-1"/],
    [(c) => c.wait("a", c.json().missing, { timeout: 1 }), /key must be a string, not undefined/],
    [(c) => c.setState("a", undefined), /a value of type undefined/],
    [(c) => c.setRegister("sys.id", "x"), /written by the host only/],
    [(c) => c.setEdge("timeout"), /return.edgename/],
    [(c) => c.markSucceeded(), /only for handleResults/],
  ];
  for (const [handler, pattern] of cases) assert.match(`${(await run(handler, { document: {} })).error}`, pattern);
});

test("a call passes registers, and each result has its own", async () => {
  const stock = (c: Context) => {
    c.setEdge("backorder");
    c.setReturn("sku", c.json().sku);
    return [c.contentType(), c.register("order.id"), c.register("private.id") ?? "absent"];
  };
  const outcome = await run(
    async (c) => {
      const results = await Promise.all(["a", "b"].map((sku) => c.call("stock", { sku }, { pass: ["order"] })));
      return [results.map((result) => result.register("sku")), results[0].hasEdge("backorder"), results[0], c.register("called.sku")];
    },
    { registers: { "order.id": "1", "private.id": "2" }, channels: { stock } },
  );
  assert.deepEqual(outcome.json(), [["a", "b"], true, ["application/json", "1", "absent"], "b"]);
});

test("a failure edge rejects with an OperationError", async () => {
  const { error } = await run((c) => c.request("missing"));
  assert.ok(error?.cause instanceof OperationError, `${error?.cause}`);
  assert.deepEqual([error.cause.operation, error.cause.edge], ["request", "notfound"]);
  assert.match(`${error.cause.stack}`, /handler\.test\.ts/);
});

test("a failed run keeps only the effects before its last checkpoint", async () => {
  const outcome = await run(
    async (c) => {
      c.emit("audit", "kept", { delay: "1m" });
      c.setState("count", (c.state("count")?.json<number>() ?? 0) + 1);
      await c.checkpoint();
      c.emit("audit", "discarded");
      c.deleteState("count");
      throw new Error("late");
    },
    { channels: { audit: null }, state: { count: 4 } },
  );
  assert.deepEqual(
    outcome.emitted.map((message) => [message.name, message.text(), message.options]),
    [["audit", "kept", { delay: "60000ms" }]],
  );
  assert.equal(outcome.state.count.json(), 5);
});

test("compareAndSetState distinguishes an absent key from an empty one", async () => {
  const outcome = await run((c) => [
    c.compareAndSetState("key", "", "a"),
    c.compareAndSetState("key", undefined, ""),
    c.compareAndSetState("key", undefined, "b"),
    c.compareAndSetState("key", "", "é"),
    c.compareAndSetState("key", "è", "c"),
    c.compareAndSetState("key", c.state("key"), { n: 1 }),
  ]);
  assert.deepEqual([outcome.json(), outcome.state.key.json()], [[false, true, false, true, false, true], { n: 1 }]);
});

test("validate rejects by throwing or by returning false, and may have no effects", async () => {
  assert.equal((await validate(() => true)).error, undefined);
  assert.equal((await validate(async () => false)).error?.message, "validate returned false");
  assert.match(`${(await validate((c) => c.emit("audit"), { channels: { audit: null } })).error}`, /no effects/);
  const called = await validate(async (c) => (await c.call("check")).text() === "ok", { channels: { check: () => "ok" } });
  assert.equal(called.error, undefined);
});

test("handleResults reads and changes the outcome", async () => {
  const attempt = await run(() => Promise.reject(new Error("no stock")));
  const outcome = await handleResults(async (c) => {
    c.markSucceeded();
    return await c.taskResult().catch((error) => error.message);
  }, attempt);
  assert.deepEqual([outcome.edges, outcome.text()], [["success"], "task_result: no stock"]);
  assert.equal((await handleResults((c) => c.checkpoint(), attempt)).error, attempt.error);
});
