// Shows a channel's recent history as metrics with sparklines.

import { h, svg } from "../dom.js";
import { formatCount, formatDuration, formatRate } from "../format.js";
import { estimateP95, getHistory, sumCounters } from "../rates.js";
import { renderRecentUsage } from "./usage-charts.js";

/** @typedef {import("../rates.js").Point} Point */

/** @type {Record<"rate" | "errors" | "latency" | "depth", {getValue: (point: Point) => number, format: (value: number) => string}>} */
const metrics = {
  rate: { getValue: (point) => point.runs, format: formatRate },
  errors: { getValue: (point) => point.errors, format: formatRate },
  latency: {
    getValue: (point) => (point.runs > 0 ? point.seconds / point.runs : 0),
    format: (value) => (value > 0 ? formatDuration(value) : "–"),
  },
  depth: { getValue: (point) => point.depth, format: formatCount },
};

/** @typedef {keyof typeof metrics} Metric */

/** The stored figure whose history each tile shows. @type {Record<Metric, keyof Api.Usage>} */
const figuresByMetric = { rate: "runs", errors: "failures", latency: "cpuSeconds", depth: "storedBytes" };

/** @param {string} name @param {Metric} metric */
export function getLatestMetric(name, metric) {
  const point = getHistory(name).at(-1);
  return point && metrics[metric].getValue(point);
}

/** @param {string} name @param {Metric} metric */
function renderChart(name, metric) {
  const points = getHistory(name);
  const { getValue, format } = metrics[metric];
  const peak = Math.max(0, ...points.map(getValue));
  const attributes = { class: `chart ${peak ? metric : "flat"}`, viewBox: "0 0 100 30", preserveAspectRatio: "none", role: "img" };
  if (!peak || points.length < 2)
    return svg("svg", { ...attributes, "aria-hidden": "true" }, svg("path", { class: "line", d: "M0 29H100" }));
  const [start, end] = [points[0].time, points[points.length - 1].time];
  const line = points.map(
    (point) => `${((100 * (point.time - start)) / (end - start)).toFixed(1)} ${(29 - (27 * getValue(point)) / peak).toFixed(1)}`,
  );
  return svg(
    "svg",
    attributes,
    svg("title", {}, `Peak of ${format(peak)} in the last ${formatDuration((end - start) / 1000)}`),
    svg("path", { class: "area", d: `M0 30L${line.join("L")}V30Z` }),
    svg("path", { class: "line", d: `M${line.join("L")}` }),
  );
}

/** @param {Metric} metric @param {number | undefined} value */
const renderMetricValue = (metric, value) =>
  h("span", { class: !value && "muted" }, value === undefined ? "…" : metrics[metric].format(value));

/** Renders a metric's value and sparkline for a table cell. @param {string} name @param {Metric} metric */
export const renderTrend = (name, metric, value = getLatestMetric(name, metric)) =>
  h("div", { class: "trend" }, renderMetricValue(metric, value), renderChart(name, metric));

/** @param {string} name @param {number} depth @param {number[]} bounds @param {import("../usage.js").Report} [usage] */
export function renderMetricTiles(name, depth, bounds, usage) {
  const recent = sumCounters(getHistory(name).slice(-1));
  const bound = estimateP95(recent, bounds);
  const p95Label = Number.isFinite(bound) ? `p95 ≤ ${formatDuration(bound)}` : `p95 > ${formatDuration(Math.max(...bounds))}`;
  /** @param {string} title @param {Metric} metric @param {string | false} caption */
  const renderTile = (title, metric, caption, value = getLatestMetric(name, metric)) =>
    h(
      "section",
      { class: "tile" },
      h("h2", {}, title),
      h("p", {}, renderMetricValue(metric, value), h("small", {}, caption)),
      renderChart(name, metric),
      renderRecentUsage(usage, figuresByMetric[metric]),
    );
  return h(
    "div",
    { class: "tiles", key: "tiles" },
    renderTile("Rate", "rate", "runs"),
    renderTile("Errors", "errors", recent.runs > 0 && `${((100 * recent.errors) / recent.runs).toFixed(1)}% of runs`),
    renderTile("Mean latency", "latency", recent.runs > 0 && p95Label),
    renderTile("Depth", "depth", "unfinished", depth),
  );
}
