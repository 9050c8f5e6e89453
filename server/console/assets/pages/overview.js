// The overview page, with live metrics for every channel.

import { isAllowed } from "../access.js";
import { getItems, path } from "../api.js";
import { h } from "../dom.js";
import { formatBytes, formatCount, formatCountWithNoun, formatDuration } from "../format.js";
import { createLiveRegion } from "../live.js";
import { allChannelsKey, fetchStats, getDepth } from "../rates.js";
import { getLatestMetric, renderMetricTiles, renderTrend } from "../ui/charts.js";
import { bindToParameter, createFilterInput } from "../ui/filters.js";
import { createDialogButton, renderChannelField } from "../ui/forms.js";
import { Pager } from "../ui/pager.js";
import {
  navigateTo,
  renderChannelLink,
  renderCode,
  renderEmptyState,
  renderHeading,
  renderLink,
  renderMuted,
  renderRow,
  renderTable,
} from "../ui/widgets.js";
import { createOptionalUsageLoader } from "../usage.js";
import { renderChannelBadges } from "./channel.js";
import { renderModuleFields, uploadModule } from "./module.js";
import { renderNewScriptLink } from "./script.js";

/** @typedef {Api.ChannelStats & {info?: Api.Channel, age: number}} Row */

/** @type {Record<string, (row: Row) => number>} */
const sortKeys = {
  name: () => 0,
  rate: ({ name }) => getLatestMetric(name, "rate") ?? 0,
  errors: ({ name }) => getLatestMetric(name, "errors") ?? 0,
  latency: ({ name }) => getLatestMetric(name, "latency") ?? 0,
  depth: getDepth,
  oldest: ({ age }) => age,
  failed: ({ queues }) => queues?.failure ?? 0,
};

/** @type {import("../ui/widgets.js").Column<Row>[]} */
const columns = [
  ["Channel", ({ name, info }) => renderRow(renderChannelLink(name), info && renderChannelBadges(info)), "name"],
  ["Rate", ({ name }) => renderTrend(name, "rate"), "number"],
  ["Errors", ({ name }) => renderTrend(name, "errors"), "number"],
  ["Latency", ({ name }) => renderTrend(name, "latency"), "number optional"],
  ["Depth", (channel) => renderTrend(channel.name, "depth", getDepth(channel)), "number"],
  ["Oldest", ({ age }) => (age > 0 ? formatDuration(age) : renderMuted()), "number optional"],
  [
    "Failed",
    ({ name, queues }) => (queues?.failure ? renderLink(path`/channels/${name}/failure`, formatCount(queues.failure)) : renderMuted("0")),
    "number failures",
  ],
];

export const createDeployButton = () =>
  createDialogButton(
    "Deploy a module",
    "Deploy",
    () => [renderChannelField("name", undefined, "It is created if it does not exist."), ...renderModuleFields()],
    async (values, signal) => {
      await uploadModule(values.getText("name"), values, signal);
      navigateTo(path`/channels/${values.getText("name")}`);
    },
    { isPrimary: false },
  );

export function renderOverviewPage() {
  /** @type {Pager<Row>} */
  const pager = new Pager();
  const filter = createFilterInput("filter", "Filter channels", () => pager.reset());
  const sortOptions = Object.keys(sortKeys).map((value) => h("option", { value }, `By ${value}`));
  const sortSelect = bindToParameter("sort", h("select", { "aria-label": "Order" }, sortOptions), () => pager.reset());
  const loadUsage = createOptionalUsageLoader();

  async function render() {
    const [stats, infos, usage] = await Promise.all([
      fetchStats(),
      /** @type {Promise<Api.Channel[]>} */ (getItems("channels")),
      loadUsage(),
    ]);
    if (!infos.length)
      return renderEmptyState(
        "No channels yet",
        isAllowed("deploy") ? [renderLink("/scripts", "Write a script"), " here, and deploy it as your first channel. Or start"] : "Start",
        " a project with ",
        renderCode("sluice new"),
        ".",
      );
    const byName = new Map(stats.channels.map((channel) => [channel.name, channel]));
    const getSortKey = sortKeys[sortSelect.value] ?? sortKeys.name;
    const rows = infos
      .filter(({ name }) => name.toLowerCase().includes(filter.value.trim().toLowerCase()))
      .map((info) => {
        const channel = byName.get(info.name) ?? { name: info.name };
        return { ...channel, info, age: (Date.parse(stats.time) - Date.parse(channel.oldest ?? stats.time)) / 1000 };
      })
      .sort((a, b) => getSortKey(b) - getSortKey(a));
    const { items, controls } = await pager.slice(rows);
    const depth = stats.channels.reduce((total, channel) => total + getDepth(channel), 0);
    const nodes = stats.nodes.length > 1 ? `the ${stats.nodes.length} nodes that responded recently` : `the node ${stats.node}`;
    return [
      renderMetricTiles(allChannelsKey, depth, stats.latencyBounds, usage),
      items.length
        ? renderTable(items, ({ name }) => name, columns)
        : renderEmptyState("No channel matches", "Shorten the filter, or clear it."),
      controls,
      h(
        "small",
        {},
        `${formatCountWithNoun(infos.length, "channel")} · ${formatBytes(stats.storedBytes)} stored · Rates and latency are those of ${nodes}; queues are shared by all.`,
      ),
    ];
  }
  return [
    renderHeading("Channels", undefined, filter, sortSelect, isAllowed("deploy") && [createDeployButton(), renderNewScriptLink()]),
    createLiveRegion(render),
  ];
}
