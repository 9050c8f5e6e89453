import { AsyncLocalStorage } from "node:async_hooks";
import * as abi from "../src/abi.ts";
import { encodeDocument, isJSON, JSON_CONTENT_TYPE } from "../src/document.ts";
import { convertFetchError } from "../src/errors.ts";
import type { Handler } from "../src/index.ts";
import { EventLoop } from "../src/loop.ts";
import { Data } from "../src/result.ts";
import { StepRunner } from "../src/step.ts";
import { type Answer, copyBytes, MemoryHost, type Operation } from "./host.ts";
import { filterRegisters, listReturned, passRegisters, receiveRegisters } from "./registers.ts";
import { type Completion, Scheduler } from "./scheduler.ts";
import type { Outcome, OutcomeFields, RunOptions, SentMessage } from "./types.ts";

/** The task whose handler is running. */
export const currentTask = new AsyncLocalStorage<Task>();

const MAX_CALL_DEPTH = 32;
const VALIDATE_OPERATIONS = ["call", "config_get", "secret_get", "state_get", "await", "cancel"];
const PROCESS_ONLY_OPERATIONS = ["defer", "record_error", "wait", "checkpoint"];
const FAILURE_EDGES: readonly string[] = abi.STATUS_EDGES.slice(1);

/** What a run shares with its stubs. It is not rolled back. */
interface Environment extends Pick<Outcome, "logs" | "replies" | "waits" | "emitted" | "notified"> {
  options: RunOptions;
  lastID: number;
}

const refuse = (error: string, status = abi.STATUS_FAILED): Answer => ({ status, error });
const refuseMissingStub = (option: string, name: string) => refuse(`there is no stub "${name}": add it to ${option}`, abi.STATUS_NOT_FOUND);
const getOwn = <T>(record: Record<string, T> | undefined, name: string) =>
  record && Object.hasOwn(record, name) ? record[name] : undefined;
const getTimeout = ({ options }: Operation) => Number.parseFloat(options.timeout ?? "Infinity");

function convertToAnswer(outcome: Outcome, canRetry: boolean): Answer {
  if (outcome.error) return refuse(outcome.error.message, canRetry && outcome.retry ? abi.STATUS_RETRY : abi.STATUS_FAILED);
  return { data: outcome.bytes(), contentType: outcome.contentType, edge: outcome.edges[1], returned: outcome.returned };
}

/** One run of a handler or of a stub. */
export class Task extends MemoryHost {
  readonly environment: Environment;
  readonly scheduler: Scheduler;
  readonly loop = new EventLoop(this, () => this.scheduler.now);
  /** The outcome that `markSucceeded` or `markFailed` set. */
  outcomeOverride: { error?: Error } | undefined;
  #step: Step;
  #depth = 0;
  #attempt: Outcome | undefined;
  #state: Record<string, Data> = {};
  #committedState = this.#state;
  #staged: Pick<Outcome, "emitted" | "notified"> = { emitted: [], notified: [] };
  #rejected: Outcome["rejected"] = [];
  #isDeferred = false;
  #commitsWhenBlocked = false;
  /** The stub of the `fetch` that is starting. */
  #fetchStub: Handler | undefined;

  private constructor(environment: Environment, step: Step, now: number) {
    super();
    this.environment = environment;
    this.scheduler = new Scheduler(now);
    this.#step = step;
  }

  static createRoot(step: Step, options: RunOptions, attempt?: Outcome): Task {
    const task = new Task({ options, lastID: 0, logs: [], replies: [], waits: [], emitted: [], notified: [] }, step, Date.now());
    const document = encodeDocument(options.document ?? "");
    task.document = copyBytes(document);
    task.contentType = options.contentType ?? (isJSON(options.document ?? "", document) ? JSON_CONTENT_TYPE : "");
    const system = {
      "sys.id": "test",
      "sys.channel": "test",
      "sys.attempt": "1",
      "sys.tenant": "default",
      "sys.created": new Date().toJSON(),
    };
    task.registers = { ...system, ...filterRegisters(options.registers ?? {}, (namespace) => namespace !== "return") };
    const entries = Object.entries(options.state ?? {}).map(([key, value]) => [key, new Data(task, copyBytes(encodeDocument(value)))]);
    task.#state = task.#committedState = Object.fromEntries(entries);
    task.#attempt = attempt;
    return task;
  }

