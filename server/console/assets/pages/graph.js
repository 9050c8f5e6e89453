// The graph page, which shows the routes between channels.

import { isChannelAllowed } from "../access.js";
import { h } from "../dom.js";
import { formatCount, formatRate } from "../format.js";
import { drawGraph } from "../graph/draw.js";
import { findConnectedComponents, loadGraph } from "../graph/model.js";
import { createLiveRegion, refreshLiveRegions } from "../live.js";
import { fetchStats, getDepth } from "../rates.js";
import { getLatestMetric } from "../ui/charts.js";
import { createFilterInput } from "../ui/filters.js";
import { renderCard, renderCode, renderEmptyState, renderHeading, renderLink } from "../ui/widgets.js";

const maxLinks = 1000;

/** @param {Api.Channel[]} channels @param {Api.ChannelStats[]} stats @returns {import("../graph/draw.js").Describe} */
function createVertexDescriber(channels, stats) {
  const paused = new Set(channels.filter((channel) => channel.paused).map(({ name }) => name));
  const byName = new Map(stats.map((channel) => [channel.name, channel]));
  return ({ kind, name }) => {
    if (kind === "missing")
      return isChannelAllowed(name) ? { caption: "no such channel", tone: "bad" } : { caption: "not visible", tone: "" };
    if (kind !== "channel") return { caption: kind, tone: "" };
    const [failed, depth] = [byName.get(name)?.queues?.failure, getDepth(byName.get(name))];
    const activity = paused.has(name) ? "paused" : formatRate(getLatestMetric(name, "rate") ?? 0);
    const backlog = failed ? ` · ${formatCount(failed)} failed` : depth ? ` · depth ${formatCount(depth)}` : "";
    return { caption: activity + backlog, tone: failed ? "bad" : paused.has(name) ? "warn" : "" };
  };
}

/** @param {string} name */
export function renderGraphPage(name) {
  const filter = createFilterInput("filter", "Filter by name", refreshLiveRegions);
  filter.value ||= name;

  async function render() {
    const [stats, graph] = await Promise.all([fetchStats(), loadGraph()]);
    if (!graph.vertices.length)
      return renderEmptyState(
        "Nothing to draw yet",
        "Deploy some ",
        renderLink("/", "channels"),
        ", and join them with the setting ",
        renderCode("routes"),
        ".",
      );
    const matching = new Set(graph.vertices.filter((vertex) => vertex.name.toLowerCase().includes(filter.value.trim().toLowerCase())));
    if (!matching.size) return renderEmptyState("No name matches", "Shorten the filter, or clear it.");
    const links = graph.links.filter(({ from, to }) => matching.has(from) || matching.has(to));
    if (links.length > maxLinks)
      return renderEmptyState(`${formatCount(links.length)} links are too many to read`, "Type a name to see what surrounds it.");

    const describe = createVertexDescriber(graph.channels, stats.channels);
    const linked = new Set(links.flatMap(({ from, to }) => [from, to]));
    const unlinkedChips = [...matching]
      .filter((vertex) => !linked.has(vertex))
      .map((vertex) => {
        const { caption, tone } = describe(vertex);
        return h(
          "a",
          { key: vertex.id, class: `chip ${tone}`, href: vertex.route && `#${vertex.route}` },
          vertex.name,
          h("small", {}, caption),
        );
      });
    return [
      links.length > 0 &&
        h(
          "div",
          { class: "card graph", tabindex: 0, role: "group", "aria-label": "Routes" },
          findConnectedComponents(links).map((component) => drawGraph(component, describe)),
        ),
      unlinkedChips.length > 0 && renderCard("Without routes", h("div", { class: "chips" }, unlinkedChips)),
    ];
  }
  return [
    renderHeading("Graph", "What settings and schedules declare. A guest's own calls and emits are not drawn.", filter),
    createLiveRegion(render),
  ];
}
