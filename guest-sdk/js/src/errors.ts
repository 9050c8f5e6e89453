import { type MessageHost, PART_ERROR, PART_ID, STATUS_EDGES, STATUS_RETRY } from "./abi.ts";

/** An operation that did not succeed. */
export class OperationError extends Error {
  override name = "OperationError";
  /** The operation's name in the ABI, such as "call" or "wait". */
  readonly operation: string;
  /** "fail_operation", "notfound", "timeout" or "cancelled". */
  readonly edge: string;
  /** Whether repeating the operation may succeed. If the handler throws such an error, a queued message is retried. */
  readonly isTransient: boolean;
  /** The id of a request that was stored, or "". */
  readonly id: string;

  constructor(operation: string, target: string, status: number, detail: string, id = "") {
    super(`${operation}${target && ` ${target}`}: ${detail}`);
    this.operation = operation;
    this.edge = STATUS_EDGES[status];
    this.isTransient = status === STATUS_RETRY;
    this.id = id;
  }
}

/** Returns the error of the last operation, whose status is not STATUS_OK. */
export function readOperationError(host: MessageHost, operation: string, target: string, status: number): OperationError {
  // A URL may contain a secret. The host's text names the server.
  return new OperationError(
    operation,
    operation === "http" ? "" : target,
    status,
    host.readAnswerText(PART_ERROR),
    host.readAnswerText(PART_ID),
  );
}

/** Asks for the message to run again. */
export class RetryError extends Error {
  /** In milliseconds; 0 selects the channel's back-off. */
  readonly delay: number;
  readonly isThrottle: boolean;

  constructor(cause: unknown, delay: number, isThrottle: boolean) {
    super(describeError(cause), { cause });
    this.delay = delay;
    this.isThrottle = isThrottle;
  }
}

const MAX_CAUSES = 16;

/** Returns `error` and its chain of causes. */
export function listCauses(error: unknown): unknown[] {
  const chain = [error];
  for (let last = error; last instanceof Error && last.cause !== undefined && chain.length < MAX_CAUSES; last = last.cause) {
    chain.push(last.cause);
  }
  return chain;
}

/** Reports whether `error` itself, ignoring its causes, is a failure that a retry may resolve. */
export function isTransient(error: unknown): boolean {
  return error instanceof OperationError ? error.isTransient : error instanceof DOMException && error.name === "TimeoutError";
}

/** The remedy for each global of Node.js or a browser that the sandbox lacks. They stay undefined, so `typeof` detects that. */
const MISSING_GLOBALS: [names: RegExp, remedy: string][] = [
  [/^Buffer$/, "use Uint8Array, TextEncoder, atob and btoa"],
  [/^process$/, "read settings with c.config and c.secret"],
  [/^(require|module|exports)$/, "use import and export, and deploy the project with the CLI, which bundles its packages"],
  [/^(Intl|Temporal)$/, "use a package such as date-fns"],
  [/^(global|window)$/, "use globalThis"],
  [/^setImmediate$/, "use setTimeout"],
  [/^(Blob|File|FormData|\w+Stream)$/, "use a string, a Uint8Array or URLSearchParams"],
  [/^(XMLHttpRequest|WebSocket)$/, "use fetch"],
];

function describeValue(value: unknown): string {
  if (value instanceof Error) {
    const missingName = value instanceof ReferenceError && /^(\w+) is not defined$/.exec(value.message)?.[1];
    const remedy = missingName && MISSING_GLOBALS.find(([names]) => names.test(missingName))?.[1];
    const omitsName = value.name === "Error" || value instanceof OperationError;
    const text = value.message ? `${omitsName ? "" : `${value.name}: `}${value.message}` : `${value.name}`;
    return remedy ? `${text}: a Sluice script has no ${missingName}; ${remedy}` : text;
  }
  try {
    return typeof value === "object" ? JSON.stringify(value) : String(value);
  } catch {
    return "an object that cannot be converted to JSON was thrown";
  }
}

/** Returns the text of a thrown value, followed by each cause that the text does not already include. */
export function describeError(error: unknown): string {
  return listCauses(error)
    .map(describeValue)
    .reduce((text, cause) => (text.includes(cause) ? text : `${text}: ${cause}`));
}

/** Throws a failure of the operation "http" as the TypeError that fetch specifies, and any other error as it is. */
export function convertFetchError(error: unknown): never {
  throw error instanceof OperationError ? new TypeError(`fetch failed: ${error.message}`, { cause: error }) : error;
}
