import { type MessageHost, PART_CONTENT_TYPE, PART_EDGE, PART_ID } from "./abi.ts";
import { parseJSON } from "./document.ts";

/** A document or a stored value. */
export class Data {
  #host: Pick<MessageHost, "decodeUTF8">;
  #bytes: Uint8Array<ArrayBuffer>;

  constructor(host: Pick<MessageHost, "decodeUTF8">, bytes: Uint8Array<ArrayBuffer>) {
    this.#host = host;
    this.#bytes = bytes;
  }

  bytes(): Uint8Array<ArrayBuffer> {
    return this.#bytes;
  }

  /** Decodes the bytes as UTF-8. */
  text(): string {
    return this.#host.decodeUTF8(this.#bytes);
  }

  /** Parses the bytes as JSON. The type `T` is not checked. */
  // biome-ignore lint/suspicious/noExplicitAny: the default of JSON.parse
  json<T = any>(): T {
    return parseJSON(this.text()) as T;
  }

  /** Equals `text()`, so that a result can be part of a template, or the body of a `fetch`. */
  toString(): string {
    return this.text();
  }

  /** Equals `json()`, so that a result can be returned or sent as part of a JSON document. */
  toJSON(): unknown {
    return this.json();
  }
}

/** The successful outcome of a call, a request, a wait or a task. */
export class Result extends Data {
  readonly contentType: string;
  /** "success", and then the callee's named edge if it set one. */
  readonly edges: string[];
  /** The id of a request, or "". */
  readonly id: string;
  #registers: string[];

  /** Reads the answer of the last operation. */
  constructor(host: MessageHost) {
    super(host, host.readAnswerBytes());
    const edge = host.readAnswerText(PART_EDGE);
    this.contentType = host.readAnswerText(PART_CONTENT_TYPE);
    this.edges = edge ? ["success", edge] : ["success"];
    this.id = host.readAnswerText(PART_ID);
    this.#registers = host.readAnswerRegisters();
  }

  hasEdge(edge: string): boolean {
    return this.edges.includes(edge);
  }

  /** Returns the value that the callee set with `setReturn(name, value)`. The prefix "return." is optional. */
  register(name: string): string | undefined {
    for (const fullName of [`return.${name}`, name]) {
      for (let index = 0; index < this.#registers.length; index += 2) {
        if (this.#registers[index] === fullName) return this.#registers[index + 1];
      }
    }
    return undefined;
  }
}
