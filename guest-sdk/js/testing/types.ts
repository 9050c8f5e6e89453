import type { Data, Handler } from "../src/index.ts";

/** A message, and the stubs for what its handler uses. Documents and state values are encoded as a handler's result is. */
export interface RunOptions {
  document?: unknown;
  contentType?: string;
  /** It may hold `sys.*` values, which override the defaults. */
  registers?: Record<string, string>;
  config?: Record<string, string>;
  secrets?: Record<string, string>;
  state?: Record<string, unknown>;
  /** A call or a synchronous request runs the channel's stub. A channel that is only emitted or replied to may be null. */
  channels?: Record<string, Handler | null>;
  /**
   * A wait runs its configuration's stub, with the key in the register `sys.key`, and gets the stub's result. A stub that
   * sleeps delays the notification. If it is null or returns undefined, the wait times out.
   */
  notifications?: Record<string, Handler | null>;
  /** The embedder's functions, for `c.hostCall`. */
  functions?: Record<string, Handler>;
  /** Answers each `fetch`. A thrown error is a network failure. Without it, every request is refused. */
  fetch?: (request: Request) => Response | Promise<Response>;
  /** What `c.resultsFile()` gives in `handleResults`. */
  resultsFile?: string;
}

/** A message, a notification or a reply that the handler sent. */
export interface SentMessage extends Data {
  /** The channel or the notify configuration. */
  name: string;
  /** The operation's options in the ABI's form, such as `{ key: "7", delay: "60000ms" }`. */
  options: Record<string, string>;
  /** The registers that were passed. */
  registers: Record<string, string>;
}

/** The outcome and the effects of a run. A failed run keeps only the effects that were committed before it failed. */
export interface OutcomeFields {
  contentType: string;
  /** The `return.*` registers, without that prefix. */
  returned: Record<string, string>;
  /** The failure. Its `cause` is the value that the handler threw. */
  error: Error | undefined;
  /** Set if the handler asked to run again. `delay` is in milliseconds, and 0 selects the channel's back-off. */
  retry: { delay: number; isThrottle: boolean } | undefined;
  /** Emits, and requests with `sync: false`. */
  emitted: SentMessage[];
  notified: SentMessage[];
  replies: SentMessage[];
  /** `timeout` is in milliseconds. */
  waits: { config: string; key: string; timeout: number }[];
  rejected: { line: number; record: Data; reason: string }[];
  isDeferred: boolean;
  /** The channel's state after the run. */
  state: Record<string, Data>;
  logs: { level: string; text: string }[];
  /** The simulated time that the run took, in milliseconds. */
  elapsed: number;
}

/** The methods of Data read the result document. */
export interface Outcome extends Data, OutcomeFields {
  edges: string[];
  hasEdge(edge: string): boolean;
}
