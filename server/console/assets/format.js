// Formats numbers, times and documents for display.

const compactFormat = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const integerFormat = new Intl.NumberFormat("en");

/** @param {number} value */
export const formatCount = (value) => integerFormat.format(value);

/** @param {number} value @param {string} noun */
export const formatCountWithNoun = (value, noun) => `${formatCount(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {number} perSecond */
export const formatRate = (perSecond) => `${compactFormat.format(Number(perSecond.toFixed(1)))}/s`;

/** @param {number} value @param {Record<string, number>} units Each unit's size, in ascending order. */
function formatWithUnit(value, units) {
  const unitSizes = Object.entries(units);
  const [unit, size] = unitSizes.findLast(([, size]) => value >= size) ?? unitSizes[0];
  return `${(value / size).toFixed(value < 10 * size ? 1 : 0).replace(".0", "")} ${unit}`;
}

/** @param {number} seconds */
export const formatDuration = (seconds) => formatWithUnit(seconds, { µs: 1e-6, ms: 1e-3, s: 1, min: 60, h: 3600, d: 86400 });

/** @param {number} value */
export const formatBytes = (value) => formatWithUnit(value, { B: 1, KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30 });

/** @param {string} time */
export function formatRelativeTime(time) {
  const seconds = Math.trunc((Date.parse(time) - Date.now()) / 1000);
  if (seconds === 0) return "now";
  return seconds > 0 ? `in ${formatDuration(seconds)}` : `${formatDuration(-seconds)} ago`;
}

/** @param {string} digest */
export const formatVersion = (digest) => digest.slice(0, 12);

/** @param {unknown} error */
export const formatError = (error) => (error instanceof Error ? error.message : String(error));

/** @param {string} base64 */
export const decodeBase64 = (base64) => Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));

/** @param {Uint8Array} data @returns {string | undefined} Undefined if `data` is not valid UTF-8. */
export function decodeUTF8(data) {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(data);
  } catch {
    return undefined;
  }
}

/**
 * Indents JSON token by token, since parsing would round large numbers. Other text is returned unchanged.
 * @param {string} text
 */
export function indentJSON(text) {
  try {
    JSON.parse(text);
  } catch {
    return text;
  }
  let depth = 0;
  const newline = () => `\n${"  ".repeat(Math.min(depth, 32))}`;
  return text.replace(/"(?:[^"\\]|\\.)*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g, (token) => {
    if (token === "{" || token === "[") {
      depth++;
      return token + newline();
    }
    if (token === "}" || token === "]") {
      depth--;
      return newline() + token;
    }
    if (token === ",") return token + newline();
    return token === ":" ? ": " : token.trim();
  });
}

/** Formats `time` as the date and clock time in `timeZone`. @param {string} time @param {string} timeZone */
export function formatZonedTime(time, timeZone) {
  const date = new Date(time);
  /** @type {Intl.DateTimeFormatOptions} */
  const options = { weekday: "short", day: "numeric", month: "short", year: "numeric", hour: "2-digit", minute: "2-digit" };
  if (date.getUTCSeconds()) options.second = "2-digit";
  try {
    return `${date.toLocaleString("en-GB", { ...options, timeZone })} ${timeZone}`;
  } catch {
    // The server's time zone database can be newer than the browser's.
    return `${date.toLocaleString("en-GB", { ...options, timeZone: "UTC" })} UTC`;
  }
}

/** Splits a list that is written with commas or spaces. @param {string} text */
export const splitList = (text) => text.split(/[\s,]+/).filter(Boolean);

/** Undoes a textarea's conversion of the line endings of `original` to LF. @param {string} edited @param {string} original */
export function restoreLineEndings(edited, original) {
  if (edited === original.replace(/\r\n?/g, "\n")) return original;
  return original.includes("\r\n") ? edited.replaceAll("\n", "\r\n") : edited;
}
