import { host, listPairs, PairIterable } from "./sandbox.ts";

type Pair = [name: string, value: string];

const toUSVString = (value: unknown) => `${value}`.toWellFormed();

function decodeComponent(text: string): string {
  const spaced = text.replaceAll("+", " ");
  return spaced.includes("%") ? host.decodePercent(spaced) : spaced;
}

function encodeComponent(text: string): string {
  return encodeURIComponent(text).replace(/[!'()~]|%20/g, (match) =>
    match === "%20" ? "+" : `%${match.charCodeAt(0).toString(16).toUpperCase()}`,
  );
}

function parseQuery(query: string): Pair[] {
  const pairs: Pair[] = [];
  for (const item of (query[0] === "?" ? query.slice(1) : query).split("&")) {
    const index = item.includes("=") ? item.indexOf("=") : item.length;
    if (item) pairs.push([decodeComponent(item.slice(0, index)), decodeComponent(item.slice(index + 1))]);
  }
  return pairs;
}

/** Replaces the pairs of a URL's `params` with those of `query`. */
let resetParams: (params: URLSearchParams, query: string) => void;
/** Reports whether `params` was modified since the last call. A URL serializes its query only when it is read. */
let takeModification: (params: URLSearchParams) => boolean;

export class URLSearchParams extends PairIterable {
  #pairs: Pair[];
  #isModified = false;

  static {
    resetParams = (params, query) => {
      params.#pairs = parseQuery(query);
      params.#isModified = false;
    };
    takeModification = (params) => {
      const isModified = params.#isModified;
      params.#isModified = false;
      return isModified;
    };
  }

  constructor(init: unknown = "") {
    super();
    this.#pairs =
      typeof init === "object" ? listPairs(init ?? {}).map((pair) => pair.map(toUSVString) as Pair) : parseQuery(toUSVString(init));
  }

  get size(): number {
    return this.#pairs.length;
  }

  append(name: unknown, value: unknown): void {
    this.#pairs.push([toUSVString(name), toUSVString(value)]);
    this.#isModified = true;
  }

  delete(name: unknown, value?: unknown): void {
    const isMatch = createMatcher(name, value);
    this.#pairs = this.#pairs.filter((pair) => !isMatch(pair));
    this.#isModified = true;
  }

  get(name: unknown): string | null {
    return this.#pairs.find(createMatcher(name))?.[1] ?? null;
  }

  getAll(name: unknown): string[] {
    return this.#pairs.filter(createMatcher(name)).map((pair) => pair[1]);
  }

  has(name: unknown, value?: unknown): boolean {
    return this.#pairs.some(createMatcher(name, value));
  }

  set(name: unknown, value: unknown): void {
    const index = this.#pairs.findIndex(createMatcher(name));
    if (index >= 0) this.delete(name);
    this.#pairs.splice(index < 0 ? this.size : index, 0, [toUSVString(name), toUSVString(value)]);
    this.#isModified = true;
  }

  sort(): void {
    this.#pairs.sort(([a], [b]) => (a < b ? -1 : a > b ? 1 : 0));
    this.#isModified = true;
  }

  *entries(): Generator<Pair> {
    for (let index = 0; index < this.#pairs.length; index++) yield [...this.#pairs[index]];
  }

  override toString(): string {
    return this.#pairs.map((pair) => pair.map(encodeComponent).join("=")).join("&");
  }
}

function createMatcher(name: unknown, value?: unknown): (pair: Pair) => boolean {
  const expectedName = toUSVString(name);
  const expectedValue = value === undefined ? undefined : toUSVString(value);
  return (pair) => pair[0] === expectedName && (expectedValue === undefined || pair[1] === expectedValue);
}

/** In the order of the host's results. */
const COMPONENTS = ["href", "origin", "protocol", "username", "password", "host", "hostname", "port", "pathname", "search", "hash"];

const tryParse = (input: unknown, base: unknown) => host.parseURL(`${input}`, base === undefined ? undefined : `${base}`);

function parseComponents(input: unknown, base?: unknown): string[] {
  const components = tryParse(input, base);
  // The message omits the input, which may contain a credential.
  if (!components) throw Object.assign(new TypeError("Invalid URL"), { code: "ERR_INVALID_URL", input: `${input}` });
  return components;
}

export class URL {
  declare href: string;
  declare username: string;
  declare password: string;
  declare search: string;
  #components: string[];
  #params: URLSearchParams | undefined;

  static {
    for (const [index, name] of COMPONENTS.entries()) {
      function get(this: URL): string {
        return this.#getComponents()[index];
      }
      function set(this: URL, value: unknown): void {
        this.#components = name === "href" ? parseComponents(value) : host.updateURL(this.href, name, `${value}`);
        if (this.#params && (name === "href" || name === "search"))
          resetParams(this.#params, this.#components[COMPONENTS.indexOf("search")]);
      }
      Object.defineProperty(URL.prototype, name, { get, set: name === "origin" ? undefined : set, enumerable: true, configurable: true });
    }
  }

  constructor(input: unknown, base?: unknown) {
    this.#components = parseComponents(input, base);
  }

  static canParse(input: unknown, base?: unknown): boolean {
    return tryParse(input, base) !== undefined;
  }

  static parse(input: unknown, base?: unknown): URL | null {
    return URL.canParse(input, base) ? new URL(input, base) : null;
  }

  get searchParams(): URLSearchParams {
    this.#params ??= new URLSearchParams(this.search);
    return this.#params;
  }

  toString(): string {
    return this.href;
  }

  toJSON(): string {
    return this.href;
  }

  #getComponents(): string[] {
    if (this.#params && takeModification(this.#params)) this.#components = host.updateURL(this.#components[0], "search", `${this.#params}`);
    return this.#components;
  }
}
