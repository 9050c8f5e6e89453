// Messages that wait, have children, were rejected, or are record files.

const assert = require("node:assert/strict");
const { deployScript } = require("../channels.cjs");
const { callAPI, runSteps, waitUntil } = require("../fixture.cjs");
const { clickButton, clickDialogButton, clickLink, downloadFile, openRoute, signIn, waitForText } = require("../page.cjs");

const approvalScript = `export default async (c) => {
  await c.wait("signoff", c.text(), { timeout: "72h" });
  c.notify("approved", c.text());
  for (let index = 0; index < 150; index++) c.emit("audit", "line " + index);
}`;

/** @param {import("../fixture.cjs").Page} page */
const listActions = (page) => page.locator(".heading button").allTextContents();

/** @param {string} document @returns {Promise<string>} */
async function emitWaitingMessage(document) {
  const { id } = await callAPI("POST", "channels/approval/emit", Buffer.from(document));
  await waitUntil("the message waits", async () => (await callAPI("GET", `messages/${id}`)).state === "waiting");
  return id;
}

runSteps({
  async "lists a waiting message, and notifies it with its key"(page) {
    await callAPI("PUT", "notifications/signoff", { schema: { required: ["by"] } });
    await callAPI("PUT", "notifications/approved", {});
    await callAPI("PUT", "channels/audit", { processor: "external" });
    await callAPI("PUT", "channels/shipping", { processor: "external", receive: { config: "approved" } });
    await deployScript("approval", approvalScript);
    const id = await emitWaitingMessage("order-17");
    await signIn(page, "/channels/approval/waiting");
    await clickButton(page, "Notify");
    assert.equal(await page.getByLabel("Key", { exact: true }).inputValue(), "order-17");
    await page.getByRole("dialog").getByText('"required"').waitFor();
    await page.getByLabel("Data").fill('{"by": "finance"}');
    await clickDialogButton(page, "Notify");
    await waitForText(page, "No message is waiting");
    assert.equal((await callAPI("GET", `messages/${id}?wait=1m`)).state, "succeeded");
    await openRoute(page, `/messages/${id}`);
  },

  async "lists all children, including one that a notification started"(page) {
    await page.getByRole("row").filter({ hasText: "shipping" }).filter({ hasText: "queued" }).waitFor();
    let auditCount = 0;
    for (let number = 1; number <= 7; number++) {
      await waitForText(page, `Page ${number}`);
      auditCount += await page.getByRole("row").filter({ hasText: "audit" }).filter({ hasText: "queued" }).count();
      if (number < 7) await clickButton(page, "Next");
    }
    assert.equal(auditCount, 150);
  },

  async "upgrades, cancels and restarts a waiting message"(page) {
    const id = await emitWaitingMessage("order-18");
    await openRoute(page, `/messages/${id}`);
    await waitForText(page, "order-18");
    assert.deepEqual(await listActions(page), ["Restart", "Cancel message"]);
    await deployScript("approval", approvalScript.replace("150", "1"));
    for (const [label, toast] of Object.entries({ Upgrade: "Upgraded.", "Cancel message": "Cancelled.", Restart: "Queued again." })) {
      await clickButton(page, label);
      await clickDialogButton(page, label);
      await waitForText(page, toast);
      await page.locator("button[aria-busy]").waitFor({ state: "detached" });
    }
    await page.getByRole("heading", { name: /Message.*waiting/ }).waitFor();
  },

  async "upgrades a channel's waiting messages"(page) {
    await deployScript("approval", approvalScript.replace("150", "2"));
    await openRoute(page, "/channels/approval/module");
    await clickButton(page, "Upgrade messages");
    await clickDialogButton(page, "Upgrade messages");
    await waitForText(page, "Upgraded 1 message.");
  },

  async "runs a message that is backing off"(page) {
    await callAPI("PUT", "channels/flaky", { processor: "external", retry: { backoff: "1h" } });
    await callAPI("POST", "channels/flaky/emit", {});
    const { lease } = await callAPI("POST", "channels/flaky/claim?wait=1m");
    await callAPI("POST", `leases/${lease}/fail`, { error: "the supplier is down", retry: true });
    await openRoute(page, "/channels/flaky/work");
    await clickButton(page, "Retry now");
    assert.equal((await callAPI("POST", "channels/flaky/claim?wait=1m")).attempt, 2);
  },

  async "describes an entry of the tenant's fallout"(page) {
    await assert.rejects(callAPI("POST", "channels/ordres/emit", Buffer.from("x".repeat(100 * 1024))), /channel_not_found/);
    await clickLink(page, "Fallout");
    await page
      .getByRole("row")
      .filter({ has: page.getByRole("cell", { name: "ordres", exact: true }) })
      .getByRole("link")
      .click();
    await waitForText(page, "Truncated: only the first 64 KiB of 100 KiB is kept.");
    assert.deepEqual(await listActions(page), ["Delete"]);
    await page.goBack();
    await clickButton(page, "Purge");
    await waitForText(page, "This deletes 1 message:");
    await clickDialogButton(page, "Purge");
    await waitForText(page, "Purged 1 message.");
  },

  async "describes a file whose records were all rejected, and dismisses it"(page) {
    await callAPI("PUT", "channels/orders", { processor: "csv", records: { fields: [{ name: "qty", type: "integer" }] } });
    await openRoute(page, "/channels/orders");
    await page
      .getByLabel("Or send a file")
      .setInputFiles({ name: "may.csv", mimeType: "text/csv", buffer: Buffer.from("qty\nfew\nmany\n") });
    await clickButton(page, "Emit");
    await page.getByRole("button", { name: "Download results" }).waitFor();
    await clickLink(page, "Failure");
    await page
      .getByRole("row")
      .filter({ hasText: "may.csv" })
      .filter({ hasText: "2 records: 0 accepted, 2 rejected" })
      .getByRole("link")
      .click();
    await page.getByRole("heading", { name: "Rejected records" }).waitFor();
    assert.deepEqual(await page.locator("h1 .badge.bad").allTextContents(), ["rejected"]);
    assert.equal((await downloadFile(page, "Download results")).suggestedFilename(), "may-results.csv");
    await clickButton(page, "Cancel message");
    await clickDialogButton(page, "Cancel message");
    await page.getByRole("heading", { name: /Message.*cancelled/ }).waitFor();
    assert.equal((await callAPI("GET", "channels/orders/queues")).failure, 0);
  },
});
