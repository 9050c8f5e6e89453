// Loads the hourly usage that the store keeps, and fills in the hours without an entry.

import { getAllowedChannels } from "./access.js";
import { encodeQuery, requestJSON } from "./api.js";

/** @typedef {Api.Usage & {start: number}} Period `start` is in milliseconds since the epoch. */
/** @typedef {{hours: Period[], total: Api.Usage, channels: Map<string, Api.Usage>}} Report */
/** @typedef {{hourCount?: number, channel?: string, tenant?: string}} Selection */

export const hourMs = 3_600_000;
/** The interval at which nodes write their usage. */
const cacheTTLMs = 10_000;

/** @type {Api.Usage} */
const zeroUsage = { runs: 0, failures: 0, cpuSeconds: 0, storedBytes: 0 };

/** Adds the counters. `storedBytes` is a gauge, so the later value replaces the earlier. @param {Api.Usage} earlier @param {Api.Usage} later */
const addUsage = (earlier, later) => ({
  runs: earlier.runs + later.runs,
  failures: earlier.failures + later.failures,
  cpuSeconds: earlier.cpuSeconds + later.cpuSeconds,
  storedBytes: later.storedBytes,
});

/** @param {Selection} selection @returns {Promise<Report>} */
async function fetchReport({ hourCount = 24, channel = "", tenant }) {
  const firstHour = (Math.floor(Date.now() / hourMs) - hourCount + 1) * hourMs;
  const options = tenant ? { headers: { "Sluice-Tenant": tenant } } : {};
  /** @type {Map<number, Api.HourlyUsage>} */
  const entries = new Map();
  let cursor = "";
  do {
    /** @type {Api.List<Api.HourlyUsage>} */
    const page = await requestJSON("GET", `usage${encodeQuery({ channel, cursor, since: new Date(firstHour).toISOString() })}`, options);
    for (const entry of page.items) entries.set(Date.parse(entry.hour), entry);
    cursor = page.next ?? "";
  } while (cursor);

  /** @type {Report} */
  const report = { hours: [], total: zeroUsage, channels: new Map() };
  // The server's clock may be in a later hour than the browser's.
  const lastHour = Math.max(firstHour + (hourCount - 1) * hourMs, ...entries.keys());
  for (let start = firstHour; start <= lastHour; start += hourMs) {
    const entry = entries.get(start);
    for (const usage of entry?.channels ?? [])
      report.channels.set(usage.name, addUsage(report.channels.get(usage.name) ?? zeroUsage, usage));
    // For a token that is limited to channels, an entry's size omits those that were idle in its hour.
    const storedBytes = getAllowedChannels()
      ? [...report.channels.values()].reduce((sum, usage) => sum + usage.storedBytes, 0)
      : (entry ?? report.total).storedBytes;
    const usage = { ...(entry ?? zeroUsage), storedBytes };
    report.hours.push({ ...usage, start });
    report.total = addUsage(report.total, usage);
  }
  return report;
}

/** Returns a function that loads a report, and caches it for a live region's next polls. @param {Selection} selection */
export function createUsageLoader(selection) {
  /** @type {{report: Report, expiry: number} | undefined} */
  let cached;
  return async () => {
    if (!cached || cached.expiry < performance.now())
      cached = { report: await fetchReport(selection), expiry: performance.now() + cacheTTLMs };
    return cached.report;
  };
}

/** Is `createUsageLoader` for a page that must work without its history. @param {string} [channel] */
export function createOptionalUsageLoader(channel) {
  const loadReport = createUsageLoader({ channel });
  return () => loadReport().catch(() => undefined);
}

/** Merges each run of `size` consecutive hours into one period. @param {Period[]} hours @param {number} size @returns {Period[]} */
export const mergeHours = (hours, size) =>
  Array.from({ length: Math.ceil(hours.length / size) }, (_, index) => ({
    ...hours.slice(index * size, (index + 1) * size).reduce(addUsage, zeroUsage),
    start: hours[index * size].start,
  }));
