import { type MessageHost, STATUS_OK, STATUS_TIMEOUT } from "./abi.ts";
import { readOperationError } from "./errors.ts";
import { MAX_DURATION } from "./options.ts";
import { TimerQueue } from "./timers.ts";

type Payload = string | Uint8Array | undefined;

interface PendingOperation {
  operation: string;
  name: string;
  readAnswer(host: MessageHost): unknown;
  resolve(value: unknown): void;
  reject(error: unknown): void;
  /** Has the stack of the code that started the operation. */
  origin: Error;
}

/**
 * Maps promises and timers onto the host's concurrent operations. Its only inputs are the clock and the results of `await`.
 * Both are journalled, so a replay dispatches the same events in the same order.
 */
export class EventLoop {
  readonly host: MessageHost;
  readonly timers = new TimerQueue();
  hasStartedOperation = false;
  /**
   * Whether the script may have stopped waiting for an operation on purpose: it has run a race, or a timer or a failure
   * came while an operation was pending.
   */
  mayHaveAbandoned = false;
  #readClock: () => number;
  /** The pending operations by handle. */
  #pending = new Map<number, PendingOperation>();

  /** `readClock` returns milliseconds. */
  constructor(host: MessageHost, readClock: () => number) {
    this.host = host;
    this.#readClock = readClock;
  }

  /** Performs an operation that blocks, and throws if it does not succeed. */
  perform(operation: string, name: string, data?: Payload, options: string[] = []): void {
    const status = this.host.operate(operation, name, data, ...options);
    if (status !== STATUS_OK) throw readOperationError(this.host, operation, name, status);
  }

  /** Starts a concurrent operation. When it succeeds, `readAnswer` gives the promise's value. */
  start<T>(
    operation: string,
    name: string,
    data: Payload,
    options: string[],
    signal: AbortSignal | undefined,
    readAnswer: (host: MessageHost) => T,
  ) {
    signal?.throwIfAborted();
    const { host } = this;
    // Every `await` of an operation runs this, so it avoids closures and spreads, which are slow in the interpreter.
    const { promise, resolve, reject } = Promise.withResolvers<T>();
    // A failure is dispatched from an empty stack, so the author's frames are captured here.
    const pending = { operation, name, readAnswer, resolve, reject, origin: new Error() };
    const status =
      options.length === 0
        ? host.operate(operation, name, data, "concurrent", "true")
        : host.operate(operation, name, data, "concurrent", "true", ...options);
    const handle = host.readAnswerHandle();
    if (handle === 0) this.#settle(pending, status);
    else this.#pending.set(handle, pending);
    this.hasStartedOperation = true;
    if (!signal) return promise;
    return rejectOnAbort(promise, reject, signal, () => this.#pending.delete(handle) && host.operate("cancel", `${handle}`, undefined));
  }

  sleep(milliseconds: number, signal: AbortSignal | undefined): Promise<void> {
    signal?.throwIfAborted();
    const { promise, resolve, reject } = Promise.withResolvers<void>();
    const id = this.timers.add(resolve, milliseconds, false);
    return signal ? rejectOnAbort(promise, reject, signal, () => this.timers.clear(id)) : promise;
  }

  /** Implements setTimeout and setInterval. An invalid `delay` is 0, and a long one does not overflow. */
  setTimer(callback: unknown, delay: unknown, args: unknown[], repeats: boolean): number {
    if (typeof callback !== "function") throw new TypeError(`a timer's callback must be a function, not ${typeof callback}`);
    const milliseconds = Math.min(Math.max(Math.ceil(Number(delay)) || 0, repeats ? 1 : 0), MAX_DURATION);
    return this.timers.add(() => callback(...args), milliseconds, repeats);
  }

  /** Blocks until an operation completes or a timer expires, and dispatches it. It returns false if there is neither. */
  dispatchNext(): boolean {
    const { host, timers } = this;
    let status = STATUS_TIMEOUT;
    if (timers.isEmpty) {
      if (this.#pending.size === 0) return false;
      status = host.operate("await", "", undefined);
    } else {
      const now = this.#readClock();
      const { deadline, delay } = timers.findNext(now);
      if (deadline <= now && this.#pending.size === 0) {
        timers.fireNext();
        return true;
      }
      // An expired timer still polls, so that a result which arrived while the node was down comes before it.
      status = host.operate("await", "", undefined, "timeout", `${Math.max(deadline - now, 0)}ms`, "timerDuration", `${delay}ms`);
    }
    const handle = host.readAnswerHandle();
    const pending = this.#pending.get(handle);
    this.#pending.delete(handle);
    if (status !== STATUS_OK && this.#pending.size > 0) this.mayHaveAbandoned = true;
    if (pending) this.#settle(pending, status);
    else if (status === STATUS_TIMEOUT) timers.fireNext();
    else throw readOperationError(host, "await", "", status);
    return true;
  }

  /** Reports whether an operation other than a wait is pending. */
  hasPendingEffect(): boolean {
    return this.#pending.size > 0 && this.#pending.values().some(({ operation }) => operation !== "wait");
  }

  /** Settles the promise of `pending` with the last answer, which has `status`. */
  #settle(pending: PendingOperation, status: number): void {
    if (status === STATUS_OK) {
      pending.resolve(pending.readAnswer(this.host));
      return;
    }
    const error = readOperationError(this.host, pending.operation, pending.name, status);
    // Node.js starts a stack with the error's text.
    error.stack = pending.origin.stack?.replace(/^Error\n/, () => `${error}\n`);
    pending.reject(error);
  }
}

/** Returns a promise that follows `promise`. If `signal` aborts first, it calls `cancel`, and then `reject` with the signal's reason. */
function rejectOnAbort<T>(promise: Promise<T>, reject: (error: unknown) => void, signal: AbortSignal, cancel: () => void): Promise<T> {
  const abort = () => {
    cancel();
    reject(signal.reason);
  };
  signal.addEventListener("abort", abort);
  return promise.finally(() => signal.removeEventListener("abort", abort));
}
