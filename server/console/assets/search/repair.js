// Redrives, cancels or purges the messages that match a filter, after a confirmation that counts them.

import { isAllowed } from "../access.js";
import { encodeQuery, getJSON, requestJSON } from "../api.js";
import { h } from "../dom.js";
import { formatCount, formatCountWithNoun } from "../format.js";
import { askConfirmation, createActionButton } from "../ui/actions.js";
import { describeFilter, queuesByState } from "./filter.js";

/**
 * @typedef {object} Operation
 * @property {string} id
 * @property {string} verb
 * @property {string} pastVerb
 * @property {Api.Queue[]} queues The queues to which it can apply.
 * @property {string} noun What it selects if the filter has no state or queue.
 * @property {string} effect
 */

/** @type {Operation[]} */
const operations = [
  { id: "redrive", verb: "Redrive", pastVerb: "Redrove", queues: ["failure"], noun: "failed message", effect: "will run again." },
  {
    id: "cancel",
    verb: "Cancel",
    pastVerb: "Cancelled",
    queues: ["work", "deferred", "failure"],
    noun: "unfinished message",
    effect: "will end as cancelled.",
  },
  {
    id: "purge",
    verb: "Purge",
    pastVerb: "Purged",
    queues: ["success", "failure", "fallout", "cancelled"],
    noun: "finished message",
    effect: "will be deleted. This cannot be undone.",
  },
];

/** @type {Record<string, number>} */
const millisecondsByUnit = { d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1, us: 1e-3, µs: 1e-3, ns: 1e-6 };

/** Resolves `until` as the server does: a time without a zone is UTC. @param {string} until @param {number} nowMs */
function resolveUntil(until, nowMs) {
  if (/^\d{4}-/.test(until)) return Date.parse(until.replace(/[T ]([\d:.]+)$/, "T$1Z"));
  const terms = [...until.toLowerCase().matchAll(/([\d.]+) *([^\d. ]+)/g)];
  return terms.reduce((timeMs, [, amount, unit]) => timeMs - Number(amount) * millisecondsByUnit[unit], nowMs);
}

/**
 * Returns the filter with a fixed end, so that a message that arrives while the confirmation is open is not changed uncounted.
 * @param {Api.Filter} filter @returns {Promise<Api.Filter>}
 */
async function fixFilterEnd(filter) {
  const { time } = /** @type {Api.Stats} */ (await getJSON("stats"));
  const nowMs = Date.parse(time);
  const untilMs = filter.until ? resolveUntil(filter.until, nowMs) : nowMs;
  if (Number.isNaN(untilMs)) throw new Error(`Until is ${filter.until}: use a time, or an age such as 90m or 7d.`);
  return { ...filter, until: untilMs < nowMs ? new Date(untilMs).toISOString() : time };
}

/** @param {Operation} operation @param {Api.Filter} filter @param {import("../dom.js").Content} scope @returns {Promise<string>} A toast's text. */
async function repairMatches({ id, verb, pastVerb, noun, effect }, filter, scope) {
  const fixedFilter = await fixFilterEnd(filter);
  /** @param {Api.Filter} options @returns {Promise<Api.RepairResult>} */
  const send = (options) => requestJSON("POST", `messages/${id}${encodeQuery({ ...fixedFilter, ...options })}`);
  const subject = filter.state || filter.queue ? "message" : noun;
  const route = location.hash;
  const { count } = await send({ dryRun: "true" });
  if (location.hash !== route) return "";
  if (!count) return `No ${subject} matches, so there is nothing to ${id}.`;
  const consequence = [h("p", {}, h("strong", {}, formatCountWithNoun(count, subject)), ` ${effect}`), h("p", { class: "muted" }, scope)];
  if (!(await askConfirmation(verb, consequence))) return "";
  const result = await send({});
  const skipped = result.skipped ? ` Skipped ${formatCount(result.skipped)} whose state had changed.` : "";
  return `${pastVerb} ${formatCountWithNoun(result.count, "message")}.${skipped}`;
}

/** @param {Operation} operation @param {Api.Filter} filter */
const isApplicable = ({ queues }, { state, queue }) =>
  queues.some((candidate) => (!queue || candidate === queue) && (!state || queuesByState[state]?.includes(candidate)));

/**
 * Returns a button for each operation that the token may use and that can apply to `filter`.
 * @param {Api.Filter} filter @param {string} suffix Follows the verb in each label. @param {string} [pattern] That of the filter's error group.
 */
export function createRepairButtons(filter, suffix, pattern) {
  if (!isAllowed("administer")) return [];
  const terms = describeFilter(pattern ? { ...filter, errorGroup: pattern } : filter).flat();
  const scope = terms.length ? ["The filter is ", ...terms, "."] : "There is no filter, so this applies to every channel.";
  return operations
    .filter((operation) => isApplicable(operation, filter))
    .map((operation) =>
      createActionButton(`${operation.verb} ${suffix}`.trim(), () => repairMatches(operation, filter, scope), { done: (text) => text }),
    );
}
