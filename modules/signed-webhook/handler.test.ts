import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import * as host from "sluice/testing";
import handler, { validate } from "./handler.ts";

const document = readFileSync(new URL("push.json", import.meta.url), "utf8");
const signBody = (key: string, body: string) => `sha256=${createHmac("sha256", key).update(body).digest("hex")}`;
const validateDelivery = (signature: string, signingKey = "test-key") =>
  host.validate(validate, { document, secrets: { signingKey }, registers: { "http.x-hub-signature-256": signature } });

test("accepts and summarizes a signed delivery", async () => {
  assert.ifError((await validateDelivery(signBody("test-key", document))).error);
  assert.deepEqual((await host.run(handler, { document })).json(), { ref: "refs/heads/main", commitCount: 2 });
});

test("rejects a wrong or malformed signature", async () => {
  for (const [signature, expected] of [
    [signBody("other-key", document), /does not match/],
    [signBody("test-key", document.trim()), /does not match/],
    [signBody("test-key", document).slice(0, -2), /64 hexadecimal digits/],
    ["", /64 hexadecimal digits/],
  ] as const) {
    assert.match(String((await validateDelivery(signature)).error), expected);
  }
});

test("rejects every delivery while the key is empty", async () => {
  assert.match(String((await validateDelivery(signBody("", document), "")).error), /signingKey is not set/);
});
