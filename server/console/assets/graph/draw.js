// Draws a laid-out graph as SVG.

import { svg } from "../dom.js";
import { computeLayout, getLabelLines, labelLineHeight } from "./layout.js";

/** @typedef {import("./model.js").Vertex} Vertex */
/** @typedef {import("./layout.js").Slot} Slot */
/** @typedef {(vertex: Vertex) => {caption: string, tone: string}} Describe */

const boxSize = { width: 144, height: 44 };
const labelWidth = 104;
const gap = 28;
const margin = 4;
/** A wider graph scrolls instead of scaling down, which would make its text unreadable. */
const maxScaledWidth = 1600;

/** @param {number} column */
const getColumnCenter = (column) => margin + boxSize.width / 2 + column * ((boxSize.width + labelWidth) / 2 + gap);

/** @param {number} column */
const getHalfWidth = (column) => (column % 2 ? labelWidth : boxSize.width) / 2;

/** @param {string} text @param {number} maxLength */
const truncateMiddle = (text, maxLength) =>
  text.length > maxLength ? `${text.slice(0, maxLength / 2)}…${text.slice(1 - maxLength / 2)}` : text;

/** @param {Vertex} vertex @param {Slot} slot @param {Describe} describe */
function drawVertex(vertex, { column, y }, describe) {
  const { caption, tone } = describe(vertex);
  const [left, top] = [getColumnCenter(column) - boxSize.width / 2, y - boxSize.height / 2];
  return svg(
    "a",
    { key: vertex.id, href: vertex.route && `#${vertex.route}`, class: `vertex ${vertex.kind} ${tone}` },
    svg("title", {}, `${vertex.name}: ${caption}`),
    svg("rect", { x: left, y: top, ...boxSize, rx: vertex.kind === "channel" || vertex.kind === "missing" ? 6 : 16 }),
    svg("text", { x: left + 12, y: top + 19 }, truncateMiddle(vertex.name, 16)),
    svg("text", { x: left + 12, y: top + 35, class: "note" }, truncateMiddle(caption, 22)),
  );
}

/** @param {ReturnType<typeof computeLayout>["routes"][number]} route */
function drawLink({ link, waypoints, direction }) {
  const [start, label] = waypoints;
  const isLoop = link.from === link.to;
  // A backward link attaches off centre, so that it does not overlap forward links.
  const offset = direction < 0 || isLoop ? 12 : 0;
  /** @param {Slot} end @param {Slot} neighbour */
  const getAnchorY = (end, neighbour) => end.y + (neighbour.y < end.y && !isLoop ? -offset : offset);
  let [x, y] = [getColumnCenter(start.column) + direction * getHalfWidth(start.column), getAnchorY(start, label)];
  let d = `M${x} ${y}`;
  /** @param {number} toX @param {number} toY */
  function appendCurve(toX, toY) {
    d += `C${(x + toX) / 2} ${y} ${(x + toX) / 2} ${toY} ${toX} ${toY}`;
    [x, y] = [toX, toY];
  }
  for (const [index, waypoint] of waypoints.slice(1).entries()) {
    const isEnd = !isLoop && index === waypoints.length - 2;
    appendCurve(
      getColumnCenter(waypoint.column) - direction * getHalfWidth(waypoint.column),
      isEnd ? getAnchorY(waypoint, waypoints[index]) : waypoint.y,
    );
    if (!isEnd && !isLoop) appendCurve(getColumnCenter(waypoint.column) + direction * getHalfWidth(waypoint.column), waypoint.y);
  }
  if (isLoop) appendCurve(getColumnCenter(start.column) + boxSize.width / 2, start.y - offset);
  const arrowLength = (isLoop ? 7 : -7) * direction;
  const lines = getLabelLines(link);
  const [labelX, labelHeight] = [getColumnCenter(label.column), lines.length * labelLineHeight + 4];
  const labelTop = label.y - labelHeight / 2;
  const isFailure = link.labels.every((edge) => ["fail_operation", "timeout", "notfound", "cancelled", "expired"].includes(edge));
  return svg(
    "g",
    { class: isFailure ? "link bad" : "link" },
    svg("title", {}, `${link.from.name} to ${link.to.name}: ${link.labels.join(", ")}`),
    svg("path", { d, class: (direction < 0 || isLoop) && "back" }),
    svg("path", { class: "arrow", d: `M${x} ${y}l${arrowLength} -4v8z` }),
    svg("rect", { x: labelX - labelWidth / 2, y: labelTop, width: labelWidth, height: labelHeight, rx: 9 }),
    lines.map((line, index) => svg("text", { x: labelX, y: labelTop + (index + 1) * labelLineHeight - 1 }, truncateMiddle(line, 16))),
  );
}

/** @param {import("./model.js").Link[]} links They form one connected graph. @param {Describe} describe */
export function drawGraph(links, describe) {
  const { boxes, routes, columns, height } = computeLayout(links);
  const width = getColumnCenter(columns - 1) + getHalfWidth(columns - 1) + margin;
  return svg(
    "svg",
    { width, height, viewBox: `0 0 ${width} ${height}`, class: width < maxScaledWidth && "fitted" },
    routes.map(drawLink),
    [...boxes].map(([vertex, slot]) => drawVertex(vertex, slot, describe)),
  );
}
