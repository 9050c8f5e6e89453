// Writing, trying and deploying a script.

const assert = require("node:assert/strict");
const { deployScript, issueToken } = require("../channels.cjs");
const { callAPI, runSteps } = require("../fixture.cjs");
const { clickButton, clickDialogButton, clickLink, expectEscapedMarkup, markup, openRoute, signIn, waitForText } = require("../page.cjs");

/** @typedef {import("../fixture.cjs").Page} Page */

/** @param {Page} page */
const getSource = (page) => page.getByLabel("Source", { exact: true });

/** Returns the marked line's number, and the text after the caret. @param {Page} page */
async function readErrorPosition(page) {
  const line = await page.locator(".marker:visible").evaluate((marker) => marker.style.getPropertyValue("--line"));
  const text = await getSource(page).evaluate((/** @type {HTMLTextAreaElement} */ area) => area.value.slice(area.selectionStart));
  return [line, text];
}

runSteps({
  async "tries the first script without deploying it, and then deploys it"(page, expectedStatuses) {
    expectedStatuses.push(404);
    await signIn(page);
    await waitForText(page, "No channels yet");
    await clickLink(page, "Write a script");
    await clickButton(page, "Try");
    await waitForText(page, '"greeting": "Hello, Ada!"');
    assert.deepEqual((await callAPI("GET", "channels")).items, []);
    await clickButton(page, "Deploy");
    await waitForText(page, "Deployed version");
    assert.deepEqual(await callAPI("POST", "channels/hello/call", { name: "Kim" }), { greeting: "Hello, Kim!" });
  },

  async "marks the position of a syntax error and of an exception"(page, expectedStatuses) {
    expectedStatuses.push(400);
    await openRoute(page, "/channels/hello/module");
    await clickLink(page, "Edit the script");
    await getSource(page).fill("export default () => {\n  return 1;\n  const é = ;\n}");
    await clickButton(page, "Deploy");
    await waitForText(page, "handler.ts:3:");
    assert.deepEqual(await readErrorPosition(page), ["3", ";\n}"]);

    await getSource(page).fill('type Id = string;\nexport default () => {\n\n  throw new Error("no stock");\n}');
    await page.keyboard.press("Control+Enter");
    await waitForText(page, "fail_operation");
    assert.equal((await readErrorPosition(page))[0], "4");
    assert.equal(await page.locator(".gutter").innerText(), "1\n2\n3\n4\n5");
  },

  async "scrolls to an error in a long script, with the highlighted text under the caret"(page, expectedStatuses) {
    expectedStatuses.push(400);
    await getSource(page).fill(`${"// comment\n".repeat(300)}const = 1;${"\n".repeat(300)}`);
    await clickButton(page, "Try");
    assert.equal((await readErrorPosition(page))[0], "301");
    const [editor, marker] = await Promise.all([".editor", ".marker"].map((selector) => page.locator(selector).boundingBox()));
    assert.ok(editor && marker && marker.y > editor.y && marker.y < editor.y + editor.height, JSON.stringify({ editor, marker }));
    assert.equal(await getSource(page).evaluate((area) => area.scrollTop), 0);
  },

  async "answers with stubs, and lists effects without performing them"(page) {
    await getSource(page).fill(`export default async (c) => {
      c.emit("hello", { name: "Lee" });
      console.log(${JSON.stringify(markup)});
      return (await c.call("stock", "")).text() + c.register("suffix");
    }`);
    await page.getByText("Content type, registers and stubs").click();
    await page.getByLabel("Registers").fill("suffix=!");
    await page.getByLabel("Stubs").fill('[{"operation": "call", "name": "stock", "document": [9007199254740993]}]');
    await clickButton(page, "Try");
    await waitForText(page, "[9007199254740993]!");
    await expectEscapedMarkup(page, "Logs");
    assert.deepEqual(await page.locator("summary .badge").allInnerTexts(), ["emit", "call"]);
    assert.deepEqual((await callAPI("GET", "messages")).items, []);
  },

  async "indents with the keyboard, undoes, and lets the keyboard leave"(page) {
    await getSource(page).fill("");
    await page.keyboard.type("if (a) {\nb\nc");
    await page.keyboard.press("Shift+Tab");
    assert.equal(await getSource(page).inputValue(), "if (a) {\n  b\nc");
    await page.keyboard.press("Control+z");
    assert.equal(await getSource(page).inputValue(), "if (a) {\n  b\n  c");
    await page.keyboard.press("Escape");
    await page.keyboard.press("Tab");
    assert.equal(await page.locator(":focus").innerText(), "Try");
  },

  async "keeps a draft, and asks before it replaces a newer version"(page) {
    await getSource(page).fill('export default () => "mine"');
    await clickLink(page, "Versions");
    const { version } = await deployScript("hello", 'export default () => "theirs"');
    await clickLink(page, "Edit the script");
    assert.equal(await getSource(page).inputValue(), 'export default () => "mine"');
    await clickButton(page, "Deploy");
    await waitForText(page, "hello was deployed again after you opened it");
    await clickDialogButton(page, "Go back");
    await waitForText(page, "Nothing was deployed.");
    assert.equal((await callAPI("GET", "channels/hello")).version, version);
    await clickButton(page, "Deploy");
    await clickDialogButton(page, "Replace");
    await waitForText(page, "Deployed version");
    assert.equal((await callAPI("GET", "channels/hello/source")).source, 'export default () => "mine"');
  },

  async "shows each version's source, only to a token that may deploy"(page) {
    await signIn(page, "/channels/hello/module", await issueToken("deploy", ["hello"]));
    await page.getByRole("link", { name: "Source" }).nth(1).click();
    await waitForText(page, "was not the current one");
    assert.equal(await getSource(page).inputValue(), 'export default () => "theirs"');

    await signIn(page, "/channels/hello/module", await issueToken("read"));
    await waitForText(page, "current");
    assert.equal(await page.getByRole("link", { name: /source|script/i }).count(), 0);
  },
});
