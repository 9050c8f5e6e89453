// Live regions reload their content periodically. Forms stay outside them, so that a reload never discards input.

import { ConnectionError } from "./api.js";
import { h, patchContent } from "./dom.js";
import { formatError } from "./format.js";

const pollIntervalMs = 2000;
const maxCooldownMs = 15_000;
/** A region is stale once it has waited this long for a load. */
const staleAfterMs = 6000;

/** @type {WeakMap<Element, {load: (force: boolean) => Promise<void>, getStaleness: () => {loaded?: Date} | false}>} */
const regions = new WeakMap();

/** The notice above every page whose live regions cannot reach the server. */
export const staleNotice = h("p", { class: "notice warn stale-notice", role: "alert", hidden: true });

function updateStaleNotice() {
  const staleStates = [...document.querySelectorAll(".live")].flatMap((region) => {
    const staleness = regions.get(region)?.getStaleness() ?? false;
    region.classList.toggle("stale", Boolean(staleness));
    return staleness || [];
  });
  const loaded = staleStates.find((state) => state.loaded)?.loaded?.toLocaleTimeString("en-GB");
  staleNotice.hidden = !staleStates.length;
  patchContent(staleNotice, ["The server is not responding.", loaded && ` This page shows its data as of ${loaded}.`]);
}

/**
 * Returns an element that shows the result of `render`, and polls `render` while the element is in the document.
 * @param {() => Promise<import("./dom.js").Content>} render
 * @param {{isPolled?: boolean}} options A region that is not polled reloads only after an action, or until the server responds.
 */
export function createLiveRegion(render, { isPolled = true } = {}) {
  const errorNotice = h("p", { class: "notice bad", role: "alert", hidden: true });
  const content = h("div", { class: "stack" });
  const region = h("div", { class: "live stack", "aria-busy": "true" }, errorNotice, content);
  let latestLoadId = 0;
  let cooldownEnd = 0;
  /** When the content was last updated. @type {Date | undefined} */
  let loaded;
  /** When the oldest unanswered load started. */
  let pendingSince = Infinity;
  let isDisconnected = false;

  /** @param {boolean} force Whether to load even during another load or its cooldown. */
  async function load(force) {
    const start = performance.now();
    if (!force && (start < cooldownEnd || !(isPolled || isDisconnected))) return;
    const loadId = ++latestLoadId;
    cooldownEnd = Infinity;
    pendingSince = Math.min(pendingSince, start);
    const [outcome] = await Promise.allSettled([render()]);
    if (loadId !== latestLoadId) return;
    pendingSince = Infinity;
    isDisconnected = outcome.status === "rejected" && outcome.reason instanceof ConnectionError;
    // The cooldown is proportional to the load time, so that slow content is polled less often.
    cooldownEnd = performance.now() + Math.min(3 * (performance.now() - start), maxCooldownMs);
    region.removeAttribute("aria-busy");
    errorNotice.hidden = outcome.status === "fulfilled" || isDisconnected;
    if (outcome.status === "fulfilled") {
      loaded = new Date();
      patchContent(content, outcome.value);
    } else patchContent(errorNotice, isDisconnected ? "" : formatError(outcome.reason));
    updateStaleNotice();
  }

  regions.set(region, { load, getStaleness: () => (isDisconnected || performance.now() - pendingSince > staleAfterMs) && { loaded } });
  load(true);
  return region;
}

/**
 * Returns a placeholder that is replaced once by the result of `render`, such as a form filled with stored values.
 * @param {() => Promise<import("./dom.js").Content>} render
 */
export function createAsyncRegion(render) {
  const region = h("div", { "aria-busy": "true" });
  render()
    .catch((error) => h("p", { class: "notice bad", role: "alert" }, formatError(error)))
    .then((content) => region.replaceWith(h("div", {}, content)));
  return region;
}

/** @param {boolean} force */
const loadAll = (force) => Promise.all([...document.querySelectorAll(".live")].map((region) => regions.get(region)?.load(force)));

/** Reloads every live region immediately. */
export const refreshLiveRegions = () => loadAll(true);

function poll() {
  if (document.hidden) return;
  updateStaleNotice();
  loadAll(false);
}

setInterval(poll, pollIntervalMs);
document.addEventListener("visibilitychange", poll);
