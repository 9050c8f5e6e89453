import { structuredClone } from "./clone.ts";
import { console } from "./console.ts";
import { CryptoKey, crypto } from "./crypto.ts";
import { TextDecoder, TextEncoder } from "./encoding.ts";
import { AbortController, AbortSignal, Event, EventTarget } from "./events.ts";
import { fetch, Request, Response } from "./fetch.ts";
import { Headers } from "./headers.ts";
import { host, loop, setTimer } from "./sandbox.ts";
import { URL, URLSearchParams } from "./url.ts";

function defineHidden(target: object, name: PropertyKey, value: unknown): void {
  Object.defineProperty(target, name, { value, writable: true, configurable: true });
}

/** Makes a method throw if it gets an argument at `localeIndex` or after it. The engine would ignore the locale, and give a wrong result. */
function refuseLocales(prototype: object, name: string, localeIndex: number): void {
  const method = Reflect.get(prototype, name);
  defineHidden(prototype, name, function (this: unknown, ...args: unknown[]) {
    if (args.some((argument, index) => index >= localeIndex && argument !== undefined)) {
      throw new TypeError(`a Sluice script has no Intl, so ${name} takes no locale or options: use a package such as date-fns`);
    }
    return method.apply(this, args);
  });
}

/** Makes `Promise[name]` tell the event loop that the script may leave operations pending on purpose. */
function trackRaces(name: "race" | "any"): void {
  const method = Reflect.get(Promise, name) as (values: unknown) => unknown;
  defineHidden(Promise, name, function (this: unknown, values: unknown) {
    loop.mayHaveAbandoned = true;
    return method.call(this, values);
  });
}

/** Adds the web APIs that the engine lacks. It has atob, btoa, DOMException, performance and queueMicrotask. */
export function installGlobals(): void {
  const classes = {
    AbortController,
    AbortSignal,
    CryptoKey,
    Event,
    EventTarget,
    Headers,
    Request,
    Response,
    TextDecoder,
    TextEncoder,
    URL,
    URLSearchParams,
  };
  for (const [name, type] of Object.entries(classes)) {
    // The bundler renames a class that refers to itself, or that shadows a global.
    defineHidden(type, "name", name);
    defineHidden(type.prototype, Symbol.toStringTag, name);
  }
  const clearTimer = (id: unknown) => loop.timers.clear(Number(id));
  const globals = {
    ...classes,
    self: globalThis,
    console,
    crypto,
    fetch,
    structuredClone,
    setTimeout: (callback: unknown, delay: unknown, ...args: unknown[]) => setTimer(callback, delay, args, false),
    setInterval: (callback: unknown, delay: unknown, ...args: unknown[]) => setTimer(callback, delay, args, true),
    clearTimeout: clearTimer,
    clearInterval: clearTimer,
  };
  for (const [name, value] of Object.entries(globals)) defineHidden(globalThis, name, value);

  trackRaces("race");
  trackRaces("any");
  for (const name of ["toLocaleString", "toLocaleDateString", "toLocaleTimeString"]) refuseLocales(Date.prototype, name, 0);
  for (const { prototype } of [Number, BigInt]) refuseLocales(prototype, "toLocaleString", 0);
  // The engine compares code points, which sorts "B" before "a".
  defineHidden(String.prototype, "localeCompare", function (this: unknown, other: unknown) {
    return host.compareText(`${this}`, `${other}`);
  });
  refuseLocales(String.prototype, "localeCompare", 1);
}
