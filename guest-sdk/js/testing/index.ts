// The module "sluice/testing", which runs a handler under `node --test` with stubs for everything outside it.
//
// It uses the same Context and event loop as the sandbox, on a simulated clock. It does not enforce limits, replay, or reset
// globals between runs, and the web APIs are those of Node.js.

import { STEP_HANDLE_RESULTS, STEP_PROCESS, STEP_VALIDATE } from "../src/abi.ts";
import type { Handler } from "../src/index.ts";
import { installGlobals } from "./globals.ts";
import { Task } from "./task.ts";
import type { Outcome, RunOptions } from "./types.ts";

export type { Outcome, RunOptions, SentMessage } from "./types.ts";

installGlobals();

/** Runs `handler` as the process step. It resolves even if the handler fails: check `outcome.error`. */
export function run(handler: Handler, options: RunOptions = {}): Promise<Outcome> {
  return Task.createRoot(STEP_PROCESS, options).run(handler);
}

/** Runs `handler` as the validate step, which may have no effects. `outcome.error` is set if it rejects the message. */
export function validate(handler: Handler, options: RunOptions = {}): Promise<Outcome> {
  return Task.createRoot(STEP_VALIDATE, options).run(handler);
}

/** Runs `handler` after `attempt`, which `run` returned, and gives the final outcome. If `handler` fails, that is `attempt`. */
export async function handleResults(handler: Handler, attempt: Outcome, options: RunOptions = {}): Promise<Outcome> {
  const task = Task.createRoot(STEP_HANDLE_RESULTS, options, attempt);
  const outcome = await task.run(handler);
  const logs = [...attempt.logs, ...outcome.logs];
  if (outcome.error) {
    logs.push({ level: "warn", text: `handleResults failed, so the default applies: ${outcome.error.message}` });
    return task.createOutcome(attempt.bytes(), { ...attempt, logs });
  }
  const error = task.outcomeOverride ? task.outcomeOverride.error : attempt.error;
  const returned = { ...attempt.returned, ...outcome.returned };
  const result = task.isWritten ? outcome : attempt;
  const keepsEffects = !error || attempt.error;
  return task.createOutcome(result.bytes(), {
    ...outcome,
    error,
    returned,
    logs,
    contentType: result.contentType,
    rejected: attempt.rejected,
    emitted: [...(keepsEffects ? attempt.emitted : []), ...outcome.emitted],
    notified: [...(keepsEffects ? attempt.notified : []), ...outcome.notified],
  });
}
