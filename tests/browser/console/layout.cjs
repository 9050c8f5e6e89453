// Long names and narrow screens leave every figure and button in view.

const assert = require("node:assert/strict");
const { deployModule, emitAndWait } = require("../channels.cjs");
const { callAPI, runSteps } = require("../fixture.cjs");
const { openRoute, signIn } = require("../page.cjs");

const longName = "n".repeat(100);

/** Runs in the page, and returns the text of the elements that extend past the right edge of the viewport or of their table. */
const findClippedElements = () =>
  [...document.querySelectorAll("td, button, h1, dd, .notice, header a")]
    .filter((element) => {
      const edge = element.closest(".table")?.getBoundingClientRect().right ?? innerWidth;
      return element.getBoundingClientRect().right > Math.min(edge, innerWidth) + 1;
    })
    .map((element) => element.textContent);

runSteps({
  async "keeps a 100-character name from pushing anything out of view"(page) {
    await deployModule(longName, "FAILING_MODULE");
    const [id] = await emitAndWait(longName, [longName.repeat(3)]);
    await callAPI("PUT", `schedules/${longName}`, { cron: "@yearly", channel: longName, timeZone: "America/Argentina/Buenos_Aires" });
    await callAPI("PUT", `notifications/${longName}`, { ttl: "1h", onExpire: longName });
    await callAPI("POST", `notifications/${longName}/notify?key=${longName}`);
    await assert.rejects(callAPI("POST", `channels/${longName}x/emit`, {}), /channel_not_found/);
    await signIn(page, "/graph");
    const routes = [
      "/",
      `/channels/${longName}/failure`,
      `/messages/${id}`,
      "/schedules",
      "/notifications",
      `/notifications/${longName}`,
      "/fallout",
    ];
    for (const route of routes) {
      await openRoute(page, route);
      await page.locator("main").getByText(longName).first().waitFor();
      await page.locator(".live[aria-busy]").first().waitFor({ state: "detached" });
      for (const width of [1280, 800, 360]) {
        await page.setViewportSize({ width, height: 800 });
        assert.deepEqual(await page.evaluate(findClippedElements), [], `clipped on ${route} at ${width}px`);
      }
    }
  },

  async "draws each edge to one target on a line of its own"(page) {
    await callAPI("PUT", "channels/audit", { processor: "external" });
    await callAPI("PATCH", `channels/${longName}`, { routes: { success: ["audit"], fail_operation: ["audit"], review: ["other"] } });
    await openRoute(page, "/graph");
    await page.locator(".link text", { hasText: /^fail_operation$/ }).waitFor();
    const boxes = await page
      .locator(".link text, .vertex rect")
      .evaluateAll((elements) => elements.map((element) => element.getBoundingClientRect().toJSON()));
    for (const [index, a] of boxes.entries())
      for (const b of boxes.slice(index + 1)) {
        const overlap = Math.min(a.right - b.left, b.right - a.left, a.bottom - b.top, b.bottom - a.top);
        assert.ok(overlap < 2, `got an overlap of ${overlap}px between ${JSON.stringify([a, b])}, expected none`);
      }
  },
});
