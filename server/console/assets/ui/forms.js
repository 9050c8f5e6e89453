// Forms that show an error inline and keep their input.

import { getAllowedChannels } from "../access.js";
import { h } from "../dom.js";
import { formatError } from "../format.js";
import { parseJSONField } from "../json.js";
import { refreshLiveRegions } from "../live.js";
import { openDialog, showToast } from "./actions.js";
import { renderRow } from "./widgets.js";

/** @typedef {import("../dom.js").Content} Content */
/** @typedef {import("../dom.js").Attributes} Attributes */
/** @typedef {ReturnType<typeof readFormValues>} Values */

/** @param {FormData} data */
function readFormValues(data) {
  /** @param {string} name */
  const getRaw = (name) => String(data.get(name) ?? "");
  return {
    getRaw,
    /** @param {string} name */
    getText: (name) => getRaw(name).trim(),
    /** @param {string} name @returns {Api.Json} Null for an empty field. */
    getJSON: (name) => parseJSONField(name, getRaw(name).trim() ? getRaw(name) : "null"),
    /** @param {string} name */
    getFile(name) {
      const file = data.get(name);
      return file instanceof File && file.name ? file : undefined;
    },
  };
}

/** The request that each form is waiting for. @type {WeakMap<HTMLFormElement, AbortController>} */
const submissions = new WeakMap();

/** Aborts the signal that the pending submission of `form` was given. @param {HTMLFormElement | null} form */
export const abortSubmission = (form) => form && submissions.get(form)?.abort();

/**
 * Returns a form that runs at most one `run` at a time. Elements of the class `while-busy` are visible only during it.
 * @param {(values: Values, signal: AbortSignal) => unknown} run @param {Content[]} content
 */
export function createForm(run, ...content) {
  const errorNotice = h("p", { class: "notice bad", role: "alert", hidden: true });
  const element = h("form", { class: "stack", autocomplete: "off" }, ...content, errorNotice);
  element.onreset = () => errorNotice.toggleAttribute("hidden", true);
  element.onsubmit = async (event) => {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    errorNotice.hidden = true;
    const submission = new AbortController();
    submissions.set(element, submission);
    const route = location.hash;
    try {
      await run(readFormValues(new FormData(element, event.submitter)), submission.signal);
    } catch (error) {
      errorNotice.textContent = formatError(error);
      errorNotice.hidden = submission.signal.aborted;
      // The form's dialog was closed, or its page left, before the request failed.
      if (!element.isConnected && !(error instanceof DOMException && error.name === "AbortError")) showToast(formatError(error), "bad");
      errorNotice.scrollIntoView({ block: "nearest" });
    }
    // After a navigation, the regions are those of the page that is about to be replaced.
    if (location.hash === route) refreshLiveRegions();
    element.ariaBusy = null;
  };
  return element;
}

/** @param {string} label @param {HTMLElement} control @param {Content} [hint] */
export const renderField = (label, control, hint) =>
  h("div", { class: "field" }, h("label", {}, h("span", {}, label), control), hint && h("small", {}, hint));

/** @param {string} label @param {Attributes} attributes @param {Content} [hint] */
export const renderInput = (label, attributes, hint) => renderField(label, h("input", { spellcheck: "false", ...attributes }), hint);

/** @param {string} label @param {Attributes} attributes @param {string} [text] @param {Content} [hint] */
export const renderTextarea = (label, attributes, text, hint) =>
  renderField(label, h("textarea", { spellcheck: "false", rows: 3, ...attributes }, text), hint);

/** @param {string} label @param {string} name @param {string[]} options @param {string} [selected] @param {Content} [hint] */
export function renderSelect(label, name, options, selected, hint) {
  const entries = options.map((value) => h("option", { selected: value === selected }, value));
  return renderField(label, h("select", { name, "aria-label": label }, entries), hint);
}

/** Renders a field for a channel's name, which offers a restricted token only its own. @param {string} name @param {string} [value] @param {Content} [hint] */
export function renderChannelField(name, value, hint) {
  const allowed = getAllowedChannels();
  return allowed ? renderSelect("Channel", name, allowed, value, hint) : renderInput("Channel", { name, value, required: true }, hint);
}

/** Renders the field `file`, whose choice can be cleared. @param {string} label */
export function renderFileField(label) {
  const input = h("input", { name: "file", type: "file", oninput: () => updateButton() });
  const clearButton = h("button", { type: "button", hidden: true, onclick: clearFile }, "Clear file");
  function updateButton() {
    clearButton.hidden = !input.value;
  }
  function clearFile() {
    input.value = "";
    input.focus();
    updateButton();
  }
  return renderField(label, input, clearButton);
}

/** @param {string} label @param {Attributes} attributes */
export const renderSubmitButton = (label, attributes = {}) => h("button", { type: "submit", class: "primary", ...attributes }, label);

/** @param {Content[]} content */
export const renderFieldGrid = (...content) => h("div", { class: "fields" }, ...content);

/**
 * Returns a button that opens a form in a dialog. Closing the dialog aborts the signal of a pending `run`.
 * @param {string} label @param {string} verb @param {() => Content} content
 * @param {(values: Values, signal: AbortSignal) => Promise<unknown>} run
 * @param {{isPrimary?: boolean, isDestructive?: boolean}} options
 */
export function createDialogButton(label, verb, content, run, { isPrimary = true, isDestructive = false } = {}) {
  function onclick() {
    const cancelButton = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
    const buttons = renderRow(cancelButton, renderSubmitButton(verb, { class: isDestructive ? "danger" : "primary" }));
    const form = createForm((values, signal) => run(values, signal).then(() => dialog.close()), content(), buttons);
    const dialog = openDialog(label, form);
    dialog.addEventListener("close", () => abortSubmission(form));
  }
  return h("button", { type: "button", key: label, class: isPrimary && "primary", onclick }, label);
}
