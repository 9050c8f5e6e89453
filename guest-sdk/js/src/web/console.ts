// The console, which writes each call as one entry of the channel's log.

import { LOG_LEVELS } from "../abi.ts";
import { describeError } from "../errors.ts";
import { getTypeTag } from "./clone.ts";
import { host, PairIterable } from "./sandbox.ts";

const MAX_DEPTH = 4;
const MAX_ITEMS = 100;

/** Formats `value` on one line. `ancestors` are the objects that contain it. */
function inspect(value: unknown, ancestors: unknown[] = []): string {
  // The host recognizes a secret in JSON's quoting.
  if (typeof value === "string") return JSON.stringify(value);
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value === "function") return `[Function: ${value.name || "anonymous"}]`;
  if (typeof value !== "object" || value === null) return Object.is(value, -0) ? "-0" : String(value);
  if (value instanceof Error)
    return `${describeError(value)}\n${ancestors.length === 0 ? host.mapStack(`${value.stack ?? ""}`) : ""}`.trimEnd();
  if (value instanceof Date) return value.toJSON() ?? "Invalid Date";
  const type = getTypeTag(value);
  if (type === "RegExp" || type === "URL") return `${value}`;
  if (ancestors.includes(value)) return "[Circular]";
  if (ancestors.length > MAX_DEPTH) return `[${type}]`;

  const path = [...ancestors, value];
  const isMap = value instanceof Map || value instanceof PairIterable;
  const isList = Array.isArray(value) || value instanceof Set || (ArrayBuffer.isView(value) && type !== "DataView");
  const items: string[] = [];
  for (const item of isMap || isList ? (value as Iterable<[string, unknown]>) : Object.entries(value)) {
    if (items.length === MAX_ITEMS) {
      items.push("...");
      break;
    }
    if (isList) items.push(inspect(item, path));
    else if (isMap) items.push(`${inspect(item[0], path)} => ${inspect(item[1], path)}`);
    else items.push(`${/^[a-z_$][\w$]*$/i.test(item[0]) ? item[0] : inspect(item[0])}: ${inspect(item[1], path)}`);
  }
  const content = items.length === 0 ? "" : ` ${items.join(", ")} `;
  return (type === "Object" || type === "Array" ? "" : `${type} `) + (isList ? `[${content}]` : `{${content}}`);
}

const formatValue = (value: unknown) => (typeof value === "string" ? value : inspect(value));

/** Applies the format specifiers of the Console standard, and consumes `args`. */
function formatArguments(args: unknown[]): string {
  if (typeof args[0] !== "string" || args.length === 1) return args.map(formatValue).join(" ");
  const text = (args.shift() as string).replace(/%[sdifjoOc%]/g, (specifier) => {
    if (specifier === "%%") return "%";
    if (args.length === 0) return specifier;
    const value = args.shift();
    if (specifier === "%c") return "";
    if (specifier === "%s") return formatValue(value);
    if (specifier === "%j") return JSON.stringify(value);
    if (specifier === "%o" || specifier === "%O" || typeof value === "bigint") return inspect(value);
    return inspect(specifier === "%i" ? Number.parseInt(String(value), 10) : Number(value));
  });
  return [text, ...args.map(formatValue)].join(" ");
}

const [debug, info, warn, error] = LOG_LEVELS.map(
  (_, level) =>
    (...args: unknown[]) =>
      host.log(level, formatArguments(args)),
);
const counts = new Map<string, number>();
const startTimes = new Map<string, number>();

function timeLog(label = "default"): void {
  if (startTimes.has(label)) info(`${label}: ${Date.now() - (startTimes.get(label) as number)}ms`);
}

export const console = {
  debug,
  info,
  warn,
  error,
  log: info,
  dir: info,
  table: info,
  group: info,
  groupCollapsed: info,
  groupEnd() {},
  trace: (...args: unknown[]) => debug(new Error(`Trace: ${formatArguments(args)}`)),
  assert: (condition: unknown, ...args: unknown[]) => void (condition || error(`Assertion failed: ${formatArguments(args)}`)),
  count: (label = "default") => info(`${label}: ${counts.set(label, (counts.get(label) ?? 0) + 1).get(label)}`),
  countReset: (label = "default") => void counts.delete(label),
  time: (label = "default") => void startTimes.set(label, Date.now()),
  timeLog,
  timeEnd(label = "default") {
    timeLog(label);
    startTimes.delete(label);
  },
};
