// Short descriptions of a message, for its page and for the rows of a list.

import { isChannelAllowed } from "../access.js";
import { h } from "../dom.js";
import { formatCount, formatCountWithNoun } from "../format.js";
import { getFileName } from "../ui/content.js";
import { renderBadge, renderChannelLink, renderCode, renderConfigLink, renderMessageLink, renderMuted, renderTime } from "../ui/widgets.js";
import { hasRejectedRecords } from "./message-actions.js";

/** Returns the counts of a record file that has any, or else undefined. @param {Api.Item} item */
function getRecordCounts({ progress, registers = {} }) {
  if (progress) return progress;
  const [records, accepted, rejected] = ["records", "accepted", "rejected"].map((name) => Number(registers[`called.${name}`]));
  return records === accepted + rejected ? { records, rejected } : undefined;
}

/** @param {Api.Item} item */
export function describeRecordCounts(item) {
  const counts = getRecordCounts(item);
  if (!counts) return undefined;
  const { records, rejected } = counts;
  return `${formatCountWithNoun(records, "record")}: ${formatCount(records - rejected)} accepted, ${formatCount(rejected)} rejected`;
}

/** Renders the state, except where the queue tells more: in fallout, and for a file with rejected records. @param {Api.Item} item */
export function renderStateBadge(item) {
  if (item.queue === "fallout") return renderBadge("rejected");
  if (item.queue !== "failure" || item.state !== "succeeded") return renderBadge(item.state);
  const counts = getRecordCounts(item);
  return renderBadge(counts && counts.rejected === counts.records ? "rejected" : "partly rejected");
}

/** @param {Api.Wait} wait */
export function renderWait({ kind, config = "", key, channel = "", requestId = "", deadline }) {
  const request = isChannelAllowed(channel) ? renderMessageLink(requestId) : renderCode(requestId);
  const subject = {
    notification: ["A notification of ", renderConfigLink(config), key && " on the key ", key && renderCode(key)],
    request: ["The request ", request, " to ", renderChannelLink(channel)],
    sleep: ["The end of a sleep"],
    reply: ["A reply"],
  }[kind];
  return h("span", {}, subject, kind === "sleep" ? ", " : "; times out ", renderTime(deadline));
}

/** @param {NonNullable<Api.Item["limited"]>} limited */
export const renderLimit = ({ reason, until }) =>
  h("span", {}, reason === "throttle" ? "Throttled" : ["Held by ", renderCode(reason)], until && ["; resumes ", renderTime(until)]);

/** @param {string} text */
const renderExcerpt = (text) => h("code", { class: "excerpt" }, text.slice(0, 500));

/** Renders what tells a message apart from its neighbours in a list. @param {Api.Item} item */
export function renderInputPreview(item) {
  const indexed = Object.entries(item.indexed ?? {}).map(([field, value]) => `${field}=${value}`);
  const registers = Object.entries(item.input?.registers ?? {})
    .filter(([name]) => !name.startsWith("sys."))
    .map(([name, value]) => `${name}=${value}`);
  const text = [getFileName(item), ...indexed, item.preview || registers.join(" ")].filter(Boolean).join(" · ");
  return text ? renderExcerpt(text) : renderMuted("empty");
}

/** Renders why a message is in its state, or undefined if there is nothing to add. @param {Api.Item} item */
export const renderStateDetail = (item) =>
  (item.waitingFor && renderWait(item.waitingFor)) ||
  (item.limited && renderLimit(item.limited)) ||
  (hasRejectedRecords(item) && describeRecordCounts(item)) ||
  (item.errorDetail && renderExcerpt(item.errorDetail)) ||
  (item.notBefore && h("span", {}, "Due ", renderTime(item.notBefore))) ||
  (item.blockedBy && h("span", {}, "Behind ", renderMessageLink(item.blockedBy))) ||
  describeRecordCounts(item);
