import { type MessageHost, PART_DATA, PART_ID, STATUS_NOT_FOUND, STATUS_OK } from "./abi.ts";
import { encodeDocument, isJSON, JSON_CONTENT_TYPE, parseJSON } from "./document.ts";
import { RetryError, readOperationError } from "./errors.ts";
import type { EventLoop } from "./loop.ts";
import {
  type AbortOptions,
  type CallOptions,
  type Duration,
  type EmitOptions,
  formatOptions,
  type NotifyOptions,
  parseDuration,
  type Reply,
  type RequestOptions,
  type StateOptions,
  type WaitOptions,
} from "./options.ts";
import { Data, Result } from "./result.ts";

/**
 * One step of one message. Its return value, or that of its promise, is the result: a string or a Uint8Array as it is,
 * undefined for the document unchanged, and anything else as JSON. A thrown error fails the message.
 */
export type Handler = (c: Context) => unknown;

const CALL_OPTIONS = ["pass", "contentType", "into", "timeout", "signal"];
const EMIT_OPTIONS = ["pass", "contentType", "priority", "delay", "orderKey", "waitForRoom"];
const REQUEST_OPTIONS = [...EMIT_OPTIONS, "into", "timeout", "signal", "sync", "ttl"];
const REPLY_OPTIONS = ["id", "contentType", "isSuccess", "errorMessage", "attempts", "sleepBetweenAttempts", "confirmationTimeout"];

const readResult = (host: MessageHost) => new Result(host);
const readData = (host: MessageHost) => new Data(host, host.readAnswerBytes());

/** Converts a name, a key or a register's value to text. Converting undefined or an object would merge distinct keys. */
function toText(value: unknown, parameter: string): string {
  if (typeof value === "string") return value;
  if (typeof value === "number" || typeof value === "bigint" || typeof value === "boolean") return `${value}`;
  throw new TypeError(`${parameter} must be a string, not ${value === null ? "null" : typeof value}`);
}

/** Encodes an operation's data. If `options` is given and the data becomes JSON, it adds a default content type. */
function encodeData(value: unknown, options?: string[]): string | Uint8Array | undefined {
  if (value === undefined || typeof value === "string" || value instanceof Uint8Array) return value;
  const encoded = value instanceof Data ? value.bytes() : encodeDocument(value);
  // The last value of an option applies.
  if (isJSON(value, encoded)) options?.unshift("contentType", JSON_CONTENT_TYPE);
  else if (value instanceof Result && value.contentType) options?.unshift("contentType", value.contentType);
  return encoded;
}

/**
 * Gives a handler access to one message. Data that is passed to a method is encoded as a handler's result is.
 * An operation that does not succeed throws, or rejects with, an OperationError.
 */
export class Context {
  #host: MessageHost;
  #loop: EventLoop;
  #hasContentType = false;

  constructor(loop: EventLoop) {
    this.#host = loop.host;
    this.#loop = loop;
  }

  /** Parses the document. The type `T` is not checked. */
  // biome-ignore lint/suspicious/noExplicitAny: the default of JSON.parse
  json<T = any>(): T {
    try {
      return this.#host.readJSON() as T;
    } catch {
      // This accepts a byte-order mark, and otherwise throws the same error.
      return parseJSON(this.text()) as T;
    }
  }

  /** Decodes the document as UTF-8. */
  text(): string {
    return this.#host.readText();
  }

  /** Returns a copy of the document. */
  bytes(): Uint8Array<ArrayBuffer> {
    return this.#host.readBytes();
  }

