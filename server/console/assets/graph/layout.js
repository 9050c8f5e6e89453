// Lays out a connected graph from left to right. Vertices take the even columns. A link has a slot of its own
// for its label, and reserves one in each further column that it crosses, so that nothing is drawn over a box.

/** @typedef {import("./model.js").Vertex} Vertex */
/** @typedef {import("./model.js").Link} Link */
/** @typedef {{column: number, height: number, y: number, left: Slot[], right: Slot[]}} Slot */

const heights = { vertex: 64, labelMargin: 12, waypoint: 16 };
const maxLabelLines = 4;
export const labelLineHeight = 14;

/** Returns the lines of a link's label: one for each edge that it carries. @param {Link} link */
export const getLabelLines = ({ labels }) =>
  labels.length > maxLabelLines ? [...labels.slice(0, maxLabelLines - 1), `${labels.length - maxLabelLines + 1} more`] : labels;

/**
 * Gives each vertex a rank, such that every link runs to a higher one unless it closes a cycle.
 * @param {Link[]} links
 */
function assignRanks(links) {
  const outgoing = Map.groupBy(links, ({ from }) => from);
  const targets = new Set(links.map(({ to }) => to));
  /** @type {Vertex[]} */
  const postOrder = [];
  const seen = new Set();
  /** @param {Vertex} vertex */
  function visit(vertex) {
    if (seen.has(vertex)) return;
    seen.add(vertex);
    for (const { to } of outgoing.get(vertex) ?? []) visit(to);
    postOrder.push(vertex);
  }
  for (const vertex of outgoing.keys()) if (!targets.has(vertex)) visit(vertex);
  for (const vertex of outgoing.keys()) visit(vertex);

  /** @type {Map<Vertex, number>} */
  const ranks = new Map();
  /** @type {Map<Vertex, number>} */
  const minRanks = new Map();
  for (const vertex of postOrder.reverse()) {
    const rank = minRanks.get(vertex) ?? 0;
    ranks.set(vertex, rank);
    for (const { to } of outgoing.get(vertex) ?? []) minRanks.set(to, Math.max(minRanks.get(to) ?? 0, rank + 1));
  }
  return ranks;
}

/** Moves each slot of a column towards its neighbours on one side, without overlap. @param {Slot[]} column @param {"left" | "right"} side */
function alignColumn(column, side) {
  for (const slot of column) if (slot[side].length) slot.y = slot[side].reduce((sum, { y }) => sum + y, 0) / slot[side].length;
  column.sort((a, b) => a.y - b.y);
  /** @param {number} index */
  const getMinGap = (index) => (column[index - 1].height + column[index].height) / 2;
  const down = column.map(({ y }) => y);
  const up = [...down];
  for (let index = 1; index < column.length; index++) down[index] = Math.max(down[index], down[index - 1] + getMinGap(index));
  for (let index = column.length - 1; index > 0; index--) up[index - 1] = Math.min(up[index - 1], up[index] - getMinGap(index));
  for (const [index, slot] of column.entries()) slot.y = (down[index] + up[index]) / 2;
}

/** @param {Link[]} links */
export function computeLayout(links) {
  /** @type {Slot[]} */
  const slots = [];
  /** @param {number} column @param {number} height */
  function reserveSlot(column, height) {
    /** @type {Slot} */
    const slot = { column, height, y: -slots.length, left: [], right: [] };
    slots.push(slot);
    return slot;
  }
  const boxes = new Map([...assignRanks(links)].map(([vertex, rank]) => [vertex, reserveSlot(2 * rank, heights.vertex)]));

  /** Links to one target share their waypoints. @type {Map<string, Slot>} */
  const sharedWaypoints = new Map();
  const routes = links.map((link) => {
    const [start, end] = /** @type {Slot[]} */ ([boxes.get(link.from), boxes.get(link.to)]);
    const direction = end.column < start.column ? -1 : 1;
    const waypoints = [start, reserveSlot(start.column + direction, heights.labelMargin + getLabelLines(link).length * labelLineHeight)];
    for (let column = start.column + 2 * direction; (end.column - column) * direction > 0; column += direction) {
      const id = `${link.to.id} ${column}`;
      const waypoint = sharedWaypoints.get(id) ?? reserveSlot(column, heights.waypoint);
      sharedWaypoints.set(id, waypoint);
      waypoints.push(waypoint);
    }
    if (end !== start) waypoints.push(end);
    const ordered = direction > 0 ? waypoints : waypoints.toReversed();
    for (const [index, slot] of ordered.slice(1).entries()) {
      slot.left.push(ordered[index]);
      ordered[index].right.push(slot);
    }
    return { link, waypoints, direction };
  });

  const columns = [...Map.groupBy(slots, ({ column }) => column)].sort(([a], [b]) => a - b).map(([, column]) => column);
  for (let sweep = 0; sweep < 4; sweep++) {
    for (const column of columns.toReversed()) alignColumn(column, "right");
    for (const column of columns) alignColumn(column, "left");
  }
  const top = slots.reduce((minTop, { y, height }) => Math.min(minTop, y - height / 2), Infinity);
  for (const slot of slots) slot.y = Math.round(slot.y - top);
  return {
    boxes,
    routes,
    columns: columns.length,
    height: slots.reduce((maxBottom, { y, height }) => Math.max(maxBottom, y + height / 2), 0),
  };
}
