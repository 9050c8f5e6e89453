// Conversion between JavaScript values and documents.

export const JSON_CONTENT_TYPE = "application/json";

/** Returns a view of a buffer's bytes, or undefined if `value` is not a buffer. */
export function viewBytes(value: unknown): Uint8Array | undefined {
  if (value instanceof Uint8Array) return value;
  if (ArrayBuffer.isView(value)) return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  return value instanceof ArrayBuffer ? new Uint8Array(value) : undefined;
}

/** Reports whether `encodeDocument(value)` returned `encoded` by serializing it as JSON. */
export function isJSON(value: unknown, encoded: string | Uint8Array | undefined): boolean {
  return typeof encoded === "string" && typeof value !== "string";
}

/** Returns a string or a buffer as it is, and any other value as JSON. */
export function encodeDocument(value: unknown): string | Uint8Array {
  if (typeof value === "string") return value;
  const encoded = viewBytes(value) ?? JSON.stringify(value);
  // JSON.stringify gives "{}" for a Promise, a Map or a Response, which would discard its content.
  const type = encoded === "{}" ? (value as { [Symbol.toStringTag]?: string })[Symbol.toStringTag] : encoded === undefined && typeof value;
  if (type) throw new TypeError(`a value of type ${type} cannot be a document: use a string, a Uint8Array or a JSON value`);
  return encoded;
}

/** Parses `text`, ignoring a byte-order mark. */
export function parseJSON(text: string): unknown {
  return JSON.parse(text[0] === "\ufeff" ? text.slice(1) : text);
}
