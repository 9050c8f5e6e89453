// Clicks, key presses and typed text: each acts once, and none is lost.

const assert = require("node:assert/strict");
const { readFileSync } = require("node:fs");
const { deployModule, emitAndWait, emitDocuments } = require("../channels.cjs");
const { callAPI, runSteps, waitUntil } = require("../fixture.cjs");
const { clickButton, clickDialogButton, clickLink, downloadFile, getButton, openRoute, signIn, waitForText } = require("../page.cjs");

/** @typedef {import("../fixture.cjs").Page} Page */

/**
 * Double-clicks `button` so slowly that its action finishes between the clicks, and returns the paths of the writes.
 * @param {Page} page @param {import("playwright-core").Locator} button @param {() => Promise<unknown>} waitForAction
 */
async function doubleClickSlowly(page, button, waitForAction) {
  /** @type {string[]} */
  const paths = [];
  page.on("request", (request) => request.method() === "POST" && paths.push(new URL(request.url()).pathname));
  await button.click();
  await waitForAction();
  await page.locator("button[aria-busy], form[aria-busy]").waitFor({ state: "detached" });
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  // The next poll follows any request of the second click.
  await page.waitForResponse("**/v1/stats");
  return paths;
}

const countFailures = async () => (await callAPI("GET", "channels/broken/queues")).failure;

runSteps({
  async "acts once on a double click of Emit or Pause"(page) {
    await deployModule("mirror");
    await signIn(page, "/channels/mirror");
    await getButton(page, "Pause").waitFor();
    assert.deepEqual(await doubleClickSlowly(page, getButton(page, "Emit"), () => waitForText(page, "succeeded")), [
      "/v1/channels/mirror/emit",
    ]);
    assert.deepEqual(await doubleClickSlowly(page, getButton(page, "Pause"), () => waitForText(page, "Resume")), [
      "/v1/channels/mirror/pause",
    ]);
  },

  async "acts once on a double click of a row's Redrive"(page) {
    await deployModule("broken", "FAILING_MODULE");
    const ids = await emitAndWait("broken", Array(4).fill("same"));
    await callAPI("POST", "channels/broken/pause");
    await openRoute(page, "/channels/broken/failure");
    await getButton(page, "Resume").waitFor();
    const paths = await doubleClickSlowly(page, getButton(page, "Redrive").first(), () => waitForText(page, "Queued again."));
    assert.equal(paths.length, 1, `got the writes ${paths} for the messages ${ids}, expected one`);
    assert.equal(await countFailures(), 3);
  },

  async "keeps the focus in the table after a redrive by keyboard"(page) {
    const nextId = await page.locator("tbody tr").nth(1).getAttribute("key");
    await getButton(page, "Redrive").first().focus();
    await page.keyboard.down("Enter");
    await page.locator(`tr[key="${nextId}"]:focus`).waitFor();
    await page.keyboard.up("Enter");
    await page.waitForResponse("**/queues/failure*");
    await page.keyboard.press("Tab");
    assert.equal(await page.locator(":focus").innerText(), nextId);
    assert.equal(await countFailures(), 2);
  },

  async "keeps a typed document and unsaved settings across tabs"(page) {
    await openRoute(page, "/channels/mirror/send");
    await page.getByLabel("Document").fill("half typed");
    await clickLink(page, "Settings");
    await page.getByLabel("timeout").fill("9s");
    await clickLink(page, "Graph");
    await openRoute(page, "/channels/mirror/send");
    assert.equal(await page.getByLabel("Document").inputValue(), "half typed");
    await clickLink(page, "Settings");
    assert.equal(await page.getByLabel("timeout").inputValue(), "9s");
    await clickButton(page, "Discard changes");
    await waitUntil("the stored timeout is shown", async () => (await page.getByLabel("timeout").inputValue()) !== "9s");
  },

  async "clears a chosen file, and names a download"(page) {
    await clickLink(page, "Send");
    await page.getByLabel("Document").fill('{"typed":true}');
    await page.getByLabel("Or send a file").setInputFiles({ name: "note.txt", mimeType: "text/plain", buffer: Buffer.from("from a file") });
    await clickButton(page, "Call");
    await waitForText(page, "from a file");
    await clickButton(page, "Clear file");
    await clickButton(page, "Call");
    await waitForText(page, '"typed": true');
    const download = await downloadFile(page, "Download");
    assert.match(download.suggestedFilename(), /^mirror-result\.(json|txt)$/);
    assert.equal(readFileSync(await download.path(), "utf8"), '{"typed":true}');
  },

  async "sends a file with its own content type, unless another is entered"(page) {
    await page.getByLabel("Or send a file").setInputFiles({ name: "note.txt", mimeType: "text/plain", buffer: Buffer.from("a,b") });
    for (const [entered, expected] of [
      ["text/csv", "text/csv"],
      ["application/json", "text/plain"],
    ]) {
      await page.getByLabel("Content type").fill(entered);
      const [response] = await Promise.all([page.waitForResponse("**/call?*"), clickButton(page, "Call")]);
      assert.equal(response.request().headers()["content-type"], expected);
      await page.locator("form[aria-busy]").waitFor({ state: "detached" });
    }
    await clickButton(page, "Clear file");
  },

  async "keeps a queue's page on Back and on reload"(page) {
    const documents = Array.from({ length: 110 }, (_, index) => `order ${index}`);
    await emitDocuments("mirror", documents);
    await openRoute(page, "/channels/mirror/work");
    for (const number of [2, 3, 4, 5]) {
      await clickButton(page, "Next");
      await waitForText(page, `Page ${number}`);
    }
    const ids = await page.locator("td.id").allTextContents();
    await clickLink(page, ids[0]);
    await page.getByRole("heading", { name: ids[0] }).waitFor();
    for (const revisit of [() => page.goBack(), () => page.reload()]) {
      await revisit();
      await waitForText(page, "Page 5");
      assert.deepEqual(await page.locator("td.id").allTextContents(), ids);
    }
    await waitForText(page, "order 109");
    await clickButton(page, "Previous");
    await waitForText(page, "Page 4");
  },

  async "keeps the order and the filter in the URL"(page) {
    await clickLink(page, "Channels");
    await page.getByLabel("Filter channels").fill("mirr");
    await page.getByLabel("Order").selectOption("depth");
    assert.equal(new URL(page.url()).hash, "#/channels?filter=mirr&sort=depth");
    await page.reload();
    await page.locator("td.name").first().waitFor();
    assert.deepEqual(await page.locator("td.name a").allTextContents(), ["mirror"]);
    assert.equal(await page.getByLabel("Order").inputValue(), "depth");
  },

  async "counts the messages before Redrive all"(page) {
    await openRoute(page, "/channels/broken/failure");
    await clickButton(page, "Redrive all");
    await waitForText(page, "This runs 2 messages again");
    await clickDialogButton(page, "Redrive all");
    await waitForText(page, "Redrove 2 messages.");
  },
});