  /** Sets the result, as returning `value` does. */
  setDocument(value: unknown): void {
    // The common types call no other function, since each that runs dirties pages of the snapshot.
    let contentType: string | undefined;
    if (typeof value === "string" || value instanceof Uint8Array) {
      this.#host.writeDocument(value);
    } else if (value?.constructor === Object || value?.constructor === Array) {
      if (!this.#host.writeJSON(value)) this.#host.writeDocument(JSON.stringify(value));
      contentType = JSON_CONTENT_TYPE;
    } else {
      const options: string[] = [];
      this.#host.writeDocument(encodeData(value, options) ?? encodeDocument(value));
      contentType = options[1];
    }
    if (contentType && !this.#hasContentType) this.#host.setContentType(contentType);
  }

  /** Returns the document's media type. */
  contentType(): string {
    return this.#host.getContentType();
  }

  /** Sets the result's media type. By default it is application/json for a JSON value, and otherwise the input's. */
  setContentType(contentType: string): void {
    this.#host.setContentType(toText(contentType, "contentType"));
    this.#hasContentType = true;
  }

  register(name: string): string | undefined {
    return this.#host.getRegister(toText(name, "a register's name"));
  }

  /** Returns a copy of all the registers, including `sys.*`. */
  registers(): Record<string, string> {
    return Object.fromEntries(this.#host.listRegisters().map((name) => [name, this.register(name) ?? ""]));
  }

  /** Sets a register, for this run and the channels that it is passed to. */
  setRegister(name: string, value: string | number | boolean): void {
    this.#host.setRegister(toText(name, "a register's name"), toText(value, "a register's value"));
  }

  /** Sets `return.<name>`, which the caller reads with `result.register(name)`. */
  setReturn(name: string, value: string | number | boolean): void {
    this.setRegister(`return.${toText(name, "a register's name")}`, value);
  }

  /** Sets the named edge to take in addition to "success", replacing an earlier one. */
  setEdge(name: string): void {
    this.setRegister("return.edgename", name);
  }

  /** Returns an error to throw, which runs a queued message again after `delay`, or after the channel's back-off. */
  retry(error: unknown, delay: Duration = 0): Error {
    return new RetryError(error, parseDuration(delay, "delay"), false);
  }

  /** Returns an error to throw, which pauses the channel for `delay` and then runs the message again, without using an attempt. */
  throttle(delay: Duration): Error {
    const milliseconds = parseDuration(delay, "delay");
    return new RetryError(`throttled for ${milliseconds} ms`, milliseconds, true);
  }

  /** Runs a channel immediately. */
  call(channel: string, document?: unknown, options?: CallOptions): Promise<Result> {
    // An `async` method would add a promise and three jobs to each call.
    try {
      const list = formatOptions("call", options, CALL_OPTIONS);
      return this.#loop.start("call", toText(channel, "channel"), encodeData(document, list), list, options?.signal, readResult);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** Queues a message when this run succeeds, or at its next checkpoint, and returns its id. */
  emit(channel: string, document?: unknown, options?: EmitOptions): string {
    const list = formatOptions("emit", options, EMIT_OPTIONS);
    this.#loop.perform("emit", toText(channel, "channel"), encodeData(document, list), list);
    return this.#host.readAnswerText(PART_ID);
  }

  /** Queues a message that any node or external worker may run, and waits for its outcome unless `options.sync` is false. */
  async request(channel: string, document?: unknown, options?: RequestOptions): Promise<Result> {
    const list = formatOptions("request", options, REQUEST_OPTIONS);
    const name = toText(channel, "channel");
    const data = encodeData(document, list);
    if (options?.sync !== false) return this.#loop.start("request", name, data, [...list, "isSync", "true"], options?.signal, readResult);
    options.signal?.throwIfAborted();
    this.#loop.perform("request", name, data, list);
    return readResult(this.#host);
  }

  /** Leaves this queued message open for a reply when the handler succeeds, and returns its id. `timeout` is 24 h by default. */
  defer(timeout?: Duration): string {
    this.#loop.perform("defer", "", undefined, formatOptions("defer", { timeout }, ["timeout"]));
    return this.#host.readAnswerText(PART_ID);
  }

  /** Answers a request immediately, even if this run later fails, and waits for confirmation. */
  async reply(reply: Reply): Promise<void> {
    const { service, data, isSuccess = !reply.errorMessage, ...options } = reply;
    const list = formatOptions("reply", { ...options, isSuccess }, REPLY_OPTIONS);
    this.#loop.perform("reply", toText(service, "service"), encodeData(data, list), list);
  }

  /** Stores a notification when this run succeeds, or at its next checkpoint. */
  notify(config: string, key: string | number, data?: unknown, options?: NotifyOptions): void {
    const list = ["key", toText(key, "key"), ...formatOptions("notify", options, ["ttl", "all"])];
    this.#loop.perform("notify", toText(config, "config"), encodeData(data), list);
  }

  /** Takes the oldest notification on `key`, or rejects with the edge "timeout". In a queued message it survives restarts. */
  async wait(config: string, key: string | number, options: WaitOptions): Promise<Result> {
    const list = ["key", toText(key, "key"), ...formatOptions("wait", options, ["timeout", "signal"])];
    return this.#loop.start("wait", toText(config, "config"), undefined, list, options?.signal, readResult);
  }

  /** In a queued message, a sleep of a second or more survives restarts. */
  async sleep(duration: Duration, options?: AbortOptions): Promise<void> {
    return this.#loop.sleep(parseDuration(duration, "duration"), options?.signal);
  }

  /** Waits for the calls and HTTP requests in flight, and commits the effects so far. A retry resumes from here. */
  async checkpoint(): Promise<void> {
    this.#loop.perform("checkpoint", "");
  }

  /** Returns one of the channel's config values. */
  config(name: string): string | undefined {
    return this.#lookUp("config_get", name) ? this.#host.readAnswerText(PART_DATA) : undefined;
  }

  /** Returns one of the channel's secrets. The host redacts it from logs and errors. */
  secret(name: string): string | undefined {
    return this.#lookUp("secret_get", name) ? this.#host.readAnswerText(PART_DATA) : undefined;
  }

  /** Runs a function that the embedder has registered, and that the channel's `allow.functions` lists. */
  async hostCall(name: string, input?: unknown, options?: AbortOptions): Promise<Data> {
    return this.#loop.start("host_call", toText(name, "name"), encodeData(input), [], options?.signal, readData);
  }

  /** Reads a key of the channel's state, including this run's uncommitted writes. The channel needs `allow.state`. */
  state(key: string): Data | undefined {
    return this.#lookUp("state_get", key) ? readData(this.#host) : undefined;
  }

  /** Writes a key when this run succeeds, or at its next checkpoint. If a key that the run has read changes before then, it restarts. */
  setState(key: string, value: unknown, options?: StateOptions): void {
    this.#loop.perform(
      "state_set",
      toText(key, "key"),
      encodeData(value) ?? encodeDocument(value),
      formatOptions("setState", options, ["ttl"]),
    );
  }

  deleteState(key: string): void {
    this.#loop.perform("state_delete", toText(key, "key"));
  }

  /** Calls `setState` and returns true if the key holds the encoding of `expected`, where undefined means that it is absent. */
  compareAndSetState(key: string, expected: unknown, value: unknown, options?: StateOptions): boolean {
    const current = this.state(key)?.bytes();
    const encoded = encodeData(expected);
    const bytes = typeof encoded === "string" ? this.#host.encodeUTF8(encoded) : encoded;
    if (current?.length !== bytes?.length || current?.some((byte, index) => byte !== bytes?.[index])) return false;
    this.setState(key, value, options);
    return true;
  }

  /** Adds a row to the message's results file. If `record` is an object, its keys are the file's columns. */
  rejectRecord(line: number, record: unknown, reason: string): void {
    this.#loop.perform("record_error", toText(reason, "reason"), encodeData(record), ["line", toText(line, "line")]);
  }

  /** In `handleResults`, gives the outcome of the message's last attempt, and rejects if that failed. */
  async taskResult(): Promise<Result> {
    this.#loop.perform("task_result", "");
    return readResult(this.#host);
  }

  /** In `handleResults`, returns the CSV file of rejected records. It is empty if there are none. */
  resultsFile(): Data {
    this.#loop.perform("task_result", "results");
    return readData(this.#host);
  }

  /** In `handleResults`, makes the outcome a success. A failed attempt's effects remain discarded. */
  markSucceeded(): void {
    this.#loop.perform("outcome_set", "success");
  }

  /** In `handleResults`, makes the outcome a failure, and discards the attempt's effects. */
  markFailed(reason: string): void {
    this.#loop.perform("outcome_set", "fail_operation", toText(reason, "reason"));
  }

  /** Performs an operation that reads a value, and reports whether the value exists. */
  #lookUp(operation: string, name: string): boolean {
    const status = this.#host.operate(operation, toText(name, "name"), undefined);
    if (status !== STATUS_OK && status !== STATUS_NOT_FOUND) throw readOperationError(this.#host, operation, name, status);
    return status === STATUS_OK;
  }
}
