// The entry point of the prelude, which the engine evaluates before a script.

import { STEP_HANDLE_RESULTS, STEP_PROCESS, STEP_VALIDATE } from "./abi.ts";
import type { Handler } from "./context.ts";
import { OperationError } from "./errors.ts";
import { StepRunner } from "./step.ts";
import { installGlobals } from "./web/globals.ts";
import { host, loop, markLoaded } from "./web/sandbox.ts";

const STEP_EXPORTS = [
  [STEP_PROCESS, "default"],
  [STEP_VALIDATE, "validate"],
  [STEP_HANDLE_RESULTS, "handleResults"],
] as const;

let runner = new StepRunner(loop);
/** Indexed by step. */
const handlers: Handler[] = [];

installGlobals();
host.setRuntime({
  exports: { OperationError },
  load(namespace) {
    let steps = 0;
    for (const [step, name] of STEP_EXPORTS) {
      const handler = namespace[name];
      if (handler === undefined) {
        if (step === STEP_PROCESS) throw new TypeError("the script has no default export: add `export default function (c) { ... }`");
        continue;
      }
      if (typeof handler !== "function") throw new TypeError(`the export "${name}" must be a function, not ${typeof handler}`);
      handlers[step] = handler as Handler;
      steps |= step;
    }
    markLoaded();
    return steps;
  },
  run: (step) => runner.run(step, handlers[step]),
  resume: () => runner.resume(),
  finishSample() {
    runner = new StepRunner(loop);
    loop.mayHaveAbandoned = false;
    return loop.timers.isEmpty ? 0 : 1;
  },
});
