import assert from "node:assert/strict";
import { test } from "node:test";
import type { Context } from "sluice";
import { run } from "sluice/testing";
import { TimerQueue } from "../src/timers.ts";

const HOUR = 3_600_000;

test("a race takes the earliest of two waits and a sleep", async () => {
  const handler = (c: Context) =>
    Promise.race([
      c.wait("approval", 7, { timeout: "72h" }),
      c.wait("cancellation", 7, { timeout: "72h" }),
      c.sleep("2d").then(() => "expired"),
    ]);
  const notifyAfter = (delay: string) => (c: Context) => c.sleep(delay).then(() => `${c.register("sys.key")} after ${delay}`);
  for (const [approval, cancellation, text, hours] of [
    [notifyAfter("3h"), notifyAfter("2h"), "7 after 2h", 2],
    [notifyAfter("3h"), null, "7 after 3h", 3],
    [notifyAfter("49h"), null, "expired", 48],
  ] as const) {
    const outcome = await run(handler, { notifications: { approval, cancellation } });
    assert.deepEqual([outcome.text(), outcome.elapsed, outcome.waits.length], [text, hours * HOUR, 2]);
  }
});

test("a wait times out on the simulated clock", async () => {
  const outcome = await run(
    async (c) => {
      const start = Date.now();
      const edge = await c.wait("approval", "", { timeout: "1h" }).catch((error) => error.edge);
      return [edge, Date.parse(new Date().toJSON()) - start];
    },
    { notifications: { approval: null } },
  );
  assert.deepEqual(outcome.json(), ["timeout", HOUR]);
});

test("an aborted call rejects with the reason, and its effects are discarded", async () => {
  const slow = async (c: Context) => {
    await c.sleep(500);
    c.emit("audit");
  };
  const outcome = await run(
    (c) => c.call("slow", "", { signal: AbortSignal.timeout(100) }).catch((error) => c.sleep(900).then(() => error.name)),
    {
      channels: { slow, audit: null },
    },
  );
  assert.deepEqual([outcome.text(), outcome.elapsed, outcome.emitted], ["TimeoutError", 1000, []]);
});

test("operations that are not awaited complete before the step ends", async () => {
  const audit = (c: Context) => c.sleep(c.json()).then(() => (c.json() === 1 ? Promise.reject("refused") : c.emit("archive")));
  const handler = (c: Context) => {
    for (const delay of [1, 2, 3]) c.call("audit", delay).catch(() => {});
  };
  const outcome = await run(handler, { channels: { audit, archive: null } });
  assert.deepEqual([outcome.error, outcome.emitted.length, outcome.logs], [undefined, 2, []]);
});

test("an operation that lost a race is cancelled with a warning", async () => {
  const channels = { slow: (c: Context) => c.sleep("1h").then(() => c.emit("archive")), fast() {}, archive: null };
  for (const handler of [
    (c: Context) => Promise.race([c.call("slow"), c.call("fast")]),
    (c: Context) => Promise.any([c.call("slow"), c.call("fast")]),
    (c: Context) => Promise.all([c.call("slow"), c.wait("absent", 1, { timeout: 5 })]).catch(() => {}),
    (c: Context) =>
      new Promise((resolve) => {
        setTimeout(resolve, 5);
        c.call("slow").then(resolve);
      }),
  ]) {
    const outcome = await run(handler, { channels, notifications: { absent: null } });
    assert.deepEqual([outcome.error, outcome.emitted], [undefined, []]);
    assert.match(outcome.logs[0].text, /returned while a call/);
  }
});

test("fetch uses its stub, and a network failure asks for a retry", async () => {
  const handler = async () => {
    const response = await fetch("https://erp.example.com/orders", { method: "POST", body: "order" });
    const digest = await crypto.subtle.digest("SHA-1", await response.bytes());
    console.warn("status %d", response.status);
    return new Uint8Array(digest).toHex();
  };
  const outcome = await run(handler, { fetch: async (request) => new Response((await request.text()) && "abc", { status: 201 }) });
  assert.deepEqual([outcome.text(), outcome.logs], ["a9993e364706816aba3e25717850c26c9cd0d89d", [{ level: "warn", text: "status 201" }]]);
  const failed = await run(handler, { fetch: () => Promise.reject(new Error("connection reset")) });
  assert.deepEqual([failed.error?.message, failed.retry?.delay], ["TypeError: fetch failed: http: connection reset", 0]);
  assert.match(`${(await run(handler)).error}`, /set the option fetch/);
});

test("concurrent runs have separate clocks", async () => {
  const outcomes = await Promise.all([1, 2].map((hours) => run(() => new Promise((resolve) => setTimeout(resolve, hours * HOUR)))));
  assert.deepEqual(
    outcomes.map((outcome) => outcome.elapsed),
    [HOUR, 2 * HOUR],
  );
});

test("timers fire in order of deadline and then of creation", () => {
  let seed = 1;
  const drawInteger = (limit: number) => {
    seed = (seed * 48_271) % 2_147_483_647;
    return seed % limit;
  };
  const queue = new TimerQueue();
  let model: { id: number; deadline: number }[] = [];
  let firedID = 0;
  for (let now = 0; now < 2000; now++) {
    for (let count = 1 + drawInteger(3); count > 0; count--) {
      const delay = drawInteger(300);
      const id: number = queue.add(() => (firedID = id), delay, false);
      model.push({ id, deadline: now + delay });
    }
    if (model.length > 1 && drawInteger(2) === 0) queue.clear(model.splice(drawInteger(model.length), 1)[0].id);
    queue.findNext(now);
    queue.fireNext();
    model = model.sort((a, b) => a.deadline - b.deadline || a.id - b.id);
    assert.equal(firedID, model.shift()?.id);
  }
});
