// Turns the cumulative counters of /v1/stats into recent history. Each node counts its own runs,
// so a sample is only compared with an earlier one from the same node, and the nodes are summed.

import { getJSON } from "./api.js";

/** @typedef {{runs: number, errors: number, seconds: number, buckets: number[]}} Counters */
/** @typedef {Counters & {time: number, depth: number}} Point The counters are rates per second. */
/** @typedef {{time: number, clock: number, totals: Map<string, Counters>, rates?: Map<string, Counters>}} NodeState Rates use `clock`, the node's time. */

const historyWindowMs = 120_000;
const nodeExpiryMs = 30_000;
const minSampleIntervalMs = 1000;

/** The history key for the sum of all channels. */
export const allChannelsKey = "*";

/** @type {Map<string, NodeState>} */
const nodes = new Map();
/** @type {Map<string, Point[]>} */
let history = new Map();
/** When the latest new node first responded. It may have replaced any node that has not responded since. */
let newestNodeTime = 0;

/** @param {(Counters | undefined)[]} terms @param {number[]} weights @returns {Counters} */
export function sumCounters(terms, weights = []) {
  const total = { runs: 0, errors: 0, seconds: 0, buckets: /** @type {number[]} */ ([]) };
  for (const [index, counters] of terms.entries()) {
    if (!counters) continue;
    const weight = weights[index] ?? 1;
    total.runs += counters.runs * weight;
    total.errors += counters.errors * weight;
    total.seconds += counters.seconds * weight;
    for (const [bucket, runs] of counters.buckets.entries()) total.buckets[bucket] = (total.buckets[bucket] ?? 0) + runs * weight;
  }
  return total;
}

/** @param {Api.Runs} [runs] @returns {Counters} */
function toCounters(runs) {
  const { success = 0, cancelled = 0, failure = 0, retry = 0, timeout = 0 } = runs?.byResult ?? {};
  const errors = failure + retry + timeout;
  return { runs: success + cancelled + errors, errors, seconds: runs?.seconds ?? 0, buckets: runs?.byLatency ?? [] };
}

/** @param {Api.ChannelStats} [channel] */
export const getDepth = (channel) => (channel?.queues?.work ?? 0) + (channel?.queues?.deferred ?? 0);

const listActiveNodes = () => [...nodes].filter(([, node]) => node.time >= newestNodeTime);

/** @param {Api.Stats} stats @param {number} time */
function recordSample(stats, time) {
  for (const [name, node] of nodes) if (time - node.time > nodeExpiryMs) nodes.delete(name);
  const previous = nodes.get(stats.node);
  const clock = Date.parse(stats.time);
  if (previous && clock - previous.clock < minSampleIntervalMs) return;
  const channels = stats.channels ?? [];
  const totals = new Map(channels.map(({ name, calls, queued }) => [name, sumCounters([toCounters(calls), toCounters(queued)])]));
  const rates = new Map();
  nodes.set(stats.node, { time, clock, totals, rates });
  if (!previous) {
    newestNodeTime = time;
    return;
  }

  const scale = 1000 / (clock - previous.clock);
  for (const [name, total] of totals) {
    const previousTotal = previous.totals.get(name);
    const wasReset = previousTotal && previousTotal.runs > total.runs;
    rates.set(name, sumCounters([total, wasReset ? undefined : previousTotal], [scale, -scale]));
  }
  const points = new Map(
    channels.map((channel) => {
      const counters = sumCounters(listActiveNodes().map(([, node]) => node.rates?.get(channel.name)));
      return [channel.name, { ...counters, time, depth: getDepth(channel) }];
    }),
  );
  const channelPoints = [...points.values()];
  points.set(allChannelsKey, {
    ...sumCounters(channelPoints),
    time,
    depth: channelPoints.reduce((depth, point) => depth + point.depth, 0),
  });
  history = new Map(
    [...points].map(([name, point]) => [name, [...getHistory(name).filter((old) => time - old.time < historyWindowMs), point]]),
  );
}

/** Fetches the current statistics, and adds them to the history. */
export async function fetchStats() {
  /** @type {Api.Stats} */
  const stats = await getJSON("stats");
  recordSample(stats, performance.now());
  return { ...stats, channels: stats.channels ?? [], nodes: listActiveNodes().map(([name]) => name) };
}

/** @param {string} name */
export const getHistory = (name) => history.get(name) ?? [];

/** @param {Counters} counters @param {number[]} bounds Latency buckets. Returns the first that covers 95% of the runs. */
export function estimateP95(counters, bounds) {
  let runs = 0;
  for (const [bucket, bound] of bounds.entries()) {
    runs += counters.buckets[bucket] ?? 0;
    if (runs >= 0.95 * counters.runs) return bound;
  }
  return Infinity;
}

export function clearHistory() {
  nodes.clear();
  history.clear();
}
