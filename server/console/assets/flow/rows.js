// Chooses the rows of a flow's timeline. Many siblings of one channel collapse into a group.

/** @typedef {Api.FlowNode & {children: Member[], isNotable: boolean}} Member Notable means that its subtree has a failure. */
/** @typedef {{key: string, depth: number, members: Member[], hiddenCount: number}} Group */
/** @typedef {{member: Member, depth: number} | {group: Group}} Row */

const maxUngroupedSiblings = 8;
const notableMembersPerGroup = 3;

/** @param {Api.FlowNode[]} nodes In depth-first order. @returns {Member[]} The members whose parent is not listed. */
export function buildTree(nodes) {
  /** @type {Map<string, Member>} */
  const members = new Map(nodes.map((node) => [node.id, { ...node, children: [], isNotable: node.state === "failed" }]));
  /** @type {Member[]} */
  const roots = [];
  for (const member of members.values()) (members.get(member.parent ?? "")?.children ?? roots).push(member);
  for (const member of [...members.values()].reverse()) member.isNotable ||= member.children.some((child) => child.isNotable);
  return roots;
}

/** Returns `id` and the ids of its ancestors. @param {Api.FlowNode[]} nodes In depth-first order. @param {string} id */
export function findAncestry(nodes, id) {
  const ids = new Set([id]);
  for (const node of nodes.toReversed()) if (ids.has(node.id) && node.parent) ids.add(node.parent);
  return ids;
}

/**
 * @param {Member[]} roots
 * @param {Set<string>} pinnedIds The members that no group hides.
 * @param {Map<string, number>} expandedCounts How many of its first members each group shows, by its key.
 * @returns {Row[]}
 */
export function listRows(roots, pinnedIds, expandedCounts) {
  /** @param {Member[]} siblings @param {number} depth @returns {Row[]} */
  const listSiblings = (siblings, depth) =>
    [...Map.groupBy(siblings, (member) => member.channel ?? "").values()].flatMap((members) => {
      if (members.length <= maxUngroupedSiblings) return /** @type {Row[]} */ (members.map((member) => ({ member, depth })));
      const key = members[0].id;
      const notable = members.filter((member) => member.isNotable).slice(0, notableMembersPerGroup);
      const shown = members.filter(
        (member, index) => index < (expandedCounts.get(key) ?? 0) || pinnedIds.has(member.id) || notable.includes(member),
      );
      const group = { key, depth, members, hiddenCount: members.length - shown.length };
      return [{ group }, ...shown.map((member) => ({ member, depth: depth + 1 }))];
    });

  // A chain can be thousands of messages deep, so this uses a stack instead of recursion.
  const rows = [];
  const stack = listSiblings(roots, 0).reverse();
  for (let row = stack.pop(); row; row = stack.pop()) {
    rows.push(row);
    if ("member" in row) for (const child of listSiblings(row.member.children, row.depth + 1).reverse()) stack.push(child);
  }
  return rows;
}