  async run(handler: Handler): Promise<Outcome> {
    const startTime = this.scheduler.now;
    const runner = new StepRunner(this.loop);
    let verdict = currentTask.run(this, () => runner.run(this.#depth === 0 ? this.#step : abi.STEP_PROCESS, handler));
    // As the engine does, run the promise jobs that a synchronous handler left.
    if (verdict === abi.VERDICT_SUCCEEDED) verdict = abi.VERDICT_PENDING;
    while (verdict === abi.VERDICT_PENDING && !this.violation) {
      await this.scheduler.settle();
      verdict = currentTask.run(this, () => runner.resume());
    }
    const returned = listReturned(this.registers);
    if (FAILURE_EDGES.includes(returned.edgename)) this.violation ??= new Error(`return.edgename cannot be "${returned.edgename}"`);
    const error = this.violation ?? (verdict === abi.VERDICT_SUCCEEDED ? undefined : new Error(this.errorText, { cause: runner.error }));
    const isRoot = this.#depth === 0;
    if (!error && isRoot) this.#commit();
    const { logs, replies, waits } = this.environment;
    const { emitted, notified } = isRoot ? this.environment : this.#staged;
    return this.createOutcome(error ? new Uint8Array() : this.document, {
      ...{ error, logs, replies, waits, emitted, notified },
      contentType: this.contentType,
      returned: error ? {} : returned,
      retry:
        verdict >= abi.VERDICT_RETRY && !this.violation
          ? { delay: this.retryDelay, isThrottle: verdict === abi.VERDICT_THROTTLED }
          : undefined,
      rejected: this.#rejected,
      isDeferred: this.#isDeferred && !error,
      state: this.#committedState,
      elapsed: this.scheduler.now - startTime,
    });
  }

  createOutcome(document: Uint8Array<ArrayBuffer>, fields: OutcomeFields): Outcome {
    const namedEdge = fields.returned.edgename || (fields.rejected.length > 0 && "partial");
    const edges = fields.error ? ["fail_operation"] : [...new Set(["success", namedEdge || "success"])];
    return Object.assign(new Data(this, document), fields, { edges, hasEdge: (edge: string) => edges.includes(edge) });
  }

  override log(level: number, text: string): void {
    this.environment.logs.push({ level: abi.LOG_LEVELS[level], text });
  }

  async fetch(input: RequestInfo | URL, init?: RequestInit): Promise<Response> {
    const request = new Request(input, init);
    const stub = this.environment.options.fetch;
    let response: Response;
    this.#fetchStub =
      stub &&
      (async (c) => {
        try {
          response = await stub(request);
        } catch (error) {
          throw c.retry(error);
        }
      });
    return this.loop.start("http", request.url, undefined, [], request.signal, () => response).catch(convertFetchError);
  }

  protected override perform(request: Operation): Answer {
    const { operation, name, options } = request;
    const stubs = this.environment.options;
    const refusal = this.#checkStep(request);
    if (refusal) return refusal;
    switch (operation) {
      case "await":
        if (this.#commitsWhenBlocked || Number.parseFloat(options.timerDuration) >= 1000) this.#commit();
        return this.scheduler.deliverNext(getTimeout(request));
      case "cancel":
        return this.scheduler.cancel(Number(name));
      case "checkpoint":
        this.#commit();
        return {};
      case "call":
        return this.#startStub(request, "channels", getOwn(stubs.channels, name));
      case "host_call":
        return this.#startStub(request, "functions", getOwn(stubs.functions, name));
      case "http":
        return this.#fetchStub ? this.#startStub(request, "fetch", this.#fetchStub) : refuse("there is no stub: set the option fetch");
      case "wait":
        return this.#startWait(request);
      case "request":
      case "emit":
        if (options.isSync) return this.#startStub(request, "channels", getOwn(stubs.channels, name));
        return this.#record(request, "channels", this.#staged.emitted);
      case "notify":
        return this.#record(request, "notifications", this.#staged.notified);
      case "reply":
        return this.#record(request, "channels", this.environment.replies);
      case "defer":
        this.#isDeferred = true;
        return { id: this.registers["sys.id"] };
      case "config_get":
      case "secret_get":
      case "state_get": {
        const value =
          operation === "state_get"
            ? getOwn(this.#state, name)?.bytes()
            : getOwn(operation === "config_get" ? stubs.config : stubs.secrets, name);
        return value === undefined ? { status: abi.STATUS_NOT_FOUND } : { data: copyBytes(value) };
      }
      case "state_set":
      case "state_delete":
        this.#state = { ...this.#state, [name]: new Data(this, request.data) };
        if (operation === "state_delete") delete this.#state[name];
        return {};
      case "record_error":
        this.#rejected.push({ line: Number(options.line), record: new Data(this, request.data), reason: name });
        return {};
      case "task_result":
        return name ? { data: copyBytes(stubs.resultsFile) } : this.#receive(request, convertToAnswer(this.#attempt as Outcome, false));
      case "outcome_set":
        this.outcomeOverride = name === "success" ? {} : { error: new Error(this.decodeUTF8(request.data)) };
        return {};
      default:
        return this.abortRun(`the test host does not implement the operation ${operation}`);
    }
  }

  /** Returns the refusal of an operation that the current step may not use. */
  #checkStep({ operation, options }: Operation): Answer | undefined {
    if (this.#step === abi.STEP_VALIDATE && !VALIDATE_OPERATIONS.includes(operation)) {
      return refuse(`validation may have no effects: leave ${operation} to the default export`);
    }
    if (this.#step === abi.STEP_HANDLE_RESULTS && (PROCESS_ONLY_OPERATIONS.includes(operation) || options.isSync)) {
      return refuse(`${operation} is not available in handleResults: use it in the default export`);
    }
    if (!this.#attempt && (operation === "task_result" || operation === "outcome_set"))
      this.abortRun(`${operation} is only for handleResults`);
    return undefined;
  }

  #commit(): void {
    this.environment.emitted.push(...this.#staged.emitted.splice(0));
    this.environment.notified.push(...this.#staged.notified.splice(0));
    this.#committedState = this.#state;
    this.#commitsWhenBlocked = false;
  }

  #record({ name, data, options, namespaces }: Operation, stubsOption: "channels" | "notifications", list: SentMessage[]): Answer {
    if (getOwn(this.environment.options[stubsOption], name) === undefined) return refuseMissingStub(stubsOption, name);
    list.push(Object.assign(new Data(this, data), { name, options, registers: passRegisters(this.registers, namespaces) }));
    return { id: `test-${++this.environment.lastID}` };
  }

  /** Fills the response namespace from `answer`, and returns it. */
  #receive({ options }: Operation, answer: Answer): Answer {
    this.registers = receiveRegisters(this.registers, options.into ?? "called", answer.returned ?? {});
    return answer;
  }

  #createStubTask({ name, data, options, namespaces }: Operation): Task {
    const task = new Task(this.environment, this.#step === abi.STEP_VALIDATE ? abi.STEP_VALIDATE : abi.STEP_PROCESS, this.scheduler.now);
    const system = filterRegisters(this.registers, (namespace) => namespace === "sys");
    task.registers = { ...system, "sys.channel": name, ...passRegisters(this.registers, namespaces) };
    task.document = data;
    task.contentType = options.contentType ?? "";
    task.#depth = this.#depth + 1;
    return task;
  }

  /** Starts an operation that `stub` answers. `stubsOption` names the option that lacks it. */
  #startStub(request: Operation, stubsOption: string, stub: Handler | null | undefined): Answer {
    if (!stub) return refuseMissingStub(stubsOption, request.name);
    if (this.#depth === MAX_CALL_DEPTH) return refuse(`calls are nested past the depth limit of ${MAX_CALL_DEPTH}`);
    const task = this.#createStubTask(request);
    const isRequest = request.operation === "request";
    const id = isRequest ? `test-${++this.environment.lastID}` : "";
    this.#commitsWhenBlocked ||= isRequest;
    return this.scheduler.start(async () => {
      const outcome = await task.run(stub);
      if (outcome.elapsed > getTimeout(request) || (isRequest && (outcome.isDeferred || outcome.retry))) return createTimeout(request, id);
      const deliver = () => {
        const effects = isRequest ? this.environment : this.#staged;
        if (!outcome.error) {
          effects.emitted.push(...outcome.emitted);
          effects.notified.push(...outcome.notified);
        }
        const answer = { ...convertToAnswer(outcome, !isRequest), id };
        return stubsOption === "channels" ? this.#receive(request, answer) : answer;
      };
      return { duration: outcome.elapsed, deliver };
    });
  }

  #startWait(request: Operation): Answer {
    const stub = getOwn(this.environment.options.notifications, request.name);
    if (stub === undefined) return refuseMissingStub("notifications", request.name);
    if (!request.options.timeout) return refuse("a wait needs the option timeout");
    const task = this.#createStubTask(request);
    task.registers["sys.key"] = request.options.key;
    this.environment.waits.push({ config: request.name, key: request.options.key, timeout: getTimeout(request) });
    this.#commitsWhenBlocked = true;
    return this.scheduler.start(async () => {
      const outcome = await task.run(stub ?? (() => undefined));
      if (outcome.elapsed > getTimeout(request) || !(task.isWritten || outcome.error)) return createTimeout(request, "");
      return { duration: outcome.elapsed, deliver: () => convertToAnswer(outcome, false) };
    });
  }
}

/** The default timeout of a queued message's request, in milliseconds. */
const DEFAULT_REQUEST_TIMEOUT = 24 * 3_600_000;

function createTimeout(request: Operation, id: string): Completion {
  const duration = request.options.timeout ? getTimeout(request) : DEFAULT_REQUEST_TIMEOUT;
  return { duration, deliver: () => ({ ...refuse(`there was no result within ${duration} ms`, abi.STATUS_TIMEOUT), id }) };
}
