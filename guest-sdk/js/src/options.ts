// The options of operations, and their conversion to the ABI's text.

/** Milliseconds, or text such as "1.5s" or "2h30m", in the units ms, s, m, h and d. */
export type Duration = number | string;

export interface AbortOptions {
  /** Cancels the operation, which then rejects with the signal's reason. */
  signal?: AbortSignal;
}

interface SendOptions {
  /** The namespaces of registers that the receiver sees, or `["*"]`; none by default. */
  pass?: string[];
  /** The default is application/json for a value that is sent as JSON. */
  contentType?: string;
}

export interface CallOptions extends SendOptions, AbortOptions {
  /** The namespace that also receives the callee's `return.*` registers; "called" by default. */
  into?: string;
  /** Limits the wait for the outcome. */
  timeout?: Duration;
}

export interface EmitOptions extends SendOptions {
  /** 0 to 9, where 9 starts first; 4 by default. */
  priority?: number;
  delay?: Duration;
  /** Messages with the same key run one at a time, in order. */
  orderKey?: string;
  /** How long to wait for a channel that is at its maxDepth. */
  waitForRoom?: Duration;
}

export interface RequestOptions extends CallOptions, EmitOptions {
  /** If false, the request is stored when this run succeeds, and the result has only an `id`. */
  sync?: boolean;
  /** Cancels the request if it has not started within this time. */
  ttl?: Duration;
}

export interface WaitOptions extends AbortOptions {
  timeout: Duration;
}

export interface NotifyOptions {
  /** Overrides the TTL of the notify configuration. */
  ttl?: Duration;
  /** Delivers the notification to every wait on its key, and not only to the first. */
  all?: boolean;
}

export interface StateOptions {
  /** Deletes the key after this long. */
  ttl?: Duration;
}

/** The response to a request. */
export interface Reply {
  /** The channel that the request was sent to. */
  service: string;
  id: string;
  data?: unknown;
  contentType?: string;
  /** The default is true, unless there is an `errorMessage`. */
  isSuccess?: boolean;
  errorMessage?: string;
  /** How often to try while the store is down; 100 by default. */
  attempts?: number;
  /** The default is 5 s. */
  sleepBetweenAttempts?: Duration;
  /** The default is 30 s. */
  confirmationTimeout?: Duration;
}

/** The longest duration, in milliseconds: 100 years. */
export const MAX_DURATION = 3_155_760_000_000;

const UNIT_MILLISECONDS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const DURATION_OPTIONS = ["timeout", "delay", "waitForRoom", "ttl", "sleepBetweenAttempts", "confirmationTimeout"];

/** Returns `duration` in whole milliseconds. `name` identifies it in the error. */
export function parseDuration(duration: Duration, name: string): number {
  let milliseconds = typeof duration === "number" ? duration : Number.NaN;
  if (typeof duration === "string" && duration !== "") {
    let total = 0;
    const rest = duration.replace(/(\d+(?:\.\d+)?)(ms|[smhd])/gy, (_, count, unit) => {
      total += count * UNIT_MILLISECONDS[unit];
      return "";
    });
    // Rounding removes the error of the multiplication, as in 1.1 * 1000.
    if (rest === "") milliseconds = Math.round(total * 1000) / 1000;
  }
  if (milliseconds >= 0 && milliseconds <= MAX_DURATION) return Math.ceil(milliseconds);
  throw new RangeError(`${name} is "${duration}": use a number of milliseconds, or text such as "1.5s" or "72h", from 0 to 100 years`);
}

/** Converts `options` to alternating ABI names and values. It rejects a name that `allowedNames` lacks, since that is a typing error. */
export function formatOptions(operation: string, options: object | undefined, allowedNames: readonly string[]): string[] {
  const list: string[] = [];
  if (options === undefined) return list;
  if (typeof options !== "object") throw new TypeError(`the options of ${operation} must be an object, with ${allowedNames.join(", ")}`);
  for (const name in options) {
    const value = (options as Record<string, unknown>)[name];
    if (!allowedNames.includes(name)) throw new TypeError(`${operation} has no option "${name}": use ${allowedNames.join(", ")}`);
    if (value === undefined || value === null || name === "signal" || name === "sync") continue;
    if (name === "pass") for (const namespace of [value].flat()) list.push(name, `${namespace}`);
    else list.push(name, DURATION_OPTIONS.includes(name) ? `${parseDuration(value as Duration, name)}ms` : `${value}`);
  }
  return list;
}
