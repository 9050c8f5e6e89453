// Actions and assertions on a console page.

const assert = require("node:assert/strict");
const { requireEnv } = require("./fixture.cjs");

/** @typedef {import("./fixture.cjs").Page} Page */
/** @typedef {import("playwright-core").Locator} Locator */

const markup = `<img src=x onerror="alert(1)"><script>alert(2)</script><b>50%, &amp;</b>`;

/** @param {Page} page @param {string} name */
const getButton = (page, name) => page.getByRole("button", { name, exact: true });

/** Clicks `button` once its previous action has ended, since the console ignores a click until then. @param {Locator} button */
const clickWhenIdle = (button) => button.and(button.page().locator("button:not([aria-busy], form[aria-busy] [type=submit])")).click();

/** @param {Page} page @param {string} name */
const clickButton = (page, name) => clickWhenIdle(getButton(page, name).last());

/** Clicks the button `name` of the open dialog. @param {Page} page @param {string} name */
const clickDialogButton = (page, name) => clickWhenIdle(page.getByRole("dialog").getByRole("button", { name, exact: true }));

/**
 * Runs `navigate`, and waits until the console has replaced the previous view, which it does some time after the URL changes.
 * @param {Page} page @param {() => Promise<unknown>} navigate
 */
async function changeView(page, navigate) {
  const previous = await page.locator("main").elementHandle();
  await navigate();
  await page.waitForFunction((main) => !main?.isConnected, previous);
}

/** Opens `route`, which must differ from the current one, in the current session. @param {Page} page @param {string} route */
const openRoute = (page, route) => changeView(page, () => page.goto(`/#${route}`));

/** Clicks the link `name`, which must lead to another route. @param {Page} page @param {string} name */
async function clickLink(page, name) {
  const link = page.getByRole("link", { name }).first();
  await link.waitFor();
  await changeView(page, () => link.click());
}

/** @param {Page} page @param {string | RegExp} text */
const waitForText = (page, text) => page.getByText(text).filter({ visible: true }).first().waitFor();

/** Clicks the button `name`, and returns the download that it starts. @param {Page} page @param {string} name */
const downloadFile = async (page, name) => (await Promise.all([page.waitForEvent("download"), clickButton(page, name)]))[0];

/** Submits the sign-in form. @param {Page} page @param {string} token */
async function submitToken(page, token) {
  await page.getByLabel("Token", { exact: true }).fill(token);
  await page.keyboard.press("Enter");
}

/** Starts a new session at `route`. @param {Page} page @param {string} route @param {string} token */
async function signIn(page, route = "/", token = requireEnv("SLUICE_TOKEN")) {
  await page.goto("/");
  // The page is still loading data, and those requests would fail if its token were removed now.
  await page.evaluate(() => addEventListener("pagehide", () => sessionStorage.clear()));
  await page.goto("about:blank");
  await page.goto(`/#${route}`);
  await submitToken(page, token);
  await getButton(page, "Sign out").waitFor();
}

/** @param {Page} page @param {string[]} sectionTitles The sections that must show `markup` as text. */
async function expectEscapedMarkup(page, ...sectionTitles) {
  for (const name of sectionTitles)
    await page.locator(`.part:has(h3:text-is("${name}"))`).getByText(markup, { exact: true }).first().waitFor();
  assert.equal(await page.locator("main :is(img, script, b)").count(), 0);
}

module.exports = {
  clickButton,
  clickDialogButton,
  clickLink,
  downloadFile,
  expectEscapedMarkup,
  getButton,
  markup,
  openRoute,
  signIn,
  submitToken,
  waitForText,
};
