// Lists one of a channel's queues, or the fallout of unknown channels.

import { isAllowed } from "../access.js";
import { getJSON, path, requestJSON } from "../api.js";
import { h } from "../dom.js";
import { formatCount, formatCountWithNoun } from "../format.js";
import { createLiveRegion } from "../live.js";
import { createActionButton } from "../ui/actions.js";
import { createResultsButton } from "../ui/content.js";
import { Pager } from "../ui/pager.js";
import {
  renderBadge,
  renderEmptyState,
  renderHeading,
  renderMessageLink,
  renderMuted,
  renderRow,
  renderTable,
  renderTime,
} from "../ui/widgets.js";
import { createRedriveButton } from "./message-actions.js";
import { renderInputPreview, renderStateBadge, renderStateDetail } from "./message-summary.js";
import { createWaitButton } from "./notify-dialog.js";

/** @typedef {{id: Api.Queue | "waiting", label: string, description: string, emptyHint: string}} QueueInfo */

/** "waiting" is not a queue, but the messages of work and deferred that are in that state. @type {QueueInfo[]} */
export const queues = [
  {
    id: "work",
    label: "Work",
    description: "Messages that are queued, running or waiting.",
    emptyHint: "Emit one from the Send tab, or with sluice emit.",
  },
  {
    id: "waiting",
    label: "Waiting",
    description: "Messages that wait for a notification, a request, a reply or a time.",
    emptyHint: "A guest parks one with wait, request, sleep or defer.",
  },
  {
    id: "deferred",
    label: "Deferred",
    description: "Messages that a guest left open for a reply, with defer.",
    emptyHint: "Those that wait for anything else are under Waiting.",
  },
  {
    id: "failure",
    label: "Failure",
    description: "Failures stay until they are redriven, cancelled or purged.",
    emptyHint: "There is nothing to fix.",
  },
  {
    id: "success",
    label: "Success",
    description: "Recent outcomes of queued messages.",
    emptyHint: "Calls are not stored: emit a message to see one here.",
  },
  {
    id: "fallout",
    label: "Fallout",
    description: "Messages that were rejected before they were queued.",
    emptyHint: "Give the channel a schema to reject bad documents early.",
  },
  {
    id: "cancelled",
    label: "Cancelled",
    description: "Messages that were cancelled recently.",
    emptyHint: "Cancel a message from its own page.",
  },
];

/** @param {Api.Item} item */
function renderStateCell(item) {
  const edges = item.queue === "fallout" || item.payloadRef ? undefined : item.edges;
  return renderRow(edges?.map(renderBadge) ?? renderStateBadge(item));
}

/** @param {boolean} isOutcome @param {string} [channel] @returns {import("../ui/widgets.js").Column<Api.Item>[]} */
const getColumns = (isOutcome, channel) => [
  ["Message", (item) => renderMessageLink(item.id), "id"],
  channel ? [isOutcome ? "Outcome" : "State", renderStateCell] : ["Sent to", (item) => item.sentTo ?? renderMuted(), "name"],
  ["Input and detail", (item) => [renderInputPreview(item), h("div", { class: "muted" }, renderStateDetail(item))], "wide"],
  ["Attempts", (item) => formatCount(item.attempts), "number secondary"],
  [isOutcome ? "Finished" : "Created", (item) => renderTime(item.finished ?? item.created), "optional"],
  ["", (item) => renderRow(createResultsButton(item), createRedriveButton(item), createWaitButton(item.waitingFor)), "actions"],
];

/** Returns the number of entries in a queue, as a phrase. @param {Api.Queue} queue @param {string} [channel] */
async function loadEntryCount(queue, channel) {
  /** @type {Record<Api.Queue, number>} */
  const counts = await getJSON(channel ? path`channels/${channel}/queues` : "queues");
  return formatCountWithNoun(counts[queue] ?? 0, "message");
}

/** @param {string} route @param {Api.Queue} queue @param {string} [channel] */
function renderBulkActions(route, queue, channel) {
  /** @param {string} verb @returns {(result: {count: number}) => string} */
  const describeResult = (verb) => (result) => `${verb} ${formatCountWithNoun(result.count, "message")}.`;
  const subject = `the ${queue} queue of ${channel ?? "unknown channels"}`;
  return renderRow(
    queue === "failure" &&
      createActionButton("Redrive all", () => requestJSON("POST", `${route}/redrive`), {
        confirm: async () => `This runs ${await loadEntryCount(queue, channel)} again: everything in ${subject}.`,
        done: describeResult("Redrove"),
      }),
    createActionButton("Purge", () => requestJSON("DELETE", route), {
      confirm: async () => `This deletes ${await loadEntryCount(queue, channel)}: everything in ${subject}. It cannot be undone.`,
      done: describeResult("Purged"),
    }),
  );
}

/** @param {string} route @param {QueueInfo} queue @param {string} [channel] */
function renderQueueListing(route, { id, description, emptyHint }, channel) {
  /** @type {Pager<Api.Item>} */
  const pager = new Pager();
  const isOutcome = id !== "work" && id !== "waiting" && id !== "deferred";
  const emptyTitle = id === "waiting" ? "No message is waiting" : `The ${id} queue is empty`;
  return createLiveRegion(async () => {
    const { items, controls } = await (id === "waiting"
      ? pager.fetch("messages", { channel: channel ?? "", state: id })
      : pager.fetch(route));
    if (!items.length && !controls) return renderEmptyState(emptyTitle, `${description} ${emptyHint}`);
    return [
      h(
        "div",
        { class: "heading" },
        renderMuted(description),
        isOutcome && isAllowed("administer") && renderBulkActions(route, id, channel),
      ),
      renderTable(items, (item) => item.id, getColumns(isOutcome, channel)),
      controls,
    ];
  });
}

/** @param {string} channel @param {QueueInfo} queue */
export const renderQueueView = (channel, queue) => renderQueueListing(path`channels/${channel}/queues/${queue.id}`, queue, channel);

export const renderFalloutPage = () => [
  renderHeading("Fallout"),
  renderQueueListing("queues/fallout", {
    id: "fallout",
    label: "Fallout",
    description: "Messages that were sent to a channel that does not exist.",
    emptyHint: "What a channel itself rejects is on its own Fallout tab.",
  }),
];
