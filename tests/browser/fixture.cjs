// Launches a browser against the server that TestConsole started, and calls its API for test setup.

const assert = require("node:assert/strict");
const { existsSync } = require("node:fs");
const { delimiter, join } = require("node:path");
const { setTimeout } = require("node:timers/promises");
const { chromium } = require("playwright-core");

const timeoutMs = 60_000;

/** @param {string} name */
const requireEnv = (name) => process.env[name] ?? assert.fail(`${name} is not set: run go test ./tests -run TestConsole`);

function findBrowser() {
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const candidates = requireEnv("PATH")
    .split(delimiter)
    .flatMap((directory) => names.map((name) => join(directory, name)));
  return process.env.CHROMIUM ?? candidates.find(existsSync) ?? assert.fail("No Chromium is on PATH: install it, or name it in CHROMIUM.");
}

/**
 * @param {string} method @param {string} route @param {object} [body] A buffer is sent unchanged, and anything else as JSON.
 * @param {Record<string, string>} [extraHeaders]
 */
async function callAPI(method, route, body, extraHeaders) {
  const headers = { ...extraHeaders, Authorization: `Bearer ${requireEnv("SLUICE_TOKEN")}` };
  const encoded = Buffer.isBuffer(body) ? Uint8Array.from(body) : JSON.stringify(body);
  const response = await fetch(`${requireEnv("SLUICE_URL")}/v1/${route}`, { method, headers, body: encoded });
  const text = await response.text();
  assert.ok(response.ok, `${method} ${route}: ${text}`);
  return JSON.parse(text || "null");
}

/** Applies `command` to every node behind the load balancer. @param {"restart" | "freeze" | "unfreeze"} command */
async function controlNodes(command) {
  const response = await fetch(`${requireEnv("SLUICE_URL")}/test-control/${command}`, { method: "POST" });
  assert.equal(response.status, 200);
}

/** Polls `check` until it returns a truthy value, and returns that. @template T @param {string} description @param {() => Promise<T>} check */
async function waitUntil(description, check) {
  for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await setTimeout(50)) {
    const result = await check();
    if (result) return result;
  }
  return assert.fail(`timed out waiting until ${description}`);
}

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {(page: Page, expectedStatuses: number[]) => Promise<void>} Step Adds the HTTP errors that it causes to `expectedStatuses`. */

/**
 * Runs steps in order. A step fails on an exception, a console error (including a CSP violation) or a cross-origin request.
 * @param {Record<string, Step>} steps
 */
async function runSteps(steps) {
  const browser = await chromium.launch({
    executablePath: findBrowser(),
    chromiumSandbox: process.getuid?.() !== 0,
    args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"],
  });
  try {
    const page = await browser.newPage({ baseURL: requireEnv("SLUICE_URL") });
    page.setDefaultTimeout(timeoutMs);
    /** @type {string[]} */
    const errors = [];
    /** @type {number[]} */
    let expectedStatuses = [];
    /** The `expectedStatuses` of the step that last requested each URL, since a response can outlast its step. @type {Map<string, number[]>} */
    const expectedStatusesByURL = new Map();
    page.on("request", (request) => expectedStatusesByURL.set(request.url(), expectedStatuses));
    page.on("pageerror", (error) => errors.push(String(error)));
    page.on("request", (request) => new URL(request.url()).origin === requireEnv("SLUICE_URL") || errors.push(request.url()));
    page.on("console", (message) => {
      const statuses = [...expectedStatuses, ...(expectedStatusesByURL.get(message.location().url) ?? [])];
      const isExpected = statuses.some((status) => message.text().includes(`responded with a status of ${status}`));
      if (message.type() === "error" && !isExpected) errors.push(`${message.text()} (${message.location().url})`);
    });
    for (const [name, step] of Object.entries(steps)) {
      console.log(name);
      expectedStatuses = [];
      await step(page, expectedStatuses).catch(async (error) => {
        console.log(errors, await page.locator("body").innerText());
        throw error;
      });
      assert.deepEqual(errors, []);
    }
  } finally {
    await browser.close();
  }
}

module.exports = { callAPI, controlNodes, requireEnv, runSteps, waitUntil };
