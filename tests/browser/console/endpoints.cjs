// Managing endpoints and webhooks.

const assert = require("node:assert/strict");
const { deployScript, issueToken, waitForQueueSize } = require("../channels.cjs");
const { callAPI, runSteps, waitUntil } = require("../fixture.cjs");
const { clickButton, clickDialogButton, clickLink, signIn, waitForText } = require("../page.cjs");

/** @param {string} url @param {number} expected */
const waitForStatus = (url, expected) =>
  waitUntil(`${url} responds with ${expected}`, async () => (await fetch(url, { method: "POST" })).status === expected);

runSteps({
  async "creates an endpoint, and shows a URL that works"(page) {
    await deployScript("orders", 'export default () => "hello"');
    await signIn(page, "/endpoints");
    await waitForText(page, "No endpoints yet");
    await clickButton(page, "New endpoint");
    await page.getByLabel("Name").fill("shop");
    await page.getByLabel("Channel", { exact: true }).fill("orders");
    await page.getByLabel("Authentication").selectOption("none");
    await page.getByLabel("Anonymous rate").fill("250");
    await page.getByLabel("Headers").fill("X-One, X-Two");
    await clickDialogButton(page, "Save");
    await waitForStatus(await page.locator(".url").innerText(), 200);
  },

  async "edits one field, and keeps the others"(page) {
    await clickButton(page, "Edit");
    await page.getByLabel("CORS origins").fill("https://shop.example.com");
    await clickDialogButton(page, "Save");
    await page.getByRole("dialog").waitFor({ state: "detached" });
    const { auth, anonymousRate, headers, cors } = await callAPI("GET", "endpoints/shop");
    assert.deepEqual([auth, anonymousRate, headers, cors], ["none", 250, ["X-One", "X-Two"], ["https://shop.example.com"]]);
  },

  async "overwrites neither a concurrent edit nor an endpoint of the same name"(page, expectedStatuses) {
    expectedStatuses.push(412);
    await clickButton(page, "Edit");
    await callAPI("PUT", "endpoints/shop", { channel: "orders", headers: ["X-Three"] });
    await clickDialogButton(page, "Save");
    await page.getByRole("dialog").getByRole("alert").waitFor();
    await page.keyboard.press("Escape");
    await clickButton(page, "New endpoint");
    await page.getByLabel("Name").fill("shop");
    await page.getByLabel("Channel", { exact: true }).fill("orders");
    await clickDialogButton(page, "Save");
    await waitForText(page, "The endpoint shop exists already");
    assert.deepEqual((await callAPI("GET", "endpoints/shop")).headers, ["X-Three"]);
  },

  async "offers a reader no change and no webhooks"(page) {
    await signIn(page, "/endpoints/webhooks", await issueToken("read"));
    await waitForText(page, "/endpoints/default/shop");
    assert.deepEqual(await page.locator("main button").allInnerTexts(), ["Copy URL"]);
    assert.equal(await page.getByRole("link", { name: "Webhooks" }).count(), 0);
  },

  async "deletes an endpoint"(page) {
    await signIn(page, "/endpoints");
    const url = await page.locator(".url").innerText();
    await clickButton(page, "Delete");
    await clickDialogButton(page, "Delete");
    await waitForText(page, "No endpoints yet");
    await waitForStatus(url, 404);
  },

  async "creates a webhook, copies it with its settings, and revokes it"(page) {
    await clickLink(page, "Webhooks");
    await waitForText(page, "No webhooks yet");
    await clickButton(page, "New webhook");
    await page.getByLabel("Channel", { exact: true }).fill("orders");
    await page.getByLabel("Idempotency header").fill("X-Delivery");
    await page.getByLabel("Remember keys for").fill("96h");
    await clickDialogButton(page, "Create");
    const url = await page.locator(".url").innerText();
    await waitForStatus(url, 202);
    await waitForQueueSize("orders", "success", 1);
    await clickDialogButton(page, "Done");

    await clickButton(page, "Edit a copy");
    await page.getByLabel("Headers").fill("X-Signature");
    await clickDialogButton(page, "Create");
    await clickDialogButton(page, "Done");
    await waitForText(page, "X-Signature");
    await page.locator("tbody tr", { hasNotText: "X-Signature" }).getByRole("button", { name: "Revoke" }).click();
    await clickDialogButton(page, "Revoke");
    await waitForText(page, "Revoked the webhook.");
    await waitForStatus(url, 404);
    const [{ headers, idempotencyHeader, idempotencyTTL }] = (await callAPI("GET", "hooks")).items;
    assert.deepEqual([headers, idempotencyHeader], [["X-Signature"], "X-Delivery"]);
    assert.match(idempotencyTTL, /^96h/);
  },
});
