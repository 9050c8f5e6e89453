import { LOG_LEVELS, STEP_VALIDATE, VERDICT_FAILED, VERDICT_PENDING, VERDICT_RETRY, VERDICT_SUCCEEDED, VERDICT_THROTTLED } from "./abi.ts";
import { Context, type Handler } from "./context.ts";
import { describeError, isTransient, listCauses, RetryError } from "./errors.ts";
import type { EventLoop } from "./loop.ts";

const MAX_RETRY_DELAY = 2 ** 31 - 1;

/**
 * Runs one step, and converts its return value or error to a verdict. In the sandbox it is part of the snapshot, so a
 * synchronous handler that succeeds causes no allocation and no write here.
 */
export class StepRunner {
  /** The value that failed the step. */
  error: unknown;
  #loop: EventLoop;
  #context: Context;
  #verdict: Verdict | Pending = VERDICT_SUCCEEDED;
  #step = 0;
  /** Whether the handler has returned, and the step is waiting for the operations that it did not await. */
  #isDraining = false;

  constructor(loop: EventLoop) {
    this.#loop = loop;
    this.#context = new Context(loop);
  }

  /** Implements Runtime.run. */
  run(step: Step, handler: Handler): Verdict | Pending {
    try {
      const value = handler(this.#context);
      if (typeof value !== "object" || typeof (value as PromiseLike<unknown> | null)?.then !== "function") {
        const verdict = this.#succeed(step, value);
        return this.#loop.hasStartedOperation ? VERDICT_PENDING : verdict;
      }
      this.#step = step;
      this.#verdict = VERDICT_PENDING;
      Promise.resolve(value).then(this.#handleFulfillment, this.#handleRejection);
      return VERDICT_PENDING;
    } catch (error) {
      return this.#fail(error);
    }
  }

  /** Implements Runtime.resume. */
  resume(): Verdict | Pending {
    if (this.#verdict > VERDICT_SUCCEEDED) return this.#verdict;
    const rejections = this.#loop.host.takeUnhandledRejections();
    if (rejections.length > 0) return this.#fail(rejections[0], "unhandled promise rejection: ");
    if (this.#verdict === VERDICT_SUCCEEDED && (!this.#loop.hasStartedOperation || !this.#shouldDrain())) return VERDICT_SUCCEEDED;
    try {
      if (this.#loop.dispatchNext()) return VERDICT_PENDING;
    } catch (error) {
      return this.#fail(error);
    }
    return this.#fail("the handler's promise never settles: no operation or timer is pending that could resolve it");
  }

  /** Reports whether a step whose handler has returned must wait for pending operations. Otherwise its end cancels them. */
  #shouldDrain(): boolean {
    const loop = this.#loop;
    if (!loop.hasPendingEffect()) return false;
    this.#isDraining ||= !loop.mayHaveAbandoned;
    if (this.#isDraining) return true;
    const text = "the handler returned while a call, request, fetch or host call was pending, which cancels it";
    loop.host.log(LOG_LEVELS.indexOf("warn"), `${text}: await it, or abort it with a signal`);
    return false;
  }

  #handleFulfillment = (value: unknown): void => {
    try {
      this.#verdict = this.#succeed(this.#step, value);
    } catch (error) {
      this.#fail(error);
    }
  };

  #handleRejection = (error: unknown): void => {
    this.#fail(error);
  };

  #succeed(step: number, value: unknown): Verdict {
    if (step === STEP_VALIDATE) return value === false ? this.#fail("validate returned false") : VERDICT_SUCCEEDED;
    if (value !== undefined) this.#context.setDocument(value);
    return VERDICT_SUCCEEDED;
  }

  #fail(error: unknown, prefix = ""): Verdict {
    const { host } = this.#loop;
    this.error = error;
    let verdict: Verdict = VERDICT_FAILED;
    try {
      const causes = listCauses(error);
      const retry = causes.find((cause) => cause instanceof RetryError);
      // The deepest cause with a stack is where the failure began.
      const origin = causes.findLast((cause) => cause instanceof Error && typeof cause.stack === "string") as Error | undefined;
      host.setError(prefix + (describeError(error) || "an empty string was thrown"), origin?.stack);
      if (retry?.delay) host.setRetryAfter(Math.min(retry.delay, MAX_RETRY_DELAY));
      if (retry || causes.some(isTransient)) verdict = retry?.isThrottle ? VERDICT_THROTTLED : VERDICT_RETRY;
    } catch {
      host.setError(`${prefix}an error was thrown whose properties cannot be read`);
    }
    this.#verdict = verdict;
    return verdict;
  }
}
