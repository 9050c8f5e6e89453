// A channel's page: its heading, its metrics, and the selected tab.

import { isAllowed, isChannelAllowed } from "../access.js";
import { getJSON, path, requestJSON } from "../api.js";
import { h, patchContent } from "../dom.js";
import { formatCount, formatVersion } from "../format.js";
import { createLiveRegion } from "../live.js";
import { fetchStats, getDepth } from "../rates.js";
import { createActionButton } from "../ui/actions.js";
import { renderMetricTiles } from "../ui/charts.js";
import {
  renderBadge,
  renderCode,
  renderForbiddenPage,
  renderHeading,
  renderLink,
  renderTabs,
  renderTime,
  renderWarnings,
} from "../ui/widgets.js";
import { createOptionalUsageLoader } from "../usage.js";
import { renderModuleView } from "./module.js";
import { queues, renderQueueView } from "./queue.js";
import { isScript } from "./script.js";
import { renderSendView } from "./send.js";
import { renderSettingsView } from "./settings.js";

/** @param {Api.Channel} channel */
export const renderChannelBadges = ({ processor, paused, version, warnings }) => [
  processor === "wasm" ? !version && renderBadge("no module") : renderBadge(processor),
  paused && renderBadge("paused"),
  warnings && renderBadge("warning"),
];

/** @param {Api.Channel} channel */
function renderChannelHeading(channel) {
  const { name, paused } = channel;
  const subtitle = [
    channel.version && ["Version ", renderCode(formatVersion(channel.version)), " · "],
    channel.entry && ["entry ", renderCode(channel.entry), " · "],
    [channel.version ? "updated " : "Updated ", renderTime(channel.updated)],
    isAllowed("deploy") && isScript(channel) && [" · ", renderLink(path`/scripts/${name}`, "edit")],
    ...Object.entries({
      routes: "/graph/",
      search: "/search?channel=",
      errors: "/search/errors?channel=",
      logs: "/logs?channel=",
      usage: "/usage?channel=",
    }).map(([label, prefix]) => isAllowed("read") && [" · ", renderLink(prefix + path`${name}`, label)]),
  ];
  const toggle = createActionButton(
    paused ? "Resume" : "Pause",
    () => requestJSON("POST", path`channels/${name}/${paused ? "resume" : "pause"}`),
    {
      done: paused ? "Resumed." : "Paused. Queued messages will wait; calls still run.",
    },
  );
  toggle.setAttribute("key", "pause");
  return renderHeading([name, renderChannelBadges(channel)], subtitle, isAllowed("administer") && toggle);
}

/** Creates the live header above the tabs, and the tabs' message counters. @param {string} name */
function createSummary(name) {
  const counters = new Map(queues.map(({ id }) => [String(id), h("span", { class: `count ${id}` })]));
  const loadUsage = createOptionalUsageLoader(name);
  async function render() {
    const [channel, stats, usage] = await Promise.all([
      /** @type {Promise<Api.Channel>} */ (getJSON(path`channels/${name}`)),
      isAllowed("read") && fetchStats(),
      isAllowed("read") ? loadUsage() : undefined,
    ]);
    const warnings = renderWarnings(channel);
    if (!stats) return [renderChannelHeading(channel), warnings];
    const channelStats = stats.channels.find((entry) => entry.name === name);
    const counts = new Map(Object.entries(channelStats?.queues ?? {}));
    for (const [id, counter] of counters) patchContent(counter, counts.get(id) ? formatCount(counts.get(id) ?? 0) : "");
    return [renderChannelHeading(channel), warnings, renderMetricTiles(name, getDepth(channelStats), stats.latencyBounds, usage)];
  }
  return { name, counters, element: isAllowed("describe") ? createLiveRegion(render) : renderHeading(name) };
}

/** Reused across tab changes to avoid a layout shift. @type {ReturnType<typeof createSummary> | undefined} */
let summary;

/** @param {string} name @param {string} tab */
export function renderChannelPage(name, tab) {
  if (!isChannelAllowed(name) || !(isAllowed("send") || isAllowed("describe"))) return renderForbiddenPage();
  /** @type {{id: string, label: string, view: () => import("../dom.js").Content}[]} */
  const views = [];
  if (isAllowed("send")) views.push({ id: "send", label: "Send", view: () => renderSendView(name) });
  if (isAllowed("read")) views.push(...queues.map((queue) => ({ ...queue, view: () => renderQueueView(name, queue) })));
  if (isAllowed("describe")) {
    views.push({ id: "module", label: "Module", view: () => renderModuleView(name) });
    views.push({ id: "settings", label: "Settings", view: () => renderSettingsView(name) });
  }
  const current = views.find(({ id }) => id === tab) ?? views.at(0);
  if (summary?.name !== name || !summary.element.isConnected) summary = createSummary(name);
  const { element, counters } = summary;
  return [
    element,
    renderTabs(
      path`/channels/${name}`,
      current?.id ?? "",
      views.map(({ id, label }) => [id, [label, counters.get(id)]]),
    ),
    h("div", { class: "stack" }, current?.view()),
  ];
}
