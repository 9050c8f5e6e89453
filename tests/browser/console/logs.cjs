// The live log.

const assert = require("node:assert/strict");
const { deployScript, emitDocuments, issueToken } = require("../channels.cjs");
const { callAPI, runSteps, waitUntil } = require("../fixture.cjs");
const { clickButton, expectEscapedMarkup, markup, openRoute, signIn, waitForText } = require("../page.cjs");

const loggingSource = "export default (c) => { for (const line of c.json()) console.log(line); }";

/** @param {import("../fixture.cjs").Page} page */
const readLines = (page) => page.locator(".tail li:not([hidden]) .text").allInnerTexts();

runSteps({
  async "follows guests' lines and failures, as text"(page) {
    await deployScript("chatty", loggingSource);
    await deployScript("broken", 'export default () => { throw new Error("out of stock"); }');
    await signIn(page, "/logs");
    await waitForText(page, "No log lines yet");
    await emitDocuments("chatty", [[markup]]);
    await emitDocuments("broken", [{}]);
    await waitForText(page, markup);
    await page.locator("li.failure").getByText("out of stock").waitFor();
    assert.match(await page.locator("li.failure .text").innerText(), /out of stock\n +at /);
    await expectEscapedMarkup(page);
  },

  async "filters by text and by channel"(page) {
    await page.getByLabel("Filter lines").fill("ONERROR");
    assert.deepEqual(await readLines(page), [markup]);
    await page.getByLabel("Filter lines").fill("");
    await page.getByLabel("Channel").selectOption("chatty");
    await waitForText(page, "1 of 1 lines shown");
    await page.reload();
    await waitForText(page, "1 of 1 lines shown");
    assert.deepEqual(await readLines(page), [markup]);
  },

  async "holds lines while paused, and shows each once afterwards"(page) {
    await clickButton(page, "Pause");
    await callAPI("POST", "channels/chatty/call", ["during the pause"]);
    await waitUntil("the line is stored", async () => (await callAPI("GET", "logs?channel=chatty")).items.length === 2);
    assert.deepEqual(await readLines(page), [markup]);
    await clickButton(page, "Resume");
    await waitForText(page, "during the pause");
    assert.deepEqual(await readLines(page), [markup, "during the pause"]);
    const linkCounts = await page
      .locator(".tail li")
      .evaluateAll((lines) => lines.map((line) => line.querySelectorAll('[href^="#/messages/"]').length));
    assert.deepEqual(linkCounts, [1, 0], "only the line of a stored message links to it");
  },

  async "shows a limited token only its channels"(page) {
    await signIn(page, "/logs", await issueToken("read", ["broken"]));
    await waitForText(page, "1 of 1 lines shown");
    await waitForText(page, "out of stock");
  },

  async "shows that lines were dropped, and keeps at most 1,000"(page) {
    await signIn(page, "/logs");
    await waitForText(page, "Following");
    const lines = Array.from({ length: 900 }, (_, index) => `line ${index}`);
    await waitUntil("the view has removed lines", async () => {
      await callAPI("POST", "channels/chatty/call", lines);
      return page.getByText("older lines were removed").isVisible();
    });
    await page.locator("li.dropped").first().waitFor();
    assert.equal(await page.locator(".tail li").count(), 1000);
  },

  async "reports an outage, and continues after it"(page, expectedStatuses) {
    expectedStatuses.push(502);
    await deployScript("quiet", loggingSource);
    await page.route("**/v1/logs?*", (route) => route.fulfill({ status: 502 }));
    await openRoute(page, "/logs?channel=quiet");
    await waitForText(page, "The server is not responding");
    await emitDocuments("quiet", [["during the outage"]]);
    await page.unrouteAll();
    await waitForText(page, "during the outage");
    assert.equal(await page.getByText("The server is not responding").isVisible(), false);
  },
});
