// Builds the routing graph from channels, schedules and notify configurations.

import { getAllowedChannels } from "../access.js";
import { getItems, path } from "../api.js";

/** @typedef {{id: string, name: string, kind: "channel" | "missing" | "schedule" | "notification", route: string | false}} Vertex It has no route if there is no page that the token can open. */
/** @typedef {{from: Vertex, to: Vertex, labels: string[]}} Link */

/** @param {Api.Channel[]} channels @param {Api.Schedule[]} schedules @param {Api.NotifyConfig[]} configs */
function buildGraph(channels, schedules, configs) {
  /** @type {Map<string, Vertex>} */
  const vertices = new Map();
  /** @type {Map<string, Link>} */
  const links = new Map();

  /** @param {Vertex["kind"]} kind @param {string} name @param {string | false} route */
  function getOrAddVertex(kind, name, route, id = `${kind} ${name}`) {
    const found = vertices.get(id) ?? { id, name, kind, route };
    vertices.set(id, found);
    return found;
  }
  /** @param {string} name @param {Vertex["kind"]} kind */
  const getChannelVertex = (name, kind = "missing") => getOrAddVertex(kind, name, kind === "channel" && path`/channels/${name}`, name);
  /** @param {string} name */
  const getConfigVertex = (name) => getOrAddVertex("notification", name, !getAllowedChannels() && path`/notifications/${name}`);

  /** @param {Vertex} from @param {Vertex} to @param {string} label */
  function addLink(from, to, label) {
    const id = `${from.id}>${to.id}`;
    links.set(id, { from, to, labels: [...(links.get(id)?.labels ?? []), label] });
  }

  for (const { name } of channels) getChannelVertex(name, "channel");
  for (const { name, routes = {}, receive, records, handleResults } of channels) {
    for (const [edge, targets] of Object.entries(routes))
      for (const target of targets ?? []) addLink(getChannelVertex(name), getChannelVertex(target), edge);
    if (receive) addLink(getConfigVertex(receive.config), getChannelVertex(name), "receive");
    if (records?.to) addLink(getChannelVertex(name), getChannelVertex(records.to), "records");
    if (handleResults && handleResults !== name) addLink(getChannelVertex(name), getChannelVertex(handleResults), "results");
  }
  for (const { name, onExpire } of configs) if (onExpire) addLink(getConfigVertex(name), getChannelVertex(onExpire), "expired");
  for (const schedule of schedules)
    addLink(getOrAddVertex("schedule", schedule.name, "/schedules"), getChannelVertex(schedule.channel), schedule.cron);
  return { vertices: [...vertices.values()], links: [...links.values()] };
}

/** Loads the graph of what the token may see, with the channels that it was built from. */
export async function loadGraph() {
  const [channels, schedules, configs] = await Promise.all([
    /** @type {Promise<Api.Channel[]>} */ (getItems("channels")),
    /** @type {Promise<Api.Schedule[]>} */ (getItems("schedules")),
    getAllowedChannels() ? [] : /** @type {Promise<Api.NotifyConfig[]>} */ (getItems("notifications")),
  ]);
  return { ...buildGraph(channels, schedules, configs), channels };
}

/** Splits links into connected components, the largest first. @param {Link[]} links */
export function findConnectedComponents(links) {
  /** @type {Map<Vertex, Vertex>} */
  const parents = new Map();
  /** @param {Vertex} vertex @returns {Vertex} */
  function findRoot(vertex) {
    const parent = parents.get(vertex);
    if (!parent) return vertex;
    const top = findRoot(parent);
    parents.set(vertex, top);
    return top;
  }
  for (const { from, to } of links) if (findRoot(from) !== findRoot(to)) parents.set(findRoot(from), findRoot(to));
  return [...Map.groupBy(links, ({ from }) => findRoot(from)).values()].sort((a, b) => b.length - a.length);
}
