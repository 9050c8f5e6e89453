// Stored usage, and the operator's page of tenants.

const assert = require("node:assert/strict");
const { deployScript, emitDocuments, issueToken } = require("../channels.cjs");
const { callAPI, requireEnv, runSteps, waitUntil } = require("../fixture.cjs");
const { clickDialogButton, clickLink, openRoute, signIn, waitForText } = require("../page.cjs");

/** @typedef {import("../fixture.cjs").Page} Page */

/** Waits for a row's name, runs and failures. @param {Page} page @param {string[]} expected */
const waitForRow = (page, ...expected) =>
  waitUntil(`there is the row ${expected}`, async () => {
    const cells = await page.getByRole("row", { name: expected[0] }).getByRole("cell").allInnerTexts();
    return String(cells.slice(0, 3)) === String(expected);
  });

/** @param {Page} page @param {string} name */
const clickTenantButton = (page, name) => page.getByRole("row", { name: "acme" }).getByRole("button", { name }).click();

/** @param {string} route @returns {Promise<number>} */
async function postAsTenant(route) {
  const headers = { Authorization: `Bearer ${requireEnv("SLUICE_TOKEN")}`, "Sluice-Tenant": "acme" };
  return (await fetch(`${requireEnv("SLUICE_URL")}/v1/${route}`, { method: "POST", headers })).status;
}

runSteps({
  async "shows that there is no usage"(page) {
    await signIn(page, "/usage");
    await waitForText(page, "No usage in this period");
  },

  async "charts the runs from before the session"(page) {
    await callAPI("PUT", "tenants/acme", {});
    await deployScript("billing", "export default () => {}", "acme");
    await waitUntil("the tenant's channel runs", async () => (await postAsTenant("channels/billing/call")) === 200);
    await deployScript("orders", 'export default (c) => { if (c.json()) throw new Error("failed"); }');
    await deployScript("audit", "export default () => {}");
    await emitDocuments("orders", [0, 0, 0, 1, 1]);
    await emitDocuments("audit", [0, 0]);
    await signIn(page);
    await waitForText(page, "24 h: 7 runs");
    await waitForText(page, "24 h: 2 errors");
    await clickLink(page, "orders");
    await waitForText(page, "24 h: 5 runs");
  },

  async "lists the usage of each channel, for the period in the URL"(page) {
    await openRoute(page, "/usage");
    await waitForRow(page, "orders", "5", "2");
    await waitForRow(page, "audit", "2", "0");
    await page.getByLabel("Period").selectOption("Last 30 days");
    await waitForText(page, "Each bar is 24 h");
    await clickLink(page, "orders");
    await page.reload();
    await waitForText(page, "Usage of orders");
    await page.getByRole("img", { name: "Runs, with a peak of 5" }).waitFor();
    assert.equal(await page.getByLabel("Period").inputValue(), "30d");
  },

  async "shows a limited token only its channels, and no tenants"(page) {
    await signIn(page, "/usage", await issueToken("admin", ["audit"]));
    await waitForRow(page, "audit", "2", "0");
    assert.equal(await page.locator("tbody tr").count(), 1);
    assert.equal(await page.getByRole("link", { name: "Tenants" }).count(), 0);
    await openRoute(page, "/tenants");
    await waitForText(page, "This token may not open this page");
  },

  async "shows the operator each tenant's usage"(page) {
    await signIn(page, "/tenants");
    await waitForRow(page, "default", "7", "2");
    await waitForRow(page, "acme", "1", "0");
    assert.deepEqual(await page.getByRole("row", { name: "default" }).getByRole("button").allInnerTexts(), ["Suspend"]);
    await clickLink(page, "acme");
    await waitForRow(page, "billing", "1", "0");
    await page.goBack();
  },

  async "suspends and resumes a tenant"(page) {
    assert.equal(await postAsTenant("channels/billing/emit?delay=1h"), 202);
    await clickTenantButton(page, "Suspend");
    await clickDialogButton(page, "Suspend");
    await waitUntil("calls are refused", async () => (await postAsTenant("channels/billing/call")) === 423);
    await clickTenantButton(page, "Resume");
    await waitUntil("calls run", async () => (await postAsTenant("channels/billing/call")) === 200);
  },

  async "deletes a tenant only with its name and, while it holds messages, with force"(page, expectedStatuses) {
    expectedStatuses.push(404, 409);
    await clickTenantButton(page, "Delete");
    await page.getByLabel("The tenant's name").fill("acne");
    await clickDialogButton(page, "Delete the tenant");
    await waitForText(page, "The name does not match");
    await page.getByLabel("The tenant's name").fill("acme");
    await clickDialogButton(page, "Delete the tenant");
    await page.getByRole("dialog").getByRole("alert").getByText("force").waitFor();
    await page.getByLabel("Also delete unfinished").check();
    await clickDialogButton(page, "Delete the tenant");
    await waitForText(page, "Deleted acme.");
    await page.getByRole("row", { name: "acme" }).waitFor({ state: "detached" });
    assert.equal((await callAPI("GET", "tenants")).items.length, 1);
  },
});
