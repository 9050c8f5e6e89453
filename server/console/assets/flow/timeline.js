// Draws the rows of a flow as bars on a shared time axis.

import { path } from "../api.js";
import { h, svg } from "../dom.js";
import { formatCount, formatDuration } from "../format.js";
import { renderBadge, renderLink, renderMuted, renderRow } from "../ui/widgets.js";

/** @typedef {{start: number, end: number}} Interval In milliseconds since the epoch. */

const maxIndentLevel = 10;

/** @param {number} milliseconds */
const formatElapsed = (milliseconds) => (milliseconds < 1 ? "< 1 ms" : formatDuration(milliseconds / 1000));

/** Returns the interval that covers `nodes`. An unfinished one lasts until `now`. @param {Api.FlowNode[]} nodes @param {number} now */
export function measureInterval(nodes, now) {
  let [start, end] = [Infinity, -Infinity];
  for (const { created, finished } of nodes) {
    if (!created) continue;
    start = Math.min(start, Date.parse(created));
    end = Math.max(end, start, finished ? Date.parse(finished) : now);
  }
  return Number.isFinite(start) ? { start, end } : undefined;
}

/** @param {Api.FlowNode} node */
const getStateLabel = ({ state, missing }) => state ?? (missing ? "not stored" : "pending");

/** @param {Api.FlowNode[]} nodes */
export const renderStateCounts = (nodes) =>
  [...Map.groupBy(nodes, getStateLabel)].map(([state, { length }]) =>
    h("span", { class: "tally" }, formatCount(length), renderBadge(state)),
  );

/** @param {Api.FlowNode[]} nodes @param {Interval} axis */
function renderTimeCells(nodes, axis) {
  const interval = measureInterval(nodes, axis.end);
  if (!interval) return [h("td", { class: "track" }), h("td", { class: "number" }, renderMuted())];
  const scale = 99 / Math.max(axis.end - axis.start, 1);
  const { state = "" } = nodes.find((node) => node.state === "failed") ?? nodes.find((node) => !node.finished) ?? nodes[0];
  const bar = svg(
    "rect",
    {
      class: state,
      x: `${(interval.start - axis.start) * scale}%`,
      width: `${(interval.end - interval.start) * scale + 1}%`,
      height: 12,
      rx: 2,
    },
    svg("title", {}, `Accepted ${formatElapsed(interval.start - axis.start)} after the start`),
  );
  return [
    h("td", { class: "track" }, svg("svg", { height: 12, width: "100%" }, bar)),
    h("td", { class: "number" }, formatElapsed(interval.end - interval.start)),
  ];
}

/** @param {number} depth @param {import("../dom.js").Content[]} content */
function renderNameCell(depth, ...content) {
  const guides = Array.from({ length: Math.min(depth, maxIndentLevel) }, () => h("span", { class: "guide" }));
  return h("td", { class: "member" }, h("div", {}, guides, h("div", {}, ...content)));
}

/** @param {import("./rows.js").Member} member */
function renderMemberLabel({ id, channel, missing, notifyConfig, notifyKey, via, attempts = 0, depth, error }) {
  const details = [
    notifyConfig ? `notification ${notifyConfig} ${notifyKey ?? ""}` : via,
    attempts > 1 && `${attempts} attempts`,
    depth > maxIndentLevel && `depth ${depth}`,
    missing && "A call, a consumed notification, or a message that expired or was purged",
  ];
  return [
    renderRow(
      channel && renderLink(path`/messages/${id}`, [channel, " ", h("code", { title: id }, `…${id.slice(-6)}`)]),
      h("small", {}, details.filter(Boolean).join(" · ")),
    ),
    error && h("code", { class: "excerpt" }, error.split("\n", 1)[0]),
  ];
}

/**
 * @param {import("./rows.js").Row[]} rows @param {Interval} axis @param {string} currentId
 * @param {(group: import("./rows.js").Group) => import("../dom.js").Content} renderGroupControls
 */
export function renderTimeline(rows, axis, currentId, renderGroupControls) {
  const body = rows.map((row) => {
    if ("member" in row)
      return h(
        "tr",
        { key: row.member.id, "aria-current": row.member.id === currentId && "true" },
        renderNameCell(row.depth, renderMemberLabel(row.member)),
        h("td", { class: "optional" }, renderBadge(getStateLabel(row.member))),
        renderTimeCells([row.member], axis),
      );
    const { key, depth, members } = row.group;
    const title = h("strong", {}, `${formatCount(members.length)} × ${members[0].channel ?? "notification or missing message"}`);
    return h(
      "tr",
      { key: `group ${key}` },
      renderNameCell(depth, renderRow(title, renderGroupControls(row.group))),
      h("td", { class: "optional" }, renderStateCounts(members)),
      renderTimeCells(members, axis),
    );
  });
  const ticks = [0, 0.5, 1].map((fraction) => h("span", {}, fraction ? formatElapsed(fraction * (axis.end - axis.start)) : "0"));
  const titles = [
    h("th", { scope: "col" }, "Message"),
    h("th", { scope: "col", class: "optional" }, "State"),
    h("th", { scope: "col", class: "track" }, h("div", {}, ticks)),
    h("th", { scope: "col", class: "number" }, "Duration"),
  ];
  return h("div", { class: "table timeline", key: "timeline" }, h("table", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, body)));
}
