// Finds messages by a filter, and groups failures by their errors.

import { encodeQuery, getItems, getJSON, path } from "../api.js";
import { h } from "../dom.js";
import { formatCount, formatCountWithNoun } from "../format.js";
import { createLiveRegion } from "../live.js";
import { createFilterForm, formatFilterRoute, readFilter } from "../search/filter.js";
import { createRepairButtons } from "../search/repair.js";
import { Pager } from "../ui/pager.js";
import {
  renderChannelLink,
  renderEmptyState,
  renderHeading,
  renderLink,
  renderMessageLink,
  renderMuted,
  renderRow,
  renderTable,
  renderTime,
} from "../ui/widgets.js";
import { renderInputPreview, renderStateBadge, renderStateDetail } from "./message-summary.js";

const maxRequestsPerPage = 10;
const maxChannelsPerGroup = 3;

/** Continues past the responses that scanned their limit without a match. @param {Api.Filter} filter @param {string} cursor @param {number} limit */
async function fetchMatches(filter, cursor, limit) {
  /** @type {Api.List<Api.Item>} */
  let page = { items: [], next: cursor };
  for (let requestCount = 0; requestCount < maxRequestsPerPage; requestCount++) {
    page = await getJSON(`messages${encodeQuery({ ...filter, cursor: page.next ?? "", limit: String(limit) })}`);
    if (page.items.length || !page.next) break;
  }
  return page;
}

/** @type {import("../ui/widgets.js").Column<Api.Item>[]} */
const messageColumns = [
  ["Message", ({ id }) => renderMessageLink(id), "id"],
  ["Channel", ({ channel, sentTo }) => (channel ? renderChannelLink(channel) : renderMuted(sentTo)), "name"],
  ["State", renderStateBadge],
  ["Input and detail", (item) => [renderInputPreview(item), h("div", { class: "muted" }, renderStateDetail(item))], "wide"],
  ["Time", ({ finished, created }) => renderTime(finished ?? created), "optional"],
  ["", ({ id }) => renderLink(path`/flow/${id}`, "Flow"), "actions"],
];

/** @param {Api.Filter} filter @param {Pager<Api.Item>} pager */
async function loadMessages(filter, pager) {
  const { items, controls } = await pager.loadPage((cursor, limit) => fetchMatches(filter, cursor, limit));
  if (!items.length && controls) return [renderEmptyState("No match so far", "The next page searches older messages."), controls];
  if (!items.length)
    return renderEmptyState(
      Object.keys(filter).length ? "No message matches" : "No messages yet",
      filter.key ? "A key must be the whole value of a field in the channel's index setting. " : filter.text && "Text is case-sensitive. ",
      "Calls are not stored, and an outcome is kept only until its retention ends.",
    );
  return [
    h("div", { class: "heading" }, renderMuted("Newest first."), renderRow(createRepairButtons(filter, "matches"))),
    renderTable(items, ({ id }) => id, messageColumns),
    controls,
  ];
}

/** @param {Api.ErrorGroup} group */
const renderGroupChannels = ({ channels }) => [
  channels.slice(0, maxChannelsPerGroup).map((name) => h("div", {}, renderChannelLink(name))),
  channels.length > maxChannelsPerGroup && renderMuted(`and ${formatCount(channels.length - maxChannelsPerGroup)} more`),
];

/** @param {Api.Filter} filter @param {Pager<Api.ErrorGroup>} pager */
async function loadErrorGroups(filter, pager) {
  /** @type {Api.ErrorGroup[]} */
  const groups = await getItems(`messages/errors${encodeQuery(filter)}`);
  if (!groups.length) return renderEmptyState("No failure matches", "Failed messages appear here, grouped by their errors.");
  const { items, controls } = await pager.slice(groups);
  const messageCount = groups.reduce((sum, { count }) => sum + count, 0);
  // Groups count the failure queues by default, whereas a search and each repair have other defaults.
  /** @param {Api.ErrorGroup} group */
  const getGroupFilter = ({ id }) => ({ ...filter, ...(!filter.state && !filter.queue && { queue: "failure" }), errorGroup: id });
  /** @param {Api.ErrorGroup} group */
  const renderCount = (group) =>
    group.id ? renderLink(formatFilterRoute("/search", getGroupFilter(group)), formatCount(group.count)) : formatCount(group.count);
  return [
    renderMuted(`${formatCountWithNoun(messageCount, "message")} in ${formatCountWithNoun(groups.length, "group")}.`),
    renderTable(items, ({ id }) => id, [
      ["Count", renderCount, "number failures"],
      ["Error", ({ id, pattern }) => (id ? h("code", { class: "excerpt" }, pattern) : renderMuted("All other errors")), "wide"],
      ["Channels", renderGroupChannels, "name"],
      ["First", ({ first }) => renderTime(first), "secondary"],
      ["Last", ({ last, exampleId }) => renderLink(path`/messages/${exampleId}`, renderTime(last)), "optional"],
      ["", (group) => group.id && renderRow(createRepairButtons(getGroupFilter(group), "", group.pattern)), "actions"],
    ]),
    controls,
  ];
}

/** @param {string} view Empty for the messages, or "errors". */
export function renderSearchPage(view) {
  const filter = readFilter();
  const route = view === "errors" ? "/search/errors" : "/search";
  /** @param {string} target @param {string} label */
  const renderTab = (target, label) =>
    h("a", { href: `#${formatFilterRoute(target, filter)}`, "aria-current": target === route && "page" }, label);
  const pager = new Pager();
  const load = view === "errors" ? loadErrorGroups : loadMessages;
  return [
    renderHeading("Search"),
    createFilterForm(route, filter),
    h("nav", { class: "tabs", "aria-label": "Views" }, renderTab("/search", "Messages"), renderTab("/search/errors", "Failures by error")),
    // A search can scan every message, so it is repeated only after an action.
    createLiveRegion(() => load(filter, pager), { isPolled: false }),
  ];
}
