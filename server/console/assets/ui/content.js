// Renders the document, registers and logs of a message or an outcome, always as text.

import { fetchPayload } from "../api.js";
import { h } from "../dom.js";
import { decodeBase64, decodeUTF8, formatBytes, formatCount, indentJSON } from "../format.js";
import { createActionButton } from "./actions.js";
import { renderBadge, renderCode, renderMuted, renderRow, renderTable } from "./widgets.js";

const maxDisplayedCharacters = 100_000;

/** File name extensions, by the end of a media type. */
const extensionsBySubtype = { ndjson: "jsonl", jsonl: "jsonl", json: "json", xml: "xml", csv: "csv", plain: "txt", pdf: "pdf", png: "png" };

/**
 * @typedef {object} DocumentOptions
 * @property {string} baseName The name of a download, without its extension.
 * @property {string} [fileName] Replaces `baseName` and the extension.
 * @property {string} [ref] Names a document that is too large to show.
 * @property {number | false} [fullSize] The size of a document of which only the start is kept.
 * @property {string} [title]
 */

/** Returns the name of the file that a message was sent as, if any. @param {Api.Item} item */
export const getFileName = (item) => item.input?.registers?.["file.name"];

/** @param {DocumentOptions} options @param {string} contentType @param {boolean} isText */
function getDownloadName({ baseName, fileName, fullSize }, contentType, isText) {
  const mediaType = contentType.split(";")[0].trim().toLowerCase();
  const extension = Object.entries(extensionsBySubtype).find(([subtype]) => mediaType.endsWith(subtype))?.[1];
  return (fullSize ? "truncated-" : "") + (fileName ?? `${baseName}.${extension ?? (isText ? "txt" : "bin")}`);
}

/** @param {string} title @param {import("../dom.js").Content[]} content */
export const renderSection = (title, ...content) => h("section", { class: "part", key: title }, h("h3", {}, title), ...content);

/** @param {string} label @param {string} name @param {() => Promise<BlobPart>} load */
export const createDownloadButton = (label, name, load) =>
  createActionButton(label, async () => {
    // With its real media type, an opened file could run as a page of this origin.
    const href = URL.createObjectURL(new Blob([await load()], { type: "application/octet-stream" }));
    h("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });

/** @param {Api.Item} item */
export const getResultsFileName = (item) => `${getFileName(item)?.replace(/\.[^.]*$/, "") ?? item.id}-results.csv`;

/** @param {Api.Item} item */
export function createResultsButton(item) {
  const { payloadRef } = item;
  return payloadRef && createDownloadButton("Download results", getResultsFileName(item), () => fetchPayload(payloadRef));
}

/** @param {Api.Message} message @param {DocumentOptions} options */
function renderDocument({ document, documentBase64, contentType = "" }, options) {
  const { ref, fullSize, title = "Document" } = options;
  if (ref) {
    const button = createDownloadButton("Download", getDownloadName(options, contentType, false), () => fetchPayload(ref));
    return renderSection(title, renderRow(renderMuted("Too large to show."), button));
  }
  if (document === undefined && documentBase64 === undefined) return undefined;
  const data =
    documentBase64 === undefined
      ? new TextEncoder().encode(typeof document === "string" ? document : JSON.stringify(document))
      : decodeBase64(documentBase64);
  const text = decodeUTF8(data);
  const remark =
    text === undefined ? "not text" : text.length > maxDisplayedCharacters && `the first ${formatCount(maxDisplayedCharacters)} characters`;
  return renderSection(
    title,
    Boolean(fullSize) &&
      h("p", { class: "notice warn" }, `Truncated: only the first ${formatBytes(data.length)} of ${formatBytes(fullSize || 0)} is kept.`),
    text && h("pre", { tabindex: 0 }, text.length > maxDisplayedCharacters ? text.slice(0, maxDisplayedCharacters) : indentJSON(text)),
    renderRow(
      renderMuted([contentType, formatBytes(data.length), remark].filter(Boolean).join(" · ")),
      createDownloadButton("Download", getDownloadName(options, contentType, text !== undefined), async () => data),
    ),
  );
}

/** @param {Api.Message} message @param {DocumentOptions} options */
export function renderMessageSections(message, options) {
  const registers = Object.entries(message.registers ?? {});
  return [
    renderDocument(message, options),
    registers.length > 0 &&
      renderSection(
        "Registers",
        renderTable(registers, ([name]) => name, [
          ["Name", ([name]) => renderCode(name)],
          ["Value", ([, value]) => renderCode(value), "wide"],
        ]),
      ),
  ];
}

/** @param {Api.LogLine} line */
const renderLogLine = ({ time, level, channel, text }) =>
  h("li", {}, renderMuted(new Date(time).toLocaleTimeString("en-GB")), renderBadge(level), renderMuted(channel), h("span", {}, text));

/** @param {Api.Result & {documentRef?: string}} result @param {string} name Starts the name of a download. */
export const renderResultSections = (result, name = "call") => [
  result.edges && renderSection("Edges", renderRow(result.edges.map(renderBadge))),
  result.errorDetail && renderSection("Error", h("pre", { class: "bad", tabindex: 0 }, result.errorDetail)),
  ...renderMessageSections(result, { baseName: `${name}-result`, ref: result.documentRef }),
  result.logs?.length ? renderSection("Logs", h("ol", { class: "logs", tabindex: 0 }, result.logs.map(renderLogLine))) : undefined,
];
