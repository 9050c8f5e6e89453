// The state that the web APIs share in the sandbox.

import { viewBytes } from "../document.ts";
import { EventLoop } from "../loop.ts";

export const host = __sluice;
// Date.now is captured, so that a script which replaces it does not change its timers.
export const loop = new EventLoop(host, Date.now);

let isLoaded = false;

/** Records that the script's top level has been evaluated. */
export function markLoaded(): void {
  isLoaded = true;
  // A race at the top level involves no operation.
  loop.mayHaveAbandoned = false;
}

/** Implements setTimeout and setInterval. A timer in the snapshot would run in every message, so the top level cannot set one. */
export function setTimer(callback: unknown, delay: unknown, args: unknown[], repeats: boolean): number {
  if (!isLoaded) throw new Error("a timer cannot be set at the top level of a script: set it in the handler");
  return loop.setTimer(callback, delay, args, repeats);
}

/** Returns a view of a buffer's bytes. `parameter` identifies it in the error. */
export function requireBytes(value: unknown, parameter: string): Uint8Array {
  const bytes = viewBytes(value);
  if (!bytes) throw new TypeError(`${parameter} must be an ArrayBuffer, a typed array or a DataView, not ${typeof value}`);
  return bytes;
}

/** Converts the argument of the constructors of Headers and URLSearchParams to pairs. */
export function listPairs(init: object): unknown[][] {
  if (!(Symbol.iterator in init)) return Object.entries(init);
  return Array.from(init as Iterable<Iterable<unknown>>, (item) => {
    const pair = typeof item === "string" ? [] : [...item];
    if (pair.length !== 2) throw new TypeError("each item must be a pair of a name and a value");
    return pair;
  });
}

/** The iteration methods of Headers and URLSearchParams. */
export abstract class PairIterable {
  abstract entries(): IteratorObject<[string, string]>;

  [Symbol.iterator]() {
    return this.entries();
  }

  keys() {
    return this.entries().map((pair) => pair[0]);
  }

  values() {
    return this.entries().map((pair) => pair[1]);
  }

  forEach(callback: (value: string, name: string, parent: this) => void, thisArgument?: unknown): void {
    for (const [name, value] of this.entries()) callback.call(thisArgument, value, name, this);
  }
}
