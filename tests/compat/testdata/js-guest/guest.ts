// The JavaScript guest of the compatibility suite. See ../../README.md.

import { type Context, type Data, OperationError, type Result } from "sluice";

export default (c: Context) => runAction(c, "process");
export const validate = (c: Context) => runAction(c, "validate");
export const handleResults = (c: Context) => runAction(c, "results");

async function runAction(c: Context, step: string): Promise<void> {
  const action = c.register(step);
  const name = c.register("name") ?? "";
  switch (action) {
    case undefined:
      return;
    case "echo":
      c.setDocument(new Uint8Array([...c.bytes(), "!".charCodeAt(0)]));
      c.setReturn("type", c.contentType());
      c.setContentType(name);
      c.setReturn("names", `${Object.keys(c.registers()).join("\n")}\n`);
      break;
    case "set":
      c.setRegister(name, c.text());
      break;
    case "log":
      console.warn(c.text());
      break;
    case "fail":
      throw c.text();
    case "retry":
      throw c.retry(c.text(), 1);
    case "panic":
      throw new Error(c.text());
    case "wasi": {
      await c.sleep(20);
      const words = crypto.getRandomValues(new BigUint64Array(3));
      words[0] = BigInt(Date.now()) * 1_000_000n;
      c.setDocument(words);
      break;
    }
    default:
      c.setReturn("status", "success");
      try {
        const data = await runOperation(c, action, name);
        if (data?.length) c.setDocument(data);
      } catch (error) {
        reportFailure(c, error);
      }
  }
  const shown = c.register(c.register("show") ?? "");
  if (shown !== undefined) c.setReturn("shown", shown);
}

function reportFailure(c: Context, error: unknown): void {
  if (error instanceof DOMException && error.name === "TimeoutError") c.setReturn("status", "retry");
  else if (error instanceof OperationError) c.setReturn("status", error.isTransient ? "retry" : error.edge);
  else throw error;
  c.setReturn("error", error.message);
}

/** Returns the `option.*` registers, with the types that the SDK expects. */
// biome-ignore lint/suspicious/noExplicitAny: each operation has its own options
function readOptions(c: Context): any {
  const entries = Object.entries(c.registers()).filter(([name]) => name.startsWith("option."));
  const convert = (name: string, value: string) =>
    name === "option.pass" ? [value] : /^(true|false|\d+)$/.test(value) ? JSON.parse(value) : value;
  return Object.fromEntries(entries.map(([name, value]) => [name.slice("option.".length), convert(name, value)]));
}

/** Performs an operation, and returns the data of its answer. */
async function runOperation(c: Context, operation: string, name: string): Promise<string | Uint8Array | undefined> {
  const data = c.bytes();
  const { key = "", isSync = false, ...options } = readOptions(c);
  const report = (result: Result): Uint8Array => {
    c.setReturn("type", result.contentType);
    c.setReturn("edge", result.edges[1] ?? "");
    c.setReturn("id", result.id);
    return result.bytes();
  };
  const getBytes = (value: Data | undefined) => value?.bytes();
  switch (operation) {
    case "call":
      return report(await c.call(name, data, options));
    case "request":
      return report(await c.request(name, data, { ...options, sync: isSync }));
    case "wait":
      return report(await c.wait(name, key, options));
    case "race": {
      const controller = new AbortController();
      const { signal } = controller;
      const first = Promise.race([c.call(name, data, { signal }), c.wait("signals", "race", { timeout: "1h", signal })]);
      const result = await first.finally(() => controller.abort());
      c.setReturn("own", result.register("count") ?? "");
      return report(result);
    }
    case "task_result":
      return name === "results" ? getBytes(c.resultsFile()) : report(await c.taskResult());
    case "config_get":
      return c.config(name);
    case "secret_get":
      return c.secret(name);
    case "state_get":
      return getBytes(c.state(name));
    case "host_call":
      return getBytes(await c.hostCall(name, data));
    case "http": {
      const response = await fetch(name, {
        method: options.method,
        headers: options.header && [options.header.split(": ")],
        body: options.method && data,
        signal: options.timeout && AbortSignal.timeout(Number.parseInt(options.timeout, 10)),
      });
      // Headers joins the values of a repeated name.
      const lines = [...response.headers].flatMap(([field, values]) => values.split(", ").map((value) => `${field}: ${value}`));
      c.setReturn("head", [response.status, ...lines].join("\n"));
      return response.bytes();
    }
    case "emit":
      return void c.emit(name, data, options);
    case "reply":
      return void (await c.reply({ service: name, data, ...options }));
    case "defer":
      return void c.defer(options.timeout);
    case "notify":
      return void c.notify(name, key, data, options);
    case "checkpoint":
      return void (await c.checkpoint());
    case "record_error":
      return void c.rejectRecord(options.line, data, name);
    case "outcome_set":
      return void (name === "success" ? c.markSucceeded() : c.markFailed(c.text()));
    case "state_set":
      return void c.setState(name, data, options);
    case "state_delete":
      return void c.deleteState(name);
  }
  throw new Error(`no action ${operation}`);
}
