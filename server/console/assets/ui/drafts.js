// Keeps edited forms while the user visits other pages. Drafts stay in memory, since they can hold secrets and files.

import { h } from "../dom.js";

/** @type {Map<string, {element: HTMLElement, confirmUnload: boolean}>} */
const drafts = new Map();

/**
 * Returns the element that was edited under `key`, or else a new one with the result of `render`.
 * @param {string} key @param {() => import("../dom.js").Content} render
 * @param {{confirmUnload?: boolean}} options Whether the browser asks before a reload discards the draft.
 */
export function keepDraft(key, render, { confirmUnload = false } = {}) {
  const kept = drafts.get(key)?.element;
  if (kept) return kept;
  const element = h("div", { class: "stack" }, render());
  element.addEventListener("input", () => drafts.set(key, { element, confirmUnload }));
  return element;
}

/** Stops keeping the draft under `key`, until it is edited again. @param {string} key */
export const discardDraft = (key) => drafts.delete(key);

export const discardAllDrafts = () => drafts.clear();

addEventListener("beforeunload", (event) => {
  if ([...drafts.values()].some(({ confirmUnload }) => confirmUnload)) event.preventDefault();
});
