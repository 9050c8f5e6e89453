// Search, repair by filter, error groups, and editing a failed message.

const assert = require("node:assert/strict");
const { deployScript, emitDocuments, issueToken, waitForQueueSize } = require("../channels.cjs");
const { callAPI, runSteps, waitUntil } = require("../fixture.cjs");
const {
  clickButton,
  clickDialogButton,
  clickLink,
  expectEscapedMarkup,
  getButton,
  markup,
  openRoute,
  signIn,
  waitForText,
} = require("../page.cjs");

const failingSource = "export default (c) => { const { error } = c.json(); if (error) throw new Error(error); }";

/** @param {import("../fixture.cjs").Page} page @param {number} expected */
const waitForRowCount = (page, expected) =>
  waitUntil(`there are ${expected} rows`, async () => (await page.locator("tbody tr").count()) === expected);

runSteps({
  async "shows that there are no messages or failures"(page) {
    await signIn(page, "/search");
    await waitForText(page, "No messages yet");
    await clickLink(page, "Failures by error");
    await waitForText(page, "No failure matches");
  },

  async "finds messages by key and by text, and keeps the filter and page in the URL"(page) {
    await callAPI("PUT", "channels/orders", { index: ["/id"] });
    await deployScript("orders", failingSource);
    const timeouts = Array.from({ length: 30 }, (_, index) => ({ id: `T-${index}`, error: `timeout after ${index} ms` }));
    await emitDocuments("orders", [...timeouts, { id: "M-1", error: markup }, { id: "M-2", error: markup }, { id: "A&1 #?" }]);
    await waitForQueueSize("orders", "failure", 32);
    await waitForQueueSize("orders", "success", 1);

    await clickLink(page, "Messages");
    await waitForRowCount(page, 25);
    await page.getByLabel("Key").fill("A&1 #?");
    await clickButton(page, "Search");
    await waitForRowCount(page, 1);
    await page.reload();
    await page.locator("tbody").getByText("succeeded").waitFor();
    assert.equal(await page.getByLabel("Key").inputValue(), "A&1 #?");

    await openRoute(page, "/search?text=timeout&since=1h");
    await clickButton(page, "Next");
    await waitForRowCount(page, 5);
    await page.reload();
    await waitForText(page, "Page 2");
    await waitForRowCount(page, 5);
  },

  async "names an invalid time"(page, expectedStatuses) {
    expectedStatuses.push(400);
    await page.getByLabel("Since").fill("2030-02-30");
    await clickButton(page, "Search");
    await waitForText(page, 'since is "2030-02-30"');
    /** @type {string[]} */
    const searchURLs = [];
    page.on("request", (request) => request.url().includes("since=") && searchURLs.push(request.url()));
    await page.getByLabel("Since").fill("2999-01-31 09:00");
    await clickButton(page, "Search");
    await waitForText(page, "No message matches");
    assert.match(searchURLs[0] ?? "", /since=2999/, "the previous search must not run again");
  },

  async "offers only the repairs that apply to the filter and the token"(page) {
    await openRoute(page, "/search?state=succeeded");
    await getButton(page, "Purge matches").waitFor();
    assert.deepEqual(await page.getByRole("button", { name: "matches" }).allInnerTexts(), ["Purge matches"]);
    await signIn(page, "/search", await issueToken("read", ["orders"]));
    await waitForRowCount(page, 25);
    assert.equal(await page.getByRole("button", { name: "matches" }).count(), 0);
  },

  async "keeps an age in days as the end of a repair"(page) {
    await signIn(page, "/search?until=7d");
    await waitForText(page, "No message matches");
    // No message is 7 days old, and the repair buttons need a match, so the search response is stubbed.
    await page.route("**/v1/messages?*", async (route) => route.fulfill({ json: await callAPI("GET", "messages") }));
    await page.reload();
    await clickButton(page, "Purge matches");
    await waitForText(page, "No finished message matches");
    await page.unrouteAll({ behavior: "wait" });
  },

  async "purges only the messages that its confirmation counted"(page) {
    await signIn(page, "/search?text=M-");
    await clickButton(page, "Purge matches");
    await waitForText(page, "2 finished messages will be deleted");
    await clickDialogButton(page, "Go back");
    await waitForQueueSize("orders", "failure", 32);

    await clickButton(page, "Purge matches");
    await waitForText(page, "2 finished messages will be deleted");
    await emitDocuments("orders", [{ id: "M-3", error: markup }]);
    await waitForQueueSize("orders", "failure", 33);
    await clickDialogButton(page, "Purge");
    await waitForText(page, "Purged 2 messages.");
    await waitForRowCount(page, 1);
    await waitForText(page, "M-3");
  },

  async "cancels the unfinished matches"(page) {
    await clickButton(page, "Cancel matches");
    await waitForText(page, "No unfinished message matches");
    await emitDocuments("orders", [{ id: "D-1" }, { id: "D-2" }, { id: "E-1" }], { delay: "1h" });
    await openRoute(page, "/search?text=D-");
    await waitForRowCount(page, 2);
    await clickButton(page, "Cancel matches");
    await clickDialogButton(page, "Cancel");
    await waitForText(page, "Cancelled 2 messages.");
    await waitForQueueSize("orders", "cancelled", 2);
  },

  async "groups failures by error, and redrives one group"(page) {
    await openRoute(page, "/search/errors");
    await waitForText(page, "31 messages in 2 groups");
    await waitForText(page, 'onerror="alert(');
    await expectEscapedMarkup(page);
    await page.getByRole("link", { name: "1", exact: true }).click();
    await waitForText(page, "M-3");
    await waitForRowCount(page, 1);
    await page.goBack();

    await page.getByRole("row", { name: "timeout after" }).getByRole("button", { name: "Redrive" }).click();
    await waitForText(page, "30 messages will run again");
    await clickDialogButton(page, "Redrive");
    await waitForText(page, "Redrove 30 messages.");
    await waitForQueueSize("orders", "failure", 31);
    const untouched = [];
    for (const { id, indexed } of (await callAPI("GET", "messages?queue=failure")).items)
      if (!(await callAPI("GET", `messages/${id}`)).history) untouched.push(indexed["/id"]);
    assert.deepEqual(untouched, ["M-3"]);
  },

  async "edits and redrives a message, and shows the edit in its history"(page) {
    await deployScript("invoices", failingSource);
    const original = '{"id": 9007199254740993,\r\n"error": "no currency"}';
    const fields = { registers: { note: "two\nlines" }, documentBase64: Buffer.from(original).toString("base64") };
    const [id] = await emitDocuments("invoices", [undefined], fields);
    await waitForQueueSize("invoices", "failure", 1);
    await openRoute(page, `/messages/${id}`);
    await clickButton(page, "Edit and redrive");
    await page.getByRole("textbox", { name: "Document" }).fill('{"id": 9007199254740993,\n"currency": "EUR"}');
    await clickDialogButton(page, "Redrive");
    await waitForQueueSize("invoices", "success", 1);
    await waitForText(page, /document replaced .* by /);

    const { input, history } = await callAPI("GET", `messages/${id}?input&base64`);
    assert.equal(Buffer.from(input.documentBase64, "base64").toString(), '{"id": 9007199254740993,\r\n"currency": "EUR"}');
    assert.equal(input.registers.note, "two\nlines");
    assert.deepEqual(history.at(-1).edit.replaced, ["document"]);
    await getButton(page, "Edit and redrive").waitFor({ state: "detached" });
  },
});
