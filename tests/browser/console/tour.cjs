// A tour of the console, from the first sign-in to a repaired failure. Each step depends on the state left by the previous ones.

const assert = require("node:assert/strict");
const { readFileSync } = require("node:fs");
const { emitAndWait, issueToken } = require("../channels.cjs");
const { callAPI, requireEnv, runSteps } = require("../fixture.cjs");
const {
  clickButton,
  clickDialogButton,
  clickLink,
  downloadFile,
  expectEscapedMarkup,
  markup,
  openRoute,
  submitToken,
  waitForText,
} = require("../page.cjs");
const { createStats } = require("../stats.cjs");

runSteps({
  async "rejects an invalid token, and signs in by keyboard"(page, expectedStatuses) {
    const response = await page.goto("/");
    assert.match(response?.headers()["content-security-policy"] ?? "", /default-src 'none'.*require-trusted-types-for 'script'/);
    expectedStatuses.push(401);
    await submitToken(page, "wrong");
    await waitForText(page, "The token is not valid here");
    await submitToken(page, requireEnv("SLUICE_TOKEN"));
    await waitForText(page, "No channels yet");
  },

  async "deploys a module, and calls it"(page, expectedStatuses) {
    expectedStatuses.push(404);
    await clickButton(page, "Deploy a module");
    await page.getByLabel("Channel", { exact: true }).fill("mirror");
    await page.getByLabel("Module", { exact: true }).setInputFiles(requireEnv("WORKING_MODULE"));
    await clickButton(page, "Deploy");
    await page.getByLabel("Document").fill(markup);
    await clickButton(page, "Call");
    await expectEscapedMarkup(page, "Document", "Registers", "Logs");
    await page.getByLabel("Document").fill('{"id":12345678901234567890}');
    await clickButton(page, "Call");
    await waitForText(page, '"id": 12345678901234567890');
  },

  async "uploads a module by drag and drop"(page) {
    await clickLink(page, "Module");
    const dataTransfer = await page.evaluateHandle(
      (bytes) => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([Uint8Array.from(bytes)], "failing.wasm"));
        return transfer;
      },
      [...readFileSync(requireEnv("FAILING_MODULE"))],
    );
    await page.getByText("Drop a .wasm file here").dispatchEvent("drop", { dataTransfer });
    await clickButton(page, "Deploy");
    await waitForText(page, "Roll back");
  },

  async "emits, and polls without touching the form"(page) {
    await clickLink(page, "Send");
    await page.getByLabel("Document").fill(markup);
    await page.getByLabel("Registers").fill(`order.note=${markup}`);
    await clickButton(page, "Emit");
    await expectEscapedMarkup(page, "Error");
    await page.getByLabel("Document").fill("half typed");
    await callAPI("POST", "channels/mirror/pause");
    await waitForText(page, "Resume");
    assert.equal(await page.locator(":focus").inputValue(), "half typed");
    await clickButton(page, "Resume");
    await page.locator("button:focus", { hasText: "Pause" }).waitFor();
  },

  async "finds the failure, rolls back, and redrives it"(page) {
    await clickLink(page, "Module");
    await clickButton(page, "Roll back");
    await clickDialogButton(page, "Roll back");
    await waitForText(page, "Rolled back.");
    await clickLink(page, "Channels");
    await page.locator(".failures").getByRole("link", { name: "1" }).click();
    await page.getByRole("row").filter({ hasText: markup }).getByRole("link").click();
    await expectEscapedMarkup(page, "Error", "Document", "Registers", "Logs");
    await waitForText(page, "order.note");
    await clickButton(page, "Redrive");
    await waitForText(page, "succeeded");
    await expectEscapedMarkup(page, "Document", "Registers");
  },

  async "pages a queue, and confirms before purging"(page) {
    await emitAndWait("mirror", Array(26).fill("one of many"));
    await openRoute(page, "/channels/mirror/success");
    await clickButton(page, "Next");
    await waitForText(page, "Page 2");
    assert.equal(await page.locator("tbody tr").count(), 2);
    await clickButton(page, "Purge");
    await page.getByRole("dialog").getByText("This deletes 27 messages").waitFor();
    await page.keyboard.press("Enter");
    assert.equal((await callAPI("GET", "channels/mirror/queues")).success, 27);
    await clickButton(page, "Purge");
    await clickDialogButton(page, "Purge");
    await waitForText(page, "Purged 27 messages.");
    await waitForText(page, "The success queue is empty");
  },

  async "downloads a results file"(page) {
    await callAPI("PUT", "channels/orders", { processor: "csv", records: { fields: [{ name: "qty", type: "integer" }] } });
    await openRoute(page, "/channels/orders");
    await page
      .getByLabel("Or send a file")
      .setInputFiles({ name: "orders.csv", mimeType: "text/csv", buffer: Buffer.from("qty\n1\nmany\n") });
    await clickButton(page, "Emit");
    const download = await downloadFile(page, "Download results");
    assert.match(readFileSync(await download.path(), "utf8"), /many/);
  },

  async "saves settings, and draws routes that form a cycle"(page) {
    await callAPI("PATCH", "channels/orders", { routes: { again: ["orders"], back: ["mirror"] } });
    await callAPI("PATCH", "channels/mirror", { routes: { dropped: ["orders"] } });
    await openRoute(page, "/channels/mirror/settings");
    await page.getByLabel("routes").fill('{"onward": ["orders"]}');
    await clickButton(page, "Save");
    await waitForText(page, "Saved routes.");
    await callAPI("PUT", "schedules/nightly", { cron: "@yearly", channel: "mirror" });
    await clickLink(page, "Graph");
    await page.locator(".vertex.schedule").waitFor();
    const links = ["mirror to orders: onward", "nightly to mirror: @yearly", "orders to mirror: back", "orders to orders: again"];
    assert.deepEqual((await page.locator(".link title").allTextContents()).sort(), links);
    await clickLink(page, "Schedules");
    await page.getByRole("cell", { name: "nightly" }).waitFor();
  },

  async "shows warnings, and does not overwrite a concurrent edit"(page, expectedStatuses) {
    await callAPI("PUT", "channels/typo", { processor: "externl" });
    const { id } = await callAPI("POST", "channels/typo/emit", {});
    await openRoute(page, `/messages/${id}`);
    await waitForText(page, 'processor names "externl"');
    await openRoute(page, "/channels/typo/settings");
    await page.getByLabel("timeout").fill("5s");
    await waitForText(page, 'processor names "externl"');
    await clickButton(page, "Save");
    await waitForText(page, "Saved timeout.");
    await page.getByLabel("processor").fill("external");
    await clickButton(page, "Save");
    await waitForText(page, "Saved processor.");
    await page.getByText('processor names "externl"').waitFor({ state: "detached" });
    await callAPI("PATCH", "channels/typo", { timeout: "7s" });
    expectedStatuses.push(412);
    await page.getByLabel("timeout").fill("9s");
    await clickButton(page, "Save");
    await waitForText(page, "was modified after it was read");
    assert.equal((await callAPI("GET", "channels/typo")).timeout, "7s");
  },

  async "replaces another processor only with force"(page, expectedStatuses) {
    await clickLink(page, "Module");
    await page.getByLabel("Module", { exact: true }).setInputFiles(requireEnv("WORKING_MODULE"));
    expectedStatuses.push(409);
    await clickButton(page, "Deploy");
    await waitForText(page, "which takes no module");
    await page.getByLabel("Replace the external processor").check();
    await clickButton(page, "Deploy");
    await waitForText(page, "Deployed version");
  },

  async "shows a waiter, and a notification"(page) {
    await callAPI("PUT", "notifications/signoff", { schema: {} });
    const received = callAPI("POST", "notifications/signoff/wait?key=mine&timeout=2m");
    await callAPI("POST", `notifications/signoff/notify?key=${encodeURIComponent(markup)}`, {});
    await clickLink(page, "Notifications");
    await clickLink(page, "signoff");
    await waitForText(page, markup);
    await clickLink(page, "Waiters");
    await waitForText(page, "A caller on");
    await clickButton(page, "Send a notification");
    await page.getByLabel("Key", { exact: true }).fill("mine");
    await page.getByLabel("Data").fill('{"by": "finance"}');
    await clickDialogButton(page, "Notify");
    assert.deepEqual(await received, { by: "finance" });
  },

  async "sums the rates of nodes that respond alternately"(page) {
    let second = 0;
    const createNextStats = () =>
      ++second % 2 ? createStats("mirror", "a", second, 9000 + 10 * second) : createStats("mirror", "b", second, 5 * second);
    await page.reload();
    await page.route("**/v1/stats", (route) => route.fulfill({ json: createNextStats() }));
    await clickLink(page, "Channels");
    // Each change of order reloads the list, which saves waiting for the next poll.
    for (const order of ["rate", "depth", "name"]) await page.getByLabel("Order").selectOption(order);
    await waitForText(page, "the 2 nodes that responded recently");
    await page.getByRole("row").filter({ hasText: "15/s" }).filter({ hasText: "250 ms" }).waitFor();
    await page.unrouteAll({ behavior: "wait" });
  },

  async "shows each role its permitted tabs, until its token is revoked"(page, expectedStatuses) {
    const tabsByRole = {
      send: ["Send"],
      deploy: ["Module", "Settings"],
      read: ["Work", "Waiting", "Deferred", "Failure", "Success", "Fallout", "Cancelled", "Module", "Settings"],
    };
    for (const [role, tabs] of Object.entries(tabsByRole)) {
      const token = await issueToken(role, ["mirror"]);
      await clickButton(page, "Sign out");
      await page.goto("/#/");
      await submitToken(page, token);
      await clickLink(page, "mirror");
      await page.getByRole("heading", { name: "mirror" }).waitFor();
      assert.deepEqual(await page.locator(".tabs a").allTextContents(), tabs);
      assert.equal(await page.getByRole("button", { name: "Pause" }).count(), 0);
    }
    expectedStatuses.push(401);
    for (const { id } of (await callAPI("GET", "tokens")).items) await callAPI("DELETE", `tokens/${id}`);
    await waitForText(page, "The token is no longer valid");
    assert.equal(await page.evaluate(() => sessionStorage.length), 0);
  },
});
