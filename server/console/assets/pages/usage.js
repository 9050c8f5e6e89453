// The stored usage of a tenant or of one channel.

import { isRoot } from "../access.js";
import { encodeQuery } from "../api.js";
import { h } from "../dom.js";
import { createLiveRegion } from "../live.js";
import { getParameter } from "../location.js";
import { Pager } from "../ui/pager.js";
import { figureNames, figures, formatPeriodStart, renderBars } from "../ui/usage-charts.js";
import { navigateTo, renderEmptyState, renderHeading, renderLink, renderTable } from "../ui/widgets.js";
import { createUsageLoader, mergeHours } from "../usage.js";

const ranges = [
  { id: "", label: "Last 24 hours", hourCount: 24, hoursPerBar: 1 },
  { id: "7d", label: "Last 7 days", hourCount: 7 * 24, hoursPerBar: 4 },
  { id: "30d", label: "Last 30 days", hourCount: 30 * 24, hoursPerBar: 24 },
  { id: "60d", label: "Last 60 days", hourCount: 60 * 24, hoursPerBar: 24 },
];

/** @template T @param {(item: T) => Api.Usage | undefined} getUsage @returns {import("../ui/widgets.js").Column<T>[]} */
export const createUsageColumns = (getUsage) =>
  figureNames.map((figure) => {
    const { title, format } = figures[figure];
    const style = figure === "runs" || figure === "failures" ? "number" : "number optional";
    return [title, (item) => h("span", { class: !getUsage(item)?.[figure] && "muted" }, format(getUsage(item)?.[figure] ?? 0)), style];
  });

/** @param {import("../usage.js").Period[]} periods @param {Api.Usage} total */
function renderCharts(periods, total) {
  const tiles = figureNames.map((figure) => {
    const { title, format } = figures[figure];
    const peak = Math.max(...periods.map((period) => period[figure]));
    return h(
      "section",
      { class: "tile" },
      h("h2", {}, title),
      h("p", {}, h("span", {}, format(total[figure])), h("small", {}, `highest bar ${format(peak)}`)),
      renderBars(periods, figure),
      h("footer", {}, h("small", {}, formatPeriodStart(periods[0])), h("small", {}, "now")),
    );
  });
  return h("div", { class: "tiles usage", key: "tiles" }, tiles);
}

export function renderUsagePage() {
  const channel = getParameter("channel");
  const tenant = isRoot() ? getParameter("tenant") : "";
  const range = ranges.find(({ id }) => id === getParameter("range")) ?? ranges[0];
  /** @param {Record<string, string>} changes */
  const formatRoute = (changes) => `/usage${encodeQuery({ tenant, channel, range: range.id, ...changes })}`;
  const loadReport = createUsageLoader({ hourCount: range.hourCount, channel, tenant });
  /** @type {Pager<[label: string, usage: Api.Usage]>} */
  const pager = new Pager();

  async function render() {
    const { hours, total, channels } = await loadReport();
    if (!channels.size) return renderEmptyState("No usage in this period", "A node records its runs about every 10 seconds.");
    const periods = mergeHours(hours, range.hoursPerBar);
    const { items, controls } = await pager.slice(
      channel
        ? periods
            .filter(({ runs }) => runs > 0)
            .reverse()
            .map((period) => [formatPeriodStart(period), period])
        : [...channels].sort(([, a], [, b]) => b.runs - a.runs),
    );
    return [
      renderCharts(periods, total),
      items.length > 0 &&
        renderTable(items, ([label]) => label, [
          channel ? ["From", ([label]) => label] : ["Channel", ([name]) => renderLink(formatRoute({ channel: name }), name), "name"],
          ...createUsageColumns((/** @type {[string, Api.Usage]} */ [, usage]) => usage),
        ]),
      controls,
      h("small", {}, `Each bar is ${range.hoursPerBar} h, summed over all nodes. Stored is the period's last measurement.`),
    ];
  }

  const rangeSelect = h(
    "select",
    { "aria-label": "Period" },
    ranges.map(({ id, label }) => h("option", { value: id, selected: id === range.id }, label)),
  );
  rangeSelect.onchange = () => navigateTo(formatRoute({ range: rangeSelect.value }));
  const subtitle = [tenant && `Of the tenant ${tenant}. `, channel && renderLink(formatRoute({ channel: "" }), "All channels")];
  return [renderHeading(channel ? `Usage of ${channel}` : "Usage", (tenant || channel) && subtitle, rangeSelect), createLiveRegion(render)];
}
