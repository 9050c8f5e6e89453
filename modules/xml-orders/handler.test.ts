import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { type RunOptions, run } from "sluice/testing";
import handler from "./handler.ts";

const sample = readFileSync(new URL("order.xml", import.meta.url), "utf8");
const runOrder = (document: string, fetch: RunOptions["fetch"]) =>
  run(handler, { document, fetch, config: { partnerURL: "https://partner.example.com/orders" } });

test("posts the order as JSON", async () => {
  const received: unknown[] = [];
  const outcome = await runOrder(sample, async (request) => {
    received.push(request.headers.get("Idempotency-Key"), await request.json());
    return new Response(null, { status: 201 });
  });
  assert.ifError(outcome.error);
  const lines = [
    { sku: "DOCK", quantity: 2 },
    { sku: "CABLE", quantity: 12 },
  ];
  assert.deepEqual(received, ["007", { id: "007", customer: "Café & Co", isExpress: true, lines }]);
});

test("retries only a transient failure", async () => {
  for (const [status, expected] of [
    [503, { delay: 0, isThrottle: false }],
    [429, { delay: 7000, isThrottle: true }],
    [400, undefined],
  ] as const) {
    const outcome = await runOrder(sample, () => new Response(null, { status, headers: { "Retry-After": "7" } }));
    assert.deepEqual([outcome.edges, outcome.retry], [["fail_operation"], expected]);
  }
  const outcome = await runOrder(sample, () => Promise.reject(new Error("connection refused")));
  assert.deepEqual(outcome.retry, { delay: 0, isThrottle: false });
});

test("an invalid order fails permanently, and is not posted", async () => {
  for (const [document, expected] of [
    [sample.slice(0, sample.lastIndexOf("<line")), /the XML is malformed/],
    [sample.replace('"12"', '"1.5"'), /the quantity "1.5"/],
    [sample.replace(' id="007"', ""), /the order's id/],
    ["<invoice/>", /root must be one <order>/],
  ] as const) {
    const received: Request[] = [];
    const outcome = await runOrder(document, (request) => new Response(String(received.push(request))));
    assert.match(String(outcome.error), expected);
    assert.deepEqual([outcome.retry, received], [undefined, []]);
  }
});
