// The filter of the search page, which is kept in the URL under the API's parameter names.

import { encodeQuery } from "../api.js";
import { h } from "../dom.js";
import { getParameter } from "../location.js";
import { createChannelSelect } from "../ui/channel-select.js";
import { createForm, renderField, renderInput, renderSubmitButton } from "../ui/forms.js";
import { navigateTo, renderCode, renderLink, renderMuted, renderRow } from "../ui/widgets.js";

const fieldNames = ["text", "key", "error", "channel", "state", "queue", "since", "until", "errorGroup"];

/** @type {Record<string, Api.Queue[]>} */
export const queuesByState = {
  queued: ["work", "deferred"],
  running: ["work"],
  waiting: ["work", "deferred"],
  succeeded: ["success"],
  failed: ["failure", "fallout"],
  cancelled: ["cancelled"],
};

/** @param {(name: string) => string} getValue @returns {Api.Filter} */
const collectFilter = (getValue) => Object.fromEntries(fieldNames.map((name) => [name, getValue(name)]).filter(([, value]) => value));

export const readFilter = () => collectFilter(getParameter);

/** @param {string} route @param {Api.Filter} filter */
export const formatFilterRoute = (route, filter) => route + encodeQuery(filter).replace(/\?$/, "");

/** @param {Api.Filter} filter */
export const describeFilter = (filter) =>
  Object.entries(filter).map(([name, value], index) => [index > 0 && ", ", `${name} `, renderCode(value)]);

/** Converts a time without a zone from the browser's zone. The server parses anything else. @param {string} text */
function convertLocalTime(text) {
  const [, date, time = "00:00"] = text.match(/^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d(?::\d\d)?))?$/) ?? [];
  const parsed = new Date(`${date}T${time}`);
  // Date turns 30 February into a day of March.
  return date && parsed.getDate() === Number(date.slice(-2)) ? parsed.toISOString() : text;
}

/** @param {string} label @param {string} name @param {string[]} options @param {string} [selected] */
function renderOptionalSelect(label, name, options, selected) {
  const entries = [...new Set(["", ...options, selected ?? ""])].map((value) =>
    h("option", { value, selected: value === selected }, value || "Any"),
  );
  return renderField(label, h("select", { name, "aria-label": label }, entries));
}

/** @param {string} route The page that the form opens. @param {Api.Filter} filter */
export function createFilterForm(route, filter) {
  /** @param {import("../ui/forms.js").Values} values */
  function applyFilter({ getRaw, getText }) {
    const edited = collectFilter((name) => (name === "since" || name === "until" ? convertLocalTime(getText(name)) : getRaw(name)));
    navigateTo(formatFilterRoute(route, edited));
  }
  /** @param {string} label @param {string} name @param {string} placeholder */
  const renderTextField = (label, name, placeholder) => renderInput(label, { name, placeholder, value: filter[name] });
  const form = createForm(
    applyFilter,
    h(
      "div",
      { class: "filters" },
      renderTextField("Text", "text", "In the input, a register or the error"),
      renderTextField("Key", "key", "An indexed value"),
      renderTextField("Error", "error", "A part of the latest error"),
      renderField("Channel", createChannelSelect(filter.channel)),
      renderOptionalSelect("State", "state", Object.keys(queuesByState), filter.state),
      renderOptionalSelect("Queue", "queue", Object.values(queuesByState).flat(), filter.queue),
      renderTextField("Since", "since", "90m, or 2030-01-31 09:00"),
      renderTextField("Until", "until", "Now"),
    ),
    h("input", { type: "hidden", name: "errorGroup", value: filter.errorGroup }),
    renderRow(
      renderSubmitButton("Search"),
      Object.keys(filter).length > 0 && renderLink(route, "Clear"),
      filter.errorGroup && [
        renderMuted(["· Only the error group ", renderCode(filter.errorGroup), " ·"]),
        renderLink(formatFilterRoute(route, { ...filter, errorGroup: "" }), "Any group"),
      ],
    ),
  );
  form.classList.add("card");
  return form;
}
