// Changing a channel: its settings, its module and its deletion.

const assert = require("node:assert/strict");
const { readFileSync } = require("node:fs");
const { deployModule } = require("../channels.cjs");
const { callAPI, requireEnv, runSteps } = require("../fixture.cjs");
const { clickButton, clickDialogButton, clickLink, openRoute, signIn, waitForText } = require("../page.cjs");

const flowControl = { rateLimit: { limit: 100, period: "2s" }, concurrencyLimit: { limit: 5 }, index: ["/id"] };

/**
 * Clicks Deploy, and returns the upload's API route. The browser does not send it.
 * @param {import("../fixture.cjs").Page} page
 */
async function interceptUpload(page) {
  await page.getByLabel("Module", { exact: true }).setInputFiles(requireEnv("FAILING_MODULE"));
  await page.route("**/module?*", () => {});
  const [upload] = await Promise.all([page.waitForRequest((request) => request.method() === "PUT"), clickButton(page, "Deploy")]);
  await page.getByRole("progressbar").waitFor();
  return upload.url().split("/v1/")[1];
}

/** @param {string} route */
const sendUpload = (route) => callAPI("PUT", route, readFileSync(requireEnv("FAILING_MODULE")));

/** Cancels a deployment before its upload reaches a node. @param {import("../fixture.cjs").Page} page */
async function deployAndCancel(page) {
  const route = await interceptUpload(page);
  await Promise.all([page.waitForResponse("**/cancel"), clickButton(page, "Cancel")]);
  await waitForText(page, "Cancelled the deployment");
  await assert.rejects(sendUpload(route), /was cancelled/);
  await page.unrouteAll();
}

runSteps({
  async "shows the server's response after saving, with exact numbers"(page) {
    await deployModule("orders");
    await callAPI("PATCH", "channels/orders", flowControl);
    await signIn(page, "/channels/orders/settings");
    await page.getByLabel("secrets").fill('{"apiKey": "typed-secret"}');
    await page.getByLabel("timeout").fill("5000ms");
    await page.getByLabel("schema").fill('{"maximum": 9007199254740993}');
    await clickButton(page, "Save");
    await waitForText(page, "Saved timeout, secrets, schema.");
    assert.deepEqual(JSON.parse(await page.getByLabel("secrets").inputValue()), { apiKey: "[hidden]" });
    assert.equal(await page.getByLabel("timeout").inputValue(), "5s");
    await page.reload();
    assert.match(await page.getByLabel("schema").inputValue(), /9007199254740993/);
    for (const [key, value] of Object.entries(flowControl)) assert.deepEqual(JSON.parse(await page.getByLabel(key).inputValue()), value);
  },

  async "names the field and the line of malformed JSON"(page, expectedStatuses) {
    await page.getByLabel("routes").fill('{\n  success: ["audit"]}');
    await clickButton(page, "Save");
    await waitForText(page, "routes is not valid JSON at line 2, column 3");
    await clickButton(page, "Discard changes");
    await page.getByText("routes is not valid JSON").waitFor({ state: "hidden" });
    await clickLink(page, "Send");
    await page.getByLabel("Document").fill("{id: 1}");
    expectedStatuses.push(400);
    await clickButton(page, "Call");
    await waitForText(page, "it is not valid JSON at byte 1: invalid character 'i'");
  },

  async "cancels a deployment from the dialog and from the Module tab"(page) {
    const { version } = await callAPI("GET", "channels/orders");
    await clickLink(page, "Channels");
    await clickButton(page, "Deploy a module");
    await page.getByLabel("Channel", { exact: true }).fill("orders");
    await deployAndCancel(page);
    assert.equal(new URL(page.url()).hash, "#/channels");
    await openRoute(page, "/channels/orders/module");
    await deployAndCancel(page);
    await page.waitForResponse("**/versions");
    const { items } = await callAPI("GET", "channels/orders/versions");
    assert.deepEqual(
      items.map((/** @type {{version: string}} */ item) => item.version),
      [version],
    );
  },

  async "reports a cancellation that came after the commit"(page, expectedStatuses) {
    await sendUpload(await interceptUpload(page));
    expectedStatuses.push(409);
    await clickButton(page, "Cancel");
    await waitForText(page, "The cancellation was too late: orders runs the new version");
    await page.unrouteAll();
  },

  async "names what sends to a channel before deleting it"(page) {
    await callAPI("PUT", "channels/intake", { processor: "external", routes: { success: ["orders"] } });
    await callAPI("PUT", "schedules/nightly", { cron: "@yearly", channel: "orders" });
    await callAPI("PUT", "notifications/signoff", { onExpire: "orders", ttl: "1h" });
    await callAPI("PUT", "endpoints/shop", { channel: "orders" });
    const hook = await callAPI("POST", "hooks", { channel: "orders" });
    await clickLink(page, "Settings");
    await clickButton(page, "Delete channel");
    await page.getByRole("dialog").waitFor();
    assert.deepEqual(await page.getByRole("dialog").getByRole("listitem").allTextContents(), [
      "The channel intake (success)",
      "The notification signoff (expired)",
      "The schedule nightly (@yearly)",
      `The webhook ${hook.id}`,
      "The endpoint shop",
    ]);
    await clickDialogButton(page, "Go back");
  },
});
