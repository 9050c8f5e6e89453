// Draws stored usage as bar charts.

import { h, svg } from "../dom.js";
import { formatBytes, formatCount, formatDuration } from "../format.js";

/** @typedef {keyof Api.Usage} Figure */

/** @type {Record<Figure, {title: string, unit: string, style: string, format: (value: number) => string}>} */
export const figures = {
  runs: { title: "Runs", unit: "runs", style: "rate", format: formatCount },
  failures: { title: "Failures", unit: "errors", style: "errors", format: formatCount },
  cpuSeconds: { title: "Guest CPU", unit: "of CPU", style: "latency", format: (value) => (value ? formatDuration(value) : "0 s") },
  // The size is not measured in an idle period, so zero means that it is unknown.
  storedBytes: { title: "Stored", unit: "stored", style: "depth", format: (value) => (value ? formatBytes(value) : "–") },
};

export const figureNames = /** @type {Figure[]} */ (Object.keys(figures));

const periodFormat = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" });

/** @param {import("../usage.js").Period} period */
export const formatPeriodStart = ({ start }) => periodFormat.format(start);

/** @param {import("../usage.js").Period[]} periods @param {Figure} figure */
export function renderBars(periods, figure) {
  const { title, style, format } = figures[figure];
  const peak = Math.max(...periods.map((period) => period[figure]));
  const bars = periods.map((period, index) => {
    const height = period[figure] ? Math.max(4, (100 * period[figure]) / peak) : 2;
    return svg(
      "g",
      {},
      svg("title", {}, `${formatPeriodStart(period)}: ${format(period[figure])}`),
      svg("rect", { class: "column", x: index, width: 1, height: 100 }),
      svg("rect", { class: period[figure] ? "bar" : "zero", x: index + 0.1, width: 0.8, y: 100 - height, height }),
    );
  });
  const label = `${title}, with a peak of ${format(peak)}`;
  const viewBox = `0 0 ${periods.length} 100`;
  return svg("svg", { class: `chart bars ${style}`, viewBox, preserveAspectRatio: "none", role: "img", "aria-label": label }, bars);
}

/** Renders the footer of a metric's tile. @param {import("../usage.js").Report | undefined} report Of 24 hours. @param {Figure} figure */
export function renderRecentUsage(report, figure) {
  if (!report) return h("footer", {}, h("small", {}, "24 h: unavailable"));
  const { format, unit } = figures[figure];
  const total = report.total[figure];
  const summary = figure === "storedBytes" && !total ? "size not measured" : `${format(total)} ${unit}`;
  return h("footer", {}, h("small", {}, `24 h: ${summary}`), renderBars(report.hours, figure));
}
