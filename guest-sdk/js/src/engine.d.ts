// The contract between the script engine (runtime/internal/processor/wasm) and the prelude (prelude.ts and its imports).
//
// The prelude is bundled as one strict script and evaluated before the user's module. Its state is then shared by every
// script, so its top level must not read the clock or random bytes, or use a function that needs a message.
//
// A version pins its prelude, but not the host's functions. They only grow: never change or remove one.
//
// Before each message the engine restores the snapshot and reseeds Math.random, without running any JavaScript. Date.now()
// and performance.now() read the message's journalled clock.

/** The host's functions. The global is deleted after the prelude is evaluated, so keep a reference. */
declare const __sluice: Host;

/** An argument of a host function. Any other value throws a TypeError, and null is read as undefined. */
type HostArgument = undefined | null | boolean | number | string | Uint8Array;

/** 1 is process, 2 is validate, and 4 is handleResults. */
type Step = 1 | 2 | 4;

/** 0 is success, 1 a permanent failure, 2 a failure that asks for a retry, and 3 a throttle. */
type Verdict = 0 | 1 | 2 | 3;

/** The step has not finished. */
type Pending = -1;

/** The prelude's entry points. They are called with no `this`. An exception from any of them is a permanent failure. */
interface Runtime {
  /** The named exports of the module "sluice". */
  exports: Record<string, unknown>;
  /** Receives the user's module once it is evaluated, and returns the bit mask of its steps. An exception rejects the script. */
  load(namespace: Record<string, unknown>): number;
  /** Starts a step. A verdict ends it, but 0 counts as Pending if a promise job is queued or a rejection is unhandled. */
  run(step: Step): Verdict | Pending;
  /**
   * After `run` or `resume` returns Pending, the engine runs promise jobs until none is left, and then calls `resume`. It
   * returns the verdict, or blocks for one completion or timer, dispatches it, and returns Pending.
   */
  resume(): Verdict | Pending;
  /** Discards the state of a warm-up sample, after which the snapshot is not restored. Returns the number 1 if a timer is pending. */
  finishSample(): 0 | 1;
}

/**
 * Functions that need a message throw an Error at a module's top level. An exceeded limit ends the run, and cannot be caught.
 * Strings cross as UTF-8, and an unpaired surrogate or an invalid byte sequence becomes U+FFFD.
 *
 * To add a Go function, call hostfunc.Register (runtime/internal/processor/script/hostfunc), and declare it in another
 * `interface Host` block.
 */
interface Host {
  /** Must be called once, by the prelude's top level. */
  setRuntime(runtime: Runtime): void;

  /** Each reads the result document if one was written, and otherwise the input. */
  readText(): string;
  readBytes(): Uint8Array<ArrayBuffer>;
  /** Equals JSON.parse(readText()), without the intermediate string. */
  readJSON(): unknown;
  writeDocument(document: string | Uint8Array): void;
  /** Equals writeDocument(JSON.stringify(value)) for plain data, and is faster. For another value it returns false, and does nothing. */
  writeJSON(value: unknown): boolean;
  getContentType(): string;
  setContentType(contentType: string): void;
  getRegister(name: string): string | undefined;
  setRegister(name: string, value: string): void;
  listRegisters(): string[];

  /** Sets the reason for verdict 1 or 2. The engine appends `stack`, with the author's files and lines. */
  setError(message: string, stack?: string): void;
  setRetryAfter(milliseconds: number): void;
  /** Rewrites an Error's `stack` with the author's files and lines, and without the prelude's frames. */
  mapStack(stack: string): string;
  /** Returns the reasons of the promises that were rejected since the last call, and still have no handler. */
  takeUnhandledRejections(): unknown[];

  /** The levels are 0 debug, 1 info, 2 warn and 3 error. It needs no message. */
  log(level: number, text: string): void;
  /** Fills `target` from the journalled random source. It needs no message. */
  fillRandom(target: Uint8Array): void;

  /** Performs an operation of abi/SPEC.md, such as "call" or "await", and returns its status. `options` alternates names and values. */
  operate(operation: string, name: string, data: string | Uint8Array | undefined, ...options: string[]): number;
  /** Reads a part of the last operation's answer: 0 data, 1 content type, 2 edge, 3 error, 4 id, 5 HTTP head, 6 handle. */
  readAnswerText(part: number): string;
  readAnswerBytes(): Uint8Array<ArrayBuffer>;
  /** Returns the handle of the last operation's answer, or 0. */
  readAnswerHandle(): number;
  /** Returns the `return.*` registers of the last operation's answer, as alternating full names and values. */
  readAnswerRegisters(): string[];
}
