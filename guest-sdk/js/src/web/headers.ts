import { listPairs, PairIterable } from "./sandbox.ts";

/** Returns `text` if it is an HTTP token. `parameter` identifies it in the error. */
export function requireToken(text: string, parameter: string): string {
  if (!/^[\w!#$%&'*+.^`|~-]+$/.test(text)) throw new TypeError(`"${text}" is not a valid ${parameter}`);
  return text;
}

const normalizeName = (name: unknown) => requireToken(`${name}`, "header name").toLowerCase();

function normalizeValue(name: unknown, value: unknown): string {
  const text = `${value}`.replace(/^[\t\n\r ]+|(?<![\t\n\r ])[\t\n\r ]+$/g, "");
  // The message omits the value, which may be a credential.
  if (/[\0\n\r\u0100-\uffff]/.test(text)) throw new TypeError(`the value of the header "${name}" must be one line of Latin-1 text`);
  return text;
}

/** Adds a field of a response without validation, since the host decodes its value as UTF-8. */
export let addReceivedField: (headers: Headers, name: string, value: string) => void;

export class Headers extends PairIterable {
  /** The values of each name, which is in lower case. */
  #fields = new Map<string, string[]>();

  static {
    addReceivedField = (headers, name, value) => {
      const values = headers.#fields.get(name);
      if (values) values.push(value);
      else headers.#fields.set(name, [value]);
    };
  }

  constructor(init: unknown = {}) {
    super();
    if (typeof init !== "object" || init === null) throw new TypeError("headers must be an object, or an array of pairs");
    if (#fields in init) for (const [name, values] of init.#fields) this.#fields.set(name, [...values]);
    else for (const [name, value] of listPairs(init)) this.append(name, value);
  }

  append(name: unknown, value: unknown): void {
    addReceivedField(this, normalizeName(name), normalizeValue(name, value));
  }

  set(name: unknown, value: unknown): void {
    this.#fields.set(normalizeName(name), [normalizeValue(name, value)]);
  }

  delete(name: unknown): void {
    this.#fields.delete(normalizeName(name));
  }

  has(name: unknown): boolean {
    return this.#fields.has(normalizeName(name));
  }

  get(name: unknown): string | null {
    const key = normalizeName(name);
    return this.#fields.get(key)?.join(key === "cookie" ? "; " : ", ") ?? null;
  }

  getSetCookie(): string[] {
    return [...(this.#fields.get("set-cookie") ?? [])];
  }

  *entries(): Generator<[string, string]> {
    for (const name of [...this.#fields.keys()].sort()) {
      if (!this.#fields.has(name)) continue;
      for (const value of name === "set-cookie" ? this.getSetCookie() : [this.get(name) as string]) yield [name, value];
    }
  }
}
