// The tree to which a message belongs, as a timeline.

import { encodeQuery, getJSON, path } from "../api.js";
import { h, patchContent } from "../dom.js";
import { buildTree, findAncestry, listRows } from "../flow/rows.js";
import { measureInterval, renderStateCounts, renderTimeline } from "../flow/timeline.js";
import { formatCount, formatCountWithNoun } from "../format.js";
import { createLiveRegion } from "../live.js";
import { renderCode, renderHeading, renderMessageLink, renderMuted, renderRow } from "../ui/widgets.js";

const maxMembers = 20_000;
const rowsPerStep = 200;
const groupMembersPerStep = 50;

/** @param {string} id */
async function fetchFlow(id) {
  /** @type {Api.FlowNode[]} */
  const nodes = [];
  let cursor = "";
  do {
    /** @type {Api.List<Api.FlowNode>} */
    const page = await getJSON(path`messages/${id}/flow` + encodeQuery({ cursor, limit: "1000" }));
    nodes.push(...page.items);
    cursor = page.next ?? "";
  } while (cursor && nodes.length < maxMembers);
  return { nodes, isTruncated: Boolean(cursor) };
}

/** @param {string} id */
export function renderFlowPage(id) {
  const view = h("div", { class: "stack" });
  /** @type {Map<string, number>} */
  const expandedCounts = new Map();
  let flow = { nodes: /** @type {Api.FlowNode[]} */ ([]), isTruncated: false };
  let rowLimit = rowsPerStep;

  /** @param {string} label @param {() => void} update */
  function createViewButton(label, update) {
    const onclick = () => {
      update();
      redraw();
    };
    return h("button", { type: "button", onclick }, label);
  }

  /** @param {import("../flow/rows.js").Group} group */
  function renderGroupControls({ key, hiddenCount }) {
    const count = expandedCounts.get(key) ?? 0;
    return [
      hiddenCount > 0 && createViewButton(count ? "Show more" : "Expand", () => expandedCounts.set(key, count + groupMembersPerStep)),
      count > 0 && createViewButton("Collapse", () => expandedCounts.delete(key)),
    ];
  }

  function redraw() {
    const { nodes, isTruncated } = flow;
    const rows = listRows(buildTree(nodes), findAncestry(nodes, id), expandedCounts);
    const axis = measureInterval(nodes, Date.now());
    const summary = `${formatCountWithNoun(nodes.length, "member")}${axis ? `, from ${new Date(axis.start).toLocaleString()}` : ""}`;
    patchContent(view, [
      isTruncated &&
        h(
          "p",
          { class: "notice warn" },
          `These are the first ${formatCount(nodes.length)} members. To list all, run `,
          renderCode(`sluice message flow ${id}`),
        ),
      h("div", { class: "heading", key: "summary" }, renderMuted(summary), renderRow(renderStateCounts(nodes))),
      renderTimeline(rows.slice(0, rowLimit), axis ?? { start: 0, end: 0 }, id, renderGroupControls),
      rows.length > rowLimit &&
        renderRow(
          createViewButton("Show more rows", () => {
            rowLimit *= 2;
          }),
          renderMuted(`${formatCount(rowLimit)} of ${formatCount(rows.length)} rows`),
        ),
    ]);
  }

  // The view is outside the live region, so that expanding a group does not fetch the flow again.
  const loader = createLiveRegion(async () => {
    flow = await fetchFlow(id);
    redraw();
    return undefined;
  });
  const subtitle = ["Everything that led to ", renderMessageLink(id), " or followed from it. A bar runs from acceptance to outcome."];
  return [renderHeading("Flow", subtitle), loader, view];
}
