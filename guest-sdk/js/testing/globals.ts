// Redirects the globals of Node.js to the task whose handler is running. Outside a handler, they are unchanged.

import { format } from "node:util";
import { currentTask, type Task } from "./task.ts";

/** Makes `target[name]` call `replacement` while a handler runs. `callOriginal` forwards the call. */
// biome-ignore lint/suspicious/noExplicitAny: each function has its own parameters
function intercept(target: object, name: string, replacement: (task: Task, args: any[], callOriginal: () => any) => unknown): void {
  const proxy = new Proxy(Reflect.get(target, name), {
    apply(original, self, args) {
      const task = currentTask.getStore();
      const callOriginal = () => Reflect.apply(original, self, args);
      return task ? replacement(task, args, callOriginal) : callOriginal();
    },
  });
  Reflect.set(target, name, proxy);
}

export function installGlobals(): void {
  intercept(globalThis, "fetch", (task, [input, init]) => task.fetch(input, init));
  for (const [suffix, repeats] of Object.entries({ Timeout: false, Interval: true })) {
    intercept(globalThis, `set${suffix}`, (task, [callback, delay, ...args]) => task.loop.setTimer(callback, delay, args, repeats));
    intercept(globalThis, `clear${suffix}`, (task, [id]) => task.loop.timers.clear(Number(id)));
  }
  intercept(AbortSignal, "timeout", (task, [delay]) => {
    const controller = new AbortController();
    task.loop.setTimer(
      () => controller.abort(new DOMException("The operation was aborted due to timeout", "TimeoutError")),
      delay,
      [],
      false,
    );
    return controller.signal;
  });
  for (const name of ["race", "any"]) {
    intercept(Promise, name, (task, _, callOriginal) => {
      task.loop.mayHaveAbandoned = true;
      return callOriginal();
    });
  }
  for (const name of ["digest", "importKey", "exportKey", "sign", "verify"]) {
    intercept(crypto.subtle, name, (task, _, callOriginal) => task.scheduler.trackNativeWork(callOriginal()));
  }
  for (const name of ["debug", "log", "info", "warn", "error"]) {
    intercept(
      console,
      name,
      (task, args) => void task.environment.logs.push({ level: name === "log" ? "info" : name, text: format(...args) }),
    );
  }
  intercept(Date, "now", (task) => task.scheduler.now);
  globalThis.Date = new Proxy(Date, {
    construct: (original, args, type) => Reflect.construct(original, args.length ? args : [Date.now()], type),
  });
}
