// The structured clone algorithm of the HTML standard.

const ERROR_TYPES = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];

/** Returns the built-in type of `value`, such as "Map". */
export const getTypeTag = (value: unknown) => Object.prototype.toString.call(value).slice(8, -1);

function refuseClone(type: string): never {
  throw new DOMException(`a value of type ${type} cannot be cloned`, "DataCloneError");
}

/** Returns a copy of `value` without its elements or properties. `clone` copies a view's buffer. */
function createEmptyCopy(value: object, clone: (value: unknown) => unknown): object {
  const type = getTypeTag(value);
  if (Array.isArray(value)) return new Array(value.length);
  if (value instanceof Map) return new Map();
  if (value instanceof Set) return new Set();
  if (value instanceof Date) return new Date(value.getTime());
  if (value instanceof RegExp) return new RegExp(value.source, value.flags);
  if (value instanceof ArrayBuffer) return value.slice(0);
  if (value instanceof DOMException) return new DOMException(value.message, value.name);
  if (value instanceof Error) return new (ERROR_TYPES.find(({ name }) => name === value.name) ?? Error)(value.message);
  if (ArrayBuffer.isView(value)) {
    const length = value instanceof DataView ? value.byteLength : (value as Uint8Array).length;
    return Reflect.construct(Reflect.get(globalThis, type), [clone(value.buffer), value.byteOffset, length]);
  }
  if (["Boolean", "Number", "String", "BigInt"].includes(type)) return Object(value.valueOf());
  const isBuiltIn = type in globalThis || type.endsWith("Generator") || type.endsWith("Iterator");
  return type !== "Object" && isBuiltIn ? refuseClone(type) : {};
}

export function structuredClone(root: unknown, options?: { transfer?: Iterable<ArrayBuffer> }): unknown {
  const copies = new Map<object, object>();
  const clone = (value: unknown): unknown => {
    if (typeof value === "function" || typeof value === "symbol") refuseClone(typeof value);
    if (typeof value !== "object" || value === null) return value;
    if (!copies.has(value)) copies.set(value, createEmptyCopy(value, clone));
    return copies.get(value);
  };
  const result = clone(root);
  // The iteration also visits the entries that it adds, so the depth of `root` needs no stack.
  for (const [value, copy] of copies) {
    if (copy instanceof Map) for (const [key, item] of value as Map<unknown, unknown>) copy.set(clone(key), clone(item));
    else if (copy instanceof Set) for (const item of value as Set<unknown>) copy.add(clone(item));
    else if (copy instanceof Error) {
      for (const name of ["stack", "cause"]) {
        if (name in value)
          Object.defineProperty(copy, name, { value: clone(Reflect.get(value, name)), writable: true, configurable: true });
      }
    } else if (Array.isArray(copy) || Object.getPrototypeOf(copy) === Object.prototype) {
      // An assignment would treat the name "__proto__" as the prototype.
      for (const [name, item] of Object.entries(value)) {
        Object.defineProperty(copy, name, { value: clone(item), writable: true, enumerable: true, configurable: true });
      }
    }
  }
  for (const buffer of options?.transfer ?? []) buffer.transfer(0);
  return result;
}
