// Action buttons, confirmation dialogs and toasts.

import { h } from "../dom.js";
import { formatError } from "../format.js";
import { refreshLiveRegions } from "../live.js";
import { renderRow } from "./widgets.js";

/** @typedef {import("../dom.js").Content} Content */

/** @param {string} text @param {"good" | "bad"} tone */
export function showToast(text, tone = "good") {
  const element = h("p", { class: `notice ${tone}` }, text);
  document.getElementById("toasts")?.replaceChildren(element);
  setTimeout(() => element.remove(), tone === "good" ? 4000 : 15_000);
}

/** @param {string} title @param {Content} content */
export function openDialog(title, content) {
  const dialog = h("dialog", { "aria-label": title }, h("div", { class: "stack" }, h("h2", {}, title), content));
  const close = () => dialog.close();
  addEventListener("hashchange", close);
  dialog.addEventListener("close", () => {
    removeEventListener("hashchange", close);
    dialog.remove();
  });
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** @param {string} verb @param {Content} consequence @returns {Promise<boolean>} */
export function askConfirmation(verb, consequence) {
  const cancelButton = h("button", { type: "button", onclick: () => dialog.close() }, "Go back");
  const confirmButton = h("button", { type: "button", class: "danger", onclick: () => dialog.close("yes") }, verb);
  const dialog = openDialog(`${verb}?`, [h("div", { class: "stack" }, consequence), renderRow(cancelButton, confirmButton)]);
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes")));
}

/**
 * Returns a button that runs at most one `run` at a time.
 * @template T
 * @param {string} label
 * @param {() => Promise<T>} run
 * @param {object} options
 * @param {string | ((result: T) => string)} [options.done] The toast shown on success.
 * @param {string | (() => Promise<Content>)} [options.confirm] The content of a confirmation dialog.
 */
export function createActionButton(label, run, { done, confirm } = {}) {
  /** @param {Event} event */
  async function onclick({ currentTarget: button }) {
    if (!(button instanceof HTMLButtonElement) || button.ariaBusy) return;
    button.ariaBusy = "true";
    try {
      if (confirm && !(await askConfirmation(label, typeof confirm === "string" ? confirm : await confirm()))) return;
      const result = await run();
      const toast = typeof done === "function" ? done(result) : done;
      if (toast) showToast(toast);
      await refreshLiveRegions();
    } catch (error) {
      showToast(formatError(error), "bad");
    } finally {
      button.ariaBusy = null;
    }
  }
  return h("button", { type: "button", key: label, onclick }, label);
}

/**
 * Suppresses the second click of a double click, and the repeats of a held Enter key. The first action can finish before either,
 * and leave another button in the same position.
 * @param {MouseEvent | KeyboardEvent} event
 */
function suppressRepeat(event) {
  const isRepeat = event instanceof KeyboardEvent ? event.repeat && event.key === "Enter" : event.detail > 1;
  const selector = event instanceof KeyboardEvent ? "button, input" : "button";
  if (!isRepeat || !(event.target instanceof Element) || !event.target.closest(`:is(${selector}):not([data-repeatable])`)) return;
  event.preventDefault();
  event.stopPropagation();
}

addEventListener("click", suppressRepeat, { capture: true });
addEventListener("keydown", suppressRepeat, { capture: true });
