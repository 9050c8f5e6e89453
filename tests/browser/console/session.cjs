// What a token is offered, how its session ends, and what a page shows while the server is unavailable.

const assert = require("node:assert/strict");
const { deployModule } = require("../channels.cjs");
const { callAPI, controlNodes, requireEnv, runSteps } = require("../fixture.cjs");
const { clickButton, clickLink, openRoute, signIn, submitToken, waitForText } = require("../page.cjs");
const { createStats } = require("../stats.cjs");

/** @type {{id: string, token: string}} */
let restricted;

runSteps({
  async "offers a restricted token only its own channel"(page) {
    await deployModule("mine");
    await deployModule("hidden");
    await callAPI("PATCH", "channels/mine", { routes: { success: ["hidden"] } });
    restricted = await callAPI("POST", "tokens", { role: "admin", channels: ["mine"] });
    await signIn(page, "/graph", restricted.token);
    await page.locator(".vertex.missing").waitFor();
    assert.deepEqual(await page.locator(".vertex[href]").evaluateAll((links) => links.map((link) => link.getAttribute("href"))), [
      "#/channels/mine",
    ]);
    await openRoute(page, "/channels/mine/settings");
    await page.getByLabel("timeout").waitFor();
    const readOnlyNames = await page.locator("[readonly]").evaluateAll((fields) => fields.map((field) => field.getAttribute("name")));
    assert.deepEqual(readOnlyNames, ["handleResults", "routes", "allow", "receive"]);
    for (const route of ["/channels/hidden", "/notifications", "/fallout"]) {
      await openRoute(page, route);
      await waitForText(page, "This token may not open this page");
    }
    await clickLink(page, "Channels");
    await clickButton(page, "Deploy a module");
    assert.deepEqual(await page.getByRole("dialog").getByRole("option").allTextContents(), ["mine"]);
  },

  async "closes a dialog when the token is revoked"(page, expectedStatuses) {
    expectedStatuses.push(401);
    await callAPI("DELETE", `tokens/${restricted.id}`);
    await waitForText(page, "The token is no longer valid");
    await page.locator("dialog").waitFor({ state: "detached" });
  },

  async "stays on the sign-in page for an unknown tenant"(page, expectedStatuses) {
    expectedStatuses.push(401, 404);
    await page.getByText("Act for another tenant").click();
    await page.getByLabel("Tenant").fill("missing");
    await submitToken(page, requireEnv("SLUICE_TOKEN"));
    await waitForText(page, 'no tenant "missing"');
    assert.equal(await page.getByRole("navigation").count(), 0);
  },

  async "marks its figures as stale while the server is frozen"(page) {
    await signIn(page);
    await page.getByRole("link", { name: "mine" }).waitFor();
    await controlNodes("freeze");
    await waitForText(page, /The server is not responding\. This page shows its data as of \d\d:\d\d:\d\d/);
    await page.locator(".live.stale").waitFor();
    await controlNodes("unfreeze");
    await page.getByText("The server is not responding").waitFor({ state: "hidden" });
  },

  async "forgets the nodes that a restart replaced"(page, expectedStatuses) {
    expectedStatuses.push(502, 503);
    const nodeCount = Number(requireEnv("NODE_COUNT"));
    await controlNodes("restart");
    const { node } = await callAPI("GET", "stats");
    await page.waitForResponse(
      async (response) => response.url().endsWith("/stats") && response.ok() && (await response.json()).node === node,
    );
    await page.waitForResponse("**/v1/stats");
    const footer = await page.getByText("Rates and latency are those of").innerText();
    assert.ok(Number(footer.match(/the (\d+) nodes/)?.[1] ?? 1) <= nodeCount, `got "${footer}", expected at most ${nodeCount} nodes`);
  },

  async "does not add the rate of a replaced node"(page) {
    let second = 0;
    let node = "before";
    // Whichever node responds, 10 calls run in each second.
    await page.route("**/v1/stats", (route) => {
      second++;
      return route.fulfill({ json: createStats("mine", node, second, 10 * second) });
    });
    await page.reload();
    const rate = page.getByRole("row").filter({ hasText: "mine" }).getByRole("cell").nth(1);
    await rate.getByText("10/s", { exact: true }).waitFor();
    node = "after";
    for (let poll = 0; poll < 4; poll++) await page.waitForResponse("**/v1/stats");
    assert.equal(await rate.locator("span").innerText(), "10/s");
    await page.unrouteAll({ behavior: "wait" });
  },
});
