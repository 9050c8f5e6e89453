// Events and cancellation. There is no tree of targets, so events neither capture nor bubble.

import { setTimer } from "./sandbox.ts";

type Listener = ((event: Event) => void) | { handleEvent(event: Event): void };

export class Event {
  readonly type: string;
  readonly cancelable: boolean;
  target: EventTarget | null = null;
  currentTarget: EventTarget | null = null;
  defaultPrevented = false;
  cancelBubble = false;

  constructor(type: string, init?: EventInit) {
    this.type = `${type}`;
    this.cancelable = !!init?.cancelable;
  }

  preventDefault(): void {
    this.defaultPrevented = this.cancelable;
  }

  stopPropagation(): void {}

  stopImmediatePropagation(): void {
    this.cancelBubble = true;
  }
}

export class EventTarget {
  /** Maps each type to its listeners, and each of those to whether it runs only once. */
  #listeners = new Map<string, Map<Listener, boolean>>();

  addEventListener(type: string, listener: Listener | null, options?: { once?: boolean; signal?: AbortSignal }): void {
    const listeners = this.#listeners.get(type) ?? new Map();
    if (!listener || listeners.has(listener) || options?.signal?.aborted) return;
    this.#listeners.set(type, listeners.set(listener, !!options?.once));
    options?.signal?.addEventListener("abort", () => listeners.delete(listener));
  }

  removeEventListener(type: string, listener: Listener): void {
    this.#listeners.get(type)?.delete(listener);
  }

  dispatchEvent(event: Event): boolean {
    const listeners = this.#listeners.get(event.type) ?? new Map<Listener, boolean>();
    event.target = event.currentTarget = this;
    for (const [listener, isOnce] of [...listeners]) {
      if (event.cancelBubble || !listeners.has(listener)) continue;
      if (isOnce) listeners.delete(listener);
      try {
        if (typeof listener === "function") listener.call(this, event);
        else listener.handleEvent(event);
      } catch (error) {
        // The other listeners still run, and then the unhandled rejection fails the message.
        Promise.reject(error);
      }
    }
    event.currentTarget = null;
    event.cancelBubble = false;
    return !event.defaultPrevented;
  }
}

let abortSignal: (signal: AbortSignal, reason: unknown) => void;

export class AbortSignal extends EventTarget {
  onabort: ((event: Event) => void) | null = null;
  /** It is undefined until the signal aborts. */
  #reason: unknown;
  /** The signals that `any` derived from this one. */
  #dependents: AbortSignal[] = [];

  static {
    abortSignal = (signal, reason = new DOMException("This operation was aborted", "AbortError")) => {
      // Every dependent signal is marked before any listener runs. The array grows during the iteration.
      const queue = [signal];
      const aborted = [];
      for (const next of queue) {
        if (next.aborted) continue;
        next.#reason = reason;
        aborted.push(next);
        for (const dependent of next.#dependents) queue.push(dependent);
      }
      for (const next of aborted) {
        next.addEventListener("abort", next.onabort);
        next.dispatchEvent(new Event("abort"));
      }
    };
  }

  static abort(reason?: unknown): AbortSignal {
    const signal = new AbortSignal();
    abortSignal(signal, reason);
    return signal;
  }

  static timeout(milliseconds: number): AbortSignal {
    if (!(milliseconds >= 0)) throw new RangeError(`the timeout is "${milliseconds}": use a number of milliseconds that is not negative`);
    const signal = new AbortSignal();
    setTimer(abortSignal, milliseconds, [signal, new DOMException("The operation was aborted due to timeout", "TimeoutError")], false);
    return signal;
  }

  static any(signals: Iterable<AbortSignal>): AbortSignal {
    const signal = new AbortSignal();
    for (const source of signals) {
      if (source.aborted) abortSignal(signal, source.reason);
      source.#dependents.push(signal);
    }
    return signal;
  }

  get aborted(): boolean {
    return this.#reason !== undefined;
  }

  get reason(): unknown {
    return this.#reason;
  }

  throwIfAborted(): void {
    if (this.aborted) throw this.#reason;
  }
}

export class AbortController {
  readonly signal = new AbortSignal();

  abort(reason?: unknown): void {
    abortSignal(this.signal, reason);
  }
}
