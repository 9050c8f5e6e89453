import { STATUS_FAILED, STATUS_NOT_FOUND, STATUS_TIMEOUT } from "../src/abi.ts";
import type { Answer } from "./host.ts";

const MAX_PENDING_OPERATIONS = 1024;

/** The result of a concurrent operation. */
export interface Completion {
  /** The simulated time from the operation's start, in milliseconds. */
  duration: number;
  /** Applies the operation's effects, and returns its answer. It is not called if the operation is cancelled. */
  deliver(): Answer;
}

interface PendingOperation {
  startTime: number;
  execute(): Promise<Completion>;
  completion?: Completion;
}

/** Delivers the results of one task's concurrent operations, in the order of a simulated clock. */
export class Scheduler {
  /** In milliseconds since the epoch. */
  now: number;
  #lastHandle = 0;
  #pending = new Map<number, PendingOperation>();
  /** Work that Node.js performs on other threads, and that the sandbox performs without blocking. */
  #nativeWork: Promise<unknown>[] = [];

  constructor(now: number) {
    this.now = now;
  }

  start(execute: () => Promise<Completion>): Answer {
    if (this.#pending.size === MAX_PENDING_OPERATIONS) {
      return { status: STATUS_FAILED, error: `${MAX_PENDING_OPERATIONS} operations are pending: await some before starting more` };
    }
    this.#pending.set(++this.#lastHandle, { startTime: this.now, execute });
    return { handle: this.#lastHandle };
  }

  cancel(handle: number): Answer {
    return this.#pending.delete(handle) ? {} : { status: STATUS_NOT_FOUND };
  }

  trackNativeWork<T>(work: Promise<T>): Promise<T> {
    this.#nativeWork.push(work);
    return work;
  }

  /** Resolves once the handler is blocked, and the stub of each pending operation has run. */
  async settle(): Promise<void> {
    do {
      await Promise.allSettled(this.#nativeWork.splice(0));
      await new Promise(setImmediate);
    } while (this.#nativeWork.length > 0);
    for (const operation of this.#pending.values()) operation.completion ??= await operation.execute();
  }

  /** Implements the operation "await". `settle` must have resolved since the last `start`. */
  deliverNext(timeout: number): Answer {
    let next: { time: number; handle: number; completion: Completion } | undefined;
    for (const [handle, { startTime, completion }] of this.#pending) {
      if (completion && (!next || startTime + completion.duration < next.time))
        next = { time: startTime + completion.duration, handle, completion };
    }
    if (!next || next.time > this.now + timeout) {
      this.now += timeout;
      return { status: STATUS_TIMEOUT };
    }
    this.now = Math.max(this.now, next.time);
    this.#pending.delete(next.handle);
    return { ...next.completion.deliver(), handle: next.handle };
  }
}
