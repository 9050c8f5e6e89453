// Edits the input of a failed message, and describes such an edit.

import { path, requestJSON } from "../api.js";
import { h } from "../dom.js";
import { decodeBase64, decodeUTF8, restoreLineEndings } from "../format.js";
import { showToast } from "../ui/actions.js";
import { createDialogButton, renderFieldGrid, renderFileField, renderInput, renderTextarea } from "../ui/forms.js";
import { readRegistersField, renderRegistersField } from "../ui/registers.js";
import { renderBadge, renderCode, renderTime } from "../ui/widgets.js";

/** Returns the input as text, or undefined if it is binary or was not sent with the status. @param {Api.Item} item */
function readEditableText({ input, inputRef, inputTruncated }) {
  if (inputRef || inputTruncated) return undefined;
  const data = decodeBase64(input?.documentBase64 ?? "");
  if (data.includes(0) || decodeUTF8(data) === undefined) return undefined;
  // Unlike decodeUTF8, this keeps a byte-order mark.
  return new TextDecoder("utf-8", { ignoreBOM: true }).decode(data);
}

/** @param {import("../ui/forms.js").Values} values @param {string | undefined} original @returns {Promise<Uint8Array | undefined>} */
async function readEditedDocument({ getFile, getRaw }, original) {
  const file = getFile("file");
  if (file) return new Uint8Array(await file.arrayBuffer());
  if (original === undefined) return undefined;
  const edited = restoreLineEndings(getRaw("document"), original);
  return edited === original ? undefined : new TextEncoder().encode(edited);
}

/** @param {Api.Item} item A message in a failure queue, with its input in base64. */
export function createEditButton(item) {
  const { contentType, registers = {} } = item.input ?? {};

  function renderFields() {
    const text = readEditableText(item);
    const editableRegisters = Object.fromEntries(Object.entries(registers).filter(([name]) => !name.startsWith("sys.")));
    return [
      h(
        "p",
        { class: "muted" },
        `${item.payloadRef ? "These rejected records will run again" : "The message will run from its start"} under the same id. The present input is not kept.`,
      ),
      text === undefined
        ? h("p", { class: "notice warn" }, "This document is binary or too large to edit here. Choose a file to replace it.")
        : renderTextarea("Document", { name: "document", rows: 10 }, text),
      renderFieldGrid(renderInput("Content type", { name: "contentType", value: contentType }), renderFileField("Replace with a file")),
      renderRegistersField(editableRegisters),
    ];
  }

  /** @param {import("../ui/forms.js").Values} values */
  async function submitEdit(values) {
    const document = await readEditedDocument(values, readEditableText(item));
    const edit = {
      documentBase64: document?.toBase64(),
      contentType: values.getText("contentType"),
      registers: readRegistersField(values),
    };
    await requestJSON("POST", path`messages/${item.id}/edit`, { body: JSON.stringify(edit) });
    showToast("Edited and queued again.");
  }

  return createDialogButton("Edit and redrive", "Redrive", renderFields, submitEdit, { isPrimary: false });
}

/** @param {Api.EditRecord} edit */
export const renderEditRecord = ({ time, principal, replaced }) =>
  h(
    "p",
    {},
    renderBadge("edited"),
    ` ${replaced.join(", ") || "nothing"} replaced `,
    renderTime(time),
    principal && [" by ", renderCode(principal)],
  );
