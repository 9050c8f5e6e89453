// The page of a stored message: its status, input and outcome.

import { isAllowed } from "../access.js";
import { getJSON, path } from "../api.js";
import { h } from "../dom.js";
import { formatBytes, formatCount, formatVersion } from "../format.js";
import { createLiveRegion } from "../live.js";
import { createResultsButton, getFileName, getResultsFileName, renderMessageSections, renderResultSections } from "../ui/content.js";
import { Pager } from "../ui/pager.js";
import {
  renderBadge,
  renderCard,
  renderChannelLink,
  renderCode,
  renderConfigLink,
  renderDefinitionList,
  renderHeading,
  renderLinkButton,
  renderMessageLink,
  renderMuted,
  renderRow,
  renderTable,
  renderTime,
  renderWarnings,
} from "../ui/widgets.js";
import { renderEditRecord } from "./edit-message.js";
import { hasRejectedRecords, isFinished, renderMessageActions } from "./message-actions.js";
import { describeRecordCounts, renderLimit, renderStateBadge, renderWait } from "./message-summary.js";
import { createWaitButton } from "./notify-dialog.js";

/** @param {Api.Item} item @param {string} [currentVersion] */
const renderStatus = (item, currentVersion) =>
  renderDefinitionList([
    ["Channel", item.channel && renderChannelLink(item.channel)],
    ["Sent to", item.sentTo],
    ["Queue", item.queue],
    ["File", getFileName(item)],
    ["Records", describeRecordCounts(item)],
    ["Read", item.progress && `${formatBytes(item.progress.read)} of ${formatBytes(item.progress.size)}`],
    [
      "Version",
      item.version && [renderCode(formatVersion(item.version)), currentVersion && currentVersion !== item.version && " (not current)"],
    ],
    ["Attempts", item.queue !== "fallout" && formatCount(item.attempts)],
    ["Created", item.created && renderTime(item.created)],
    ["Finished", item.finished && renderTime(item.finished)],
    ["Waits for", item.awaits?.map((wait) => renderRow(renderWait(wait), createWaitButton(wait)))],
    ["Limited", item.limited && renderLimit(item.limited)],
    ["Due", !item.waitingFor && !item.limited && item.notBefore && renderTime(item.notBefore)],
    ["Behind", item.blockedBy && renderMessageLink(item.blockedBy)],
    ["Parent", item.parent && renderMessageLink(item.parent)],
  ]);

/** @param {Api.Item} item */
function renderInputCard(item) {
  const options = { baseName: `${item.id}-input`, ref: item.inputRef, fullSize: item.inputTruncated && item.inputSize };
  if (!hasRejectedRecords(item)) {
    const sections = renderMessageSections(item.input ?? {}, { ...options, fileName: getFileName(item) });
    return renderCard("Input", withPlaceholder(sections, "The message is empty."));
  }
  return renderCard(
    "Rejected records",
    renderMuted("The results file has replaced the input. A redrive runs only these records."),
    renderMessageSections(item.input ?? {}, { ...options, fileName: getResultsFileName(item), title: "Results file" }),
  );
}

/** @param {Api.Child} child */
function renderChildState({ id, channel = "", state, queue, missing }) {
  if (state) return renderStateBadge({ id, channel, state, queue, attempts: 0 });
  return missing ? renderMuted("no longer stored") : renderBadge("pending");
}

/** @type {import("../ui/widgets.js").Column<Api.Child>[]} */
const childColumns = [
  ["Message", ({ id, state }) => (state ? renderMessageLink(id) : renderCode(id)), "id"],
  [
    "Channel",
    ({ channel, notifyConfig }) => (channel ? renderChannelLink(channel) : notifyConfig && renderConfigLink(notifyConfig)),
    "wide",
  ],
  ["Via", ({ via }) => renderMuted(via), "optional"],
  ["State", renderChildState],
];

/** @param {Api.Item} item @param {Pager<Api.Child>} pager */
async function loadChildrenCard(item, pager) {
  // A token that cannot read flows gets only the ids in the status.
  if (!isAllowed("read")) return item.children && renderCard("Children", item.children.map(renderMessageLink));
  const { items, controls } = await pager.fetch(path`messages/${item.id}/children`);
  return (
    (items.length > 0 || controls) &&
    renderCard(
      "Children",
      renderTable(items, ({ id }) => id, childColumns),
      controls,
    )
  );
}

/** Returns the version of the message's channel, if the message is pinned to a version. @param {Api.Item} item */
async function loadCurrentVersion({ version, channel }) {
  if (!version || !isAllowed("describe")) return undefined;
  return /** @type {Api.Channel} */ (await getJSON(path`channels/${channel}`)).version;
}

/** @param {NonNullable<Api.Item["history"]>} history */
const renderAttempts = (history) =>
  renderTable(history, ({ ended }) => ended, [
    ["Ended", ({ ended }) => renderTime(ended)],
    ["Error", ({ error, edit }) => [renderCode(error), edit && renderEditRecord(edit)], "wide"],
    ["Node", ({ node }) => renderMuted(node), "optional"],
  ]);

/** @param {import("../dom.js").Leaf[]} sections @param {string} placeholder */
const withPlaceholder = (sections, placeholder) => (sections.some(Boolean) ? sections : renderMuted(placeholder));

/** @param {string} id */
export function renderMessagePage(id) {
  /** @type {Pager<Api.Child>} */
  const pager = new Pager();
  return createLiveRegion(async () => {
    /** @type {Api.Item} */
    const item = await getJSON(path`messages/${id}?base64&input`);
    const [childrenCard, currentVersion] = await Promise.all([loadChildrenCard(item, pager), loadCurrentVersion(item)]);
    const flowLink = isAllowed("read") && renderLinkButton(path`/flow/${id}`, "Flow");
    const actions = [flowLink, createResultsButton(item), ...renderMessageActions(item, currentVersion)];
    return [
      renderHeading(["Message", renderCode(id), renderStateBadge(item)], undefined, actions),
      renderWarnings(item),
      h(
        "div",
        { class: "split", key: "body" },
        h("div", { class: "stack" }, renderCard("Status", renderStatus(item, currentVersion)), renderInputCard(item)),
        h(
          "div",
          { class: "stack" },
          renderCard("Outcome", withPlaceholder(renderResultSections(item, id), isFinished(item) ? "Empty." : "None yet.")),
          item.history && renderCard("Earlier attempts", renderAttempts(item.history)),
        ),
      ),
      childrenCard,
    ];
  });
}
