// Checks that a page that an endpoint returns cannot read the token of a console in the same tab.

const assert = require("node:assert/strict");
const { requireEnv, runSteps } = require("./fixture.cjs");
const { submitToken } = require("./page.cjs");

/** Runs in the page, and returns its session storage or the name of the error. */
function readStorage() {
  try {
    return JSON.stringify({ ...sessionStorage });
  } catch (error) {
    return /** @type {Error} */ (error).name;
  }
}

runSteps({
  async "isolates an endpoint's page from the console"(sharedPage) {
    // A separate page, since the fixture fails a step on the CSP violations that this one expects.
    const page = await (sharedPage.context().browser() ?? assert.fail("no browser")).newPage({ baseURL: requireEnv("SLUICE_URL") });
    await page.goto("/");
    await submitToken(page, requireEnv("SLUICE_TOKEN"));
    await page.waitForFunction(() => sessionStorage.length > 0);

    await page.goto("/endpoints/default/page");
    assert.equal(await page.locator("#output").innerText(), "no script ran");
    // The debugger's script is not subject to the policy, so this shows what any script in the page could read.
    assert.equal(await page.evaluate(readStorage), "SecurityError");
    assert.equal(await page.evaluate("self.origin"), "null");

    await page.goto("/");
    assert.ok(
      (await page.evaluate(readStorage)).includes(requireEnv("SLUICE_TOKEN")),
      "the tab lost the token, so the test proves nothing",
    );
  },
});
