// The Fetch standard over the operation "http". A body is always in memory: there are no streams.

import { PART_HEAD } from "../abi.ts";
import { JSON_CONTENT_TYPE, viewBytes } from "../document.ts";
import { convertFetchError } from "../errors.ts";
import { Data } from "../result.ts";
import { AbortSignal } from "./events.ts";
import { addReceivedField, Headers, requireToken } from "./headers.ts";
import { host, loop } from "./sandbox.ts";
import { URL, URLSearchParams } from "./url.ts";

type Content = string | Uint8Array | undefined;

const NULL_BODY_STATUSES = [204, 205, 304];
const STANDARD_METHODS = ["DELETE", "GET", "HEAD", "OPTIONS", "POST", "PUT"];

/** Returns the content of `body`, which it marks as used unless `isPeek`. */
let takeContent: (body: Body, isPeek?: boolean) => Content;
let setContent: (body: Body, content: Content) => void;

class Body {
  readonly headers: Headers;
  #content: Content;
  #isUsed = false;

  static {
    takeContent = (body, isPeek) => {
      if (body.#isUsed) throw new TypeError("the body has already been read");
      body.#isUsed = !isPeek && body.#content !== undefined;
      return body.#content;
    };
    setContent = (body, content) => {
      body.#content = content;
    };
  }

  constructor(content: unknown, headers: unknown) {
    this.headers = new Headers(headers);
    if (content === undefined || content === null) return;
    // Converting a result to text would corrupt a binary document.
    const bytes = content instanceof Data ? content.bytes() : viewBytes(content);
    this.#content = bytes?.slice() ?? `${content}`;
    if (bytes || this.headers.has("content-type")) return;
    this.headers.set(
      "content-type",
      `${content instanceof URLSearchParams ? "application/x-www-form-urlencoded" : "text/plain"};charset=UTF-8`,
    );
  }

  get body(): null {
    if (this.#content === undefined) return null;
    throw new TypeError("a Sluice script has no ReadableStream: read a body with text(), json(), bytes() or arrayBuffer()");
  }

  get bodyUsed(): boolean {
    return this.#isUsed;
  }

  async bytes(): Promise<Uint8Array> {
    const content = takeContent(this) ?? "";
    return typeof content === "string" ? host.encodeUTF8(content) : content;
  }

  async arrayBuffer(): Promise<ArrayBufferLike> {
    return (await this.bytes()).buffer;
  }

  async text(): Promise<string> {
    const text = host.decodeUTF8(await this.bytes());
    return text[0] === "\ufeff" ? text.slice(1) : text;
  }

  async json(): Promise<unknown> {
    return JSON.parse(await this.text());
  }

  async blob(): Promise<never> {
    throw new TypeError("a Sluice script has no Blob: use bytes()");
  }

  async formData(): Promise<never> {
    throw new TypeError("a Sluice script has no FormData: use new URLSearchParams(await body.text())");
  }
}

interface RequestOptions {
  method?: string;
  headers?: unknown;
  body?: unknown;
  redirect?: string;
  signal?: AbortSignal | null;
}

export class Request extends Body {
  readonly url: string;
  readonly method: string;
  readonly redirect: string;
  readonly signal: AbortSignal;

  constructor(input: unknown, init?: RequestOptions) {
    const source = input instanceof Request ? input : undefined;
    super(init?.body, init?.headers ?? source?.headers);
    const url = new URL(source?.url ?? input);
    if (url.username || url.password) throw new TypeError("a request's URL cannot include credentials: send an Authorization header");
    const method = requireToken(`${init?.method ?? source?.method ?? "GET"}`, "HTTP method");
    this.url = url.href;
    this.method = STANDARD_METHODS.find((name) => name === method.toUpperCase()) ?? method;
    this.redirect = init?.redirect ?? source?.redirect ?? "follow";
    this.signal = (init?.signal === undefined ? source?.signal : init.signal) ?? new AbortSignal();
    if (source && takeContent(this, true) === undefined) setContent(this, takeContent(source));
    if ((this.method === "GET" || this.method === "HEAD") && takeContent(this, true) !== undefined) {
      throw new TypeError(`a ${this.method} request cannot have a body`);
    }
  }

  clone(): Request {
    const { url, method, headers, redirect, signal } = this;
    const request = new Request(url, { method, headers, redirect, signal });
    setContent(request, takeContent(this, true)?.slice());
    return request;
  }
}

interface ResponseOptions {
  status?: number;
  statusText?: string;
  headers?: unknown;
}

export class Response extends Body {
  status: number;
  statusText: string;
  type = "default";
  url = "";

  constructor(body?: unknown, init?: ResponseOptions) {
    super(body, init?.headers);
    this.status = Math.trunc(init?.status ?? 200);
    this.statusText = `${init?.statusText ?? ""}`;
    if (!(this.status >= 200 && this.status <= 599)) throw new RangeError(`the status is ${init?.status}: use 200 to 599`);
    if (NULL_BODY_STATUSES.includes(this.status) && takeContent(this, true) !== undefined) {
      throw new TypeError(`a response with status ${this.status} cannot have a body`);
    }
  }

  static json(value: unknown, init?: ResponseOptions): Response {
    const text = JSON.stringify(value);
    if (text === undefined) throw new TypeError(`a value of type ${typeof value} cannot be converted to JSON`);
    const headers = new Headers(init?.headers);
    if (!headers.has("content-type")) headers.set("content-type", JSON_CONTENT_TYPE);
    return new Response(text, { ...init, headers });
  }

  static redirect(url: unknown, status = 302): Response {
    if (![301, 302, 303, 307, 308].includes(status)) throw new RangeError(`${status} is not the status of a redirect`);
    return new Response(null, { status, headers: { location: new URL(url).href } });
  }

  static error(): Response {
    return Object.assign(new Response(), { status: 0, type: "error" });
  }

  get ok(): boolean {
    return this.status >= 200 && this.status <= 299;
  }

  clone(): Response {
    const { status, statusText, type, url, headers } = this;
    const response = Object.assign(new Response(null, { headers }), { status, statusText, type, url });
    setContent(response, takeContent(this, true)?.slice());
    return response;
  }
}

/** Reads the answer of the last operation as the response to a request. */
function readResponse(method: string, url: string): Response {
  const [statusLine, ...lines] = host.readAnswerText(PART_HEAD).split("\n");
  const status = Number(statusLine);
  const response = Object.assign(new Response(), { status, statusText: host.getStatusText(status), type: "basic", url });
  for (const line of lines) {
    const index = line.indexOf(":");
    addReceivedField(response.headers, line.slice(0, index), line.slice(index + 2));
  }
  if (method !== "HEAD" && !NULL_BODY_STATUSES.includes(status)) setContent(response, host.readAnswerBytes());
  return response;
}

export async function fetch(input: unknown, init?: RequestOptions): Promise<Response> {
  const request = new Request(input, init);
  const { method, headers, redirect } = request;
  if (redirect !== "follow") throw new TypeError(`redirect: "${redirect}" is not supported: Sluice follows redirects within allow.hosts`);
  if (!headers.has("accept")) headers.set("accept", "*/*");
  const options = ["method", method];
  for (const [name, value] of headers) {
    // The host decompresses a response only if it negotiated the encoding itself.
    if (name !== "accept-encoding" || value === "identity") options.push("header", `${name}: ${value}`);
  }
  const url = request.url.split("#")[0];
  const signal = request.signal as unknown as globalThis.AbortSignal;
  return loop.start("http", url, takeContent(request), options, signal, () => readResponse(method, url)).catch(convertFetchError);
}
