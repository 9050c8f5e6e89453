// Sends a message to a channel, and shows its outcome.

import { getJSON, path, requestJSON } from "../api.js";
import { h } from "../dom.js";
import { createLiveRegion } from "../live.js";
import { createResultsButton, renderResultSections } from "../ui/content.js";
import { keepDraft } from "../ui/drafts.js";
import { createForm, renderFieldGrid, renderFileField, renderInput, renderSubmitButton, renderTextarea } from "../ui/forms.js";
import { readRegistersField, renderRegistersField } from "../ui/registers.js";
import { renderCard, renderMessageLink, renderMuted, renderRow } from "../ui/widgets.js";
import { renderStateBadge } from "./message-summary.js";

const defaultContentType = "application/json";

/** Builds the request of a call or an emit. The registers start its body, which has no header size limit. @param {import("../ui/forms.js").Values} values */
function buildRequest(values) {
  const file = values.getFile("file");
  const registers = Object.entries({ ...(file && { "file.name": file.name }), ...readRegistersField(values) })
    .map(([name, value]) => path`${name}=${value}`)
    .join(",");
  const enteredType = values.getText("type");
  return {
    query: `?registersLength=${registers.length}`,
    headers: { "Content-Type": (enteredType === defaultContentType && file?.type) || enteredType },
    body: new Blob([registers, file ?? values.getRaw("document")]),
  };
}

/** @param {string} id */
async function loadMessageStatus(id) {
  /** @type {Api.Item} */
  const item = await getJSON(path`messages/${id}?base64&input&wait=1s`);
  return [renderRow(renderStateBadge(item), renderMessageLink(id), createResultsButton(item)), ...renderResultSections(item, id)];
}

/** @param {string} name */
function createSendView(name) {
  const outcome = h(
    "div",
    { class: "stack" },
    renderMuted("Call runs the message now and stores nothing. Emit queues it, with retries and routes."),
  );

  /** @param {import("../ui/forms.js").Values} values */
  async function sendMessage(values) {
    const { query, ...request } = buildRequest(values);
    outcome.replaceChildren(renderMuted("No outcome yet."));
    if (values.getText("mode") === "emit") {
      /** @type {{id: string}} */
      const { id } = await requestJSON("POST", path`channels/${name}/emit` + query, request);
      outcome.replaceChildren(createLiveRegion(() => loadMessageStatus(id)));
    } else {
      const result = await requestJSON("POST", `${path`channels/${name}/call`}${query}&json&base64`, request);
      outcome.replaceChildren(h("div", { class: "stack" }, renderResultSections(/** @type {Api.Result} */ (result), name)));
    }
  }

  const message = createForm(
    sendMessage,
    renderTextarea("Document", { name: "document", rows: 7, placeholder: "{}" }),
    renderFieldGrid(renderInput("Content type", { name: "type", value: defaultContentType }), renderFileField("Or send a file")),
    renderRegistersField(),
    renderRow(
      renderSubmitButton("Call", { name: "mode", value: "call" }),
      renderSubmitButton("Emit", { name: "mode", value: "emit", class: false }),
    ),
  );
  return h("div", { class: "split" }, renderCard("Message", message), renderCard("Outcome", outcome));
}

/** @param {string} name */
export const renderSendView = (name) => keepDraft(`send ${name}`, () => createSendView(name));
