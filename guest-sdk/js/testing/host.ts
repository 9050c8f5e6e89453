import { type MessageHost, STATUS_OK } from "../src/abi.ts";
import { checkRegisterName, type Registers } from "./registers.ts";

export interface Answer {
  status?: number;
  data?: Uint8Array;
  contentType?: string;
  edge?: string;
  error?: string;
  id?: string;
  handle?: number;
  /** Without the prefix "return.". */
  returned?: Registers;
}

export interface Operation {
  operation: string;
  name: string;
  data: Uint8Array<ArrayBuffer>;
  /** The last value of each option. */
  options: Record<string, string>;
  /** The values of the option "pass". */
  namespaces: string[];
}

export function copyBytes(data: string | Uint8Array | undefined): Uint8Array<ArrayBuffer> {
  return typeof data === "string" ? new TextEncoder().encode(data) : new Uint8Array(data ?? []);
}

/** Implements the host's functions for one message in memory. A subclass performs the operations. */
export abstract class MemoryHost implements MessageHost {
  document = new Uint8Array();
  contentType = "";
  registers: Registers = {};
  isWritten = false;
  errorText = "";
  retryDelay = 0;
  /** A violated rule of the host. It fails the message even if the handler catches it. */
  violation: Error | undefined;
  #answer: Answer = {};

  abstract log(level: number, text: string): void;
  protected abstract perform(operation: Operation): Answer;

  abortRun(reason: string): never {
    this.violation ??= new Error(reason);
    throw this.violation;
  }

  operate(operation: string, name: string, data: string | Uint8Array | undefined, ...list: string[]): number {
    const pairs = list.flatMap((item, index) => (index % 2 === 0 ? [[item, list[index + 1]]] : []));
    const namespaces = pairs.filter(([option]) => option === "pass").map(([, value]) => value);
    this.#answer = this.perform({ operation, name, data: copyBytes(data), options: Object.fromEntries(pairs), namespaces });
    return this.#answer.status ?? STATUS_OK;
  }

  encodeUTF8 = copyBytes;
  decodeUTF8 = (bytes: Uint8Array) => new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);
  readText = () => this.decodeUTF8(this.document);
  readBytes = () => copyBytes(this.document);
  readJSON = () => JSON.parse(this.readText());
  writeJSON = () => false;
  getContentType = () => this.contentType;
  getRegister = (name: string) => (Object.hasOwn(this.registers, name) ? this.registers[name] : undefined);
  listRegisters = () => Object.keys(this.registers).sort();
  readAnswerBytes = () => copyBytes(this.#answer.data);
  readAnswerHandle = () => this.#answer.handle ?? 0;
  readAnswerRegisters = () => Object.entries(this.#answer.returned ?? {}).flatMap(([name, value]) => [`return.${name}`, value]);
  /** The test runner of Node.js fails a test that has an unhandled rejection. */
  takeUnhandledRejections = () => [];

  readAnswerText(part: number): string {
    const { contentType, edge, error, id } = this.#answer;
    return [this.decodeUTF8(this.readAnswerBytes()), contentType, edge, error, id][part] ?? "";
  }

  writeDocument(document: string | Uint8Array): void {
    this.document = copyBytes(document);
    this.isWritten = true;
  }

  setContentType(contentType: string): void {
    this.contentType = contentType;
  }

  setRegister(name: string, value: string): void {
    const reason = checkRegisterName(name);
    if (reason) this.abortRun(reason);
    this.registers = { ...this.registers, [name]: value };
  }

  setError(message: string): void {
    this.errorText = message;
  }

  setRetryAfter(milliseconds: number): void {
    this.retryDelay = milliseconds;
  }
}
