// The timeline of a flow.

const assert = require("node:assert/strict");
const { deployScript, emitDocuments, waitForQueueSize } = require("../channels.cjs");
const { runSteps } = require("../fixture.cjs");
const { clickButton, clickLink, expectEscapedMarkup, markup, openRoute, signIn, waitForText } = require("../page.cjs");

runSteps({
  async "lists each member of a small flow, with its state and error"(page) {
    await deployScript("item", "export default (c) => { if (c.text()) throw new Error(c.text()); }");
    await deployScript("batch", 'export default (c) => { for (const text of c.json()) c.emit("item", text); }');
    const [id] = await emitDocuments("batch", [["", markup]]);
    await waitForQueueSize("item", "failure", 1);
    await waitForQueueSize("item", "success", 1);
    await signIn(page, `/messages/${id}`);
    await clickLink(page, "Flow");
    await waitForText(page, "3 members");
    await waitForText(page, markup);
    assert.deepEqual(await page.locator("tbody .badge").allInnerTexts(), ["succeeded", "succeeded", "failed"]);
    assert.equal(await page.locator("tbody rect").count(), 3);
    await expectEscapedMarkup(page);
  },

  async "groups more than a page of siblings, and still shows the failed one"(page) {
    await deployScript("file", 'export default (c) => { for (const part of c.json()) c.emit("batch", part); }');
    const parts = [0, 1].map((part) => Array.from({ length: 550 }, (_, index) => (part === 1 && index === 500 ? "bad row" : "")));
    const [id] = await emitDocuments("file", [parts]);
    await waitForQueueSize("item", "success", 1100);
    await waitForQueueSize("item", "failure", 2);
    await openRoute(page, `/flow/${id}`);
    await waitForText(page, "1,103 members");
    await waitForText(page, "bad row");
    assert.equal(await page.getByText("550 × item").count(), 2);
    assert.equal(await page.locator("tbody tr").count(), 6);

    await clickButton(page, "Expand");
    assert.equal(await page.locator("tbody tr").count(), 56);
    await clickButton(page, "Collapse");
    assert.equal(await page.locator("tbody tr").count(), 6);
  },
});
