// The sample on which a script is tried, and the result of a trial.

import { path, requestJSON } from "../api.js";
import { h } from "../dom.js";
import { parseJSONField } from "../json.js";
import { renderMessageSections, renderResultSections, renderSection } from "../ui/content.js";
import { renderInput, renderTextarea } from "../ui/forms.js";
import { readRegistersField, renderRegistersField } from "../ui/registers.js";
import { renderBadge, renderCode, renderMuted, renderRow, renderWarnings } from "../ui/widgets.js";

const maxDisplayedEffects = 100;

/** @param {string} document */
export const renderSampleFields = (document) => [
  renderTextarea("Document", { name: "document", rows: 4, placeholder: "{}" }, document),
  h(
    "details",
    {},
    h("summary", {}, "Content type, registers and stubs"),
    h(
      "div",
      { class: "stack" },
      renderInput("Content type", { name: "contentType", value: "application/json" }),
      renderRegistersField(),
      renderTextarea(
        "Stubs",
        { name: "stubs", placeholder: '[{"operation": "call", "name": "stock", "document": {"count": 7}}]' },
        "",
        "Answers to call, request, http, wait, state_get and secret_get, which a trial does not perform.",
      ),
    ),
  ),
];

/** @param {string} channel @param {Api.Script} script @param {import("../ui/forms.js").Values} values @returns {Promise<Api.TrialResult>} */
export function runTrial(channel, script, values) {
  const { getRaw, getText } = values;
  const trial = {
    script,
    documentBase64: new TextEncoder().encode(getRaw("document")).toBase64(),
    contentType: getText("contentType"),
    registers: readRegistersField(values),
    stubs: parseJSONField("Stubs", getText("stubs") || "[]"),
  };
  return requestJSON("POST", path`channels/${channel}/trial?base64`, { body: JSON.stringify(trial) });
}

/** @param {Api.Effect} effect */
function renderEffect({ operation, name, options = [], ...message }) {
  const optionText = options.map((option) => `${option.name}=${option.value}`).join("\n");
  const summary = h("summary", {}, renderBadge(operation), " ", name && renderCode(name));
  return h(
    "details",
    {},
    summary,
    h("div", { class: "stack" }, optionText && h("pre", {}, optionText), renderMessageSections(message, { baseName: operation })),
  );
}

/** @param {Api.TrialResult} result */
export function renderTrialResult(result) {
  const { effects = [] } = result;
  return [
    ...renderWarnings(result),
    ...renderResultSections(result, "trial"),
    effects.length > 0 &&
      renderSection(
        "Effects, which were not performed",
        effects.slice(0, maxDisplayedEffects).map(renderEffect),
        effects.length > maxDisplayedEffects && renderRow(renderMuted(`and ${effects.length - maxDisplayedEffects} more`)),
      ),
  ];
}
