import { host, requireBytes } from "./sandbox.ts";

type Algorithm = string | { name: string; hash?: Algorithm };

const HASHES = ["SHA-1", "SHA-256", "SHA-384", "SHA-512"];
const MAX_RANDOM_BYTES = 65_536;
const UNSUPPORTED_METHODS = ["encrypt", "decrypt", "generateKey", "deriveKey", "deriveBits", "wrapKey", "unwrapKey"];

/** Returns the element of `supportedNames` that `algorithm` names. */
function normalizeAlgorithm(algorithm: Algorithm | undefined, supportedNames: string[]): string {
  if (algorithm === undefined) throw new TypeError(`an algorithm is missing: use ${supportedNames.join(", ")}`);
  const name = `${typeof algorithm === "object" ? algorithm.name : algorithm}`;
  if (supportedNames.includes(name.toUpperCase())) return name.toUpperCase();
  throw new DOMException(`crypto.subtle does not support "${name}" here: use ${supportedNames.join(", ")}`, "NotSupportedError");
}

let getKeyBytes: (key: CryptoKey) => Uint8Array;

export class CryptoKey {
  readonly type = "secret";
  readonly extractable: boolean;
  readonly algorithm: { name: string; hash: { name: string }; length: number };
  readonly usages: string[];
  #bytes: Uint8Array;

  static {
    getKeyBytes = (key) => key.#bytes;
  }

  constructor(bytes: Uint8Array, hash: string, extractable: boolean, usages: string[]) {
    this.#bytes = bytes;
    this.extractable = extractable;
    this.algorithm = { name: "HMAC", hash: { name: hash }, length: bytes.length * 8 };
    this.usages = usages;
  }
}

/** Returns the hash and the bytes of `key`, if it may be used for `usage`. */
function useKey(algorithm: Algorithm, key: CryptoKey, usage: string): [hash: string, bytes: Uint8Array] {
  normalizeAlgorithm(algorithm, ["HMAC"]);
  if (!(key instanceof CryptoKey)) throw new TypeError("key must be a CryptoKey, from crypto.subtle.importKey");
  if (!key.usages.includes(usage)) throw new DOMException(`the key's usages do not include "${usage}"`, "InvalidAccessError");
  return [key.algorithm.hash.name, getKeyBytes(key)];
}

function requireRawFormat(format: string): void {
  if (format !== "raw") throw new DOMException(`crypto.subtle does not support the key format "${format}": use "raw"`, "NotSupportedError");
}

const subtle: Record<string, unknown> = {
  async digest(algorithm: Algorithm, data: unknown) {
    return host.computeDigest(normalizeAlgorithm(algorithm, HASHES), requireBytes(data, "data")).buffer;
  },

  async importKey(format: string, keyData: unknown, algorithm: Algorithm, extractable: boolean, keyUsages: Iterable<string>) {
    normalizeAlgorithm(algorithm, ["HMAC"]);
    requireRawFormat(format);
    const hash = normalizeAlgorithm(typeof algorithm === "object" ? algorithm.hash : undefined, HASHES);
    const bytes = requireBytes(keyData, "keyData").slice();
    const usages = [...new Set(keyUsages)];
    if (usages.length === 0 || usages.some((usage) => usage !== "sign" && usage !== "verify")) {
      throw new DOMException(`the usages are [${usages}]: use "sign", "verify" or both`, "SyntaxError");
    }
    if (bytes.length === 0) throw new DOMException("keyData is empty", "DataError");
    return new CryptoKey(bytes, hash, !!extractable, usages);
  },

  async exportKey(format: string, key: CryptoKey) {
    requireRawFormat(format);
    if (!key.extractable) throw new DOMException("the key is not extractable", "InvalidAccessError");
    return getKeyBytes(key).slice().buffer;
  },

  async sign(algorithm: Algorithm, key: CryptoKey, data: unknown) {
    return host.signHMAC(...useKey(algorithm, key, "sign"), requireBytes(data, "data")).buffer;
  },

  async verify(algorithm: Algorithm, key: CryptoKey, signature: unknown, data: unknown) {
    return host.verifyHMAC(...useKey(algorithm, key, "verify"), requireBytes(data, "data"), requireBytes(signature, "signature"));
  },
};

for (const name of UNSUPPORTED_METHODS) {
  subtle[name] = () => Promise.reject(new DOMException(`a Sluice script has no crypto.subtle.${name}`, "NotSupportedError"));
}

export const crypto = {
  subtle,

  getRandomValues<T extends ArrayBufferView>(array: T): T {
    if (!/^\[object (Big)?(Int|Uint)\w+Array\]$/.test(Object.prototype.toString.call(array))) {
      throw new DOMException("the argument of getRandomValues must be an integer typed array", "TypeMismatchError");
    }
    if (array.byteLength > MAX_RANDOM_BYTES) {
      throw new DOMException(`the array has ${array.byteLength} bytes: use at most ${MAX_RANDOM_BYTES}`, "QuotaExceededError");
    }
    host.fillRandom(requireBytes(array, "array"));
    return array;
  },

  randomUUID(): string {
    const bytes = new Uint8Array(16);
    host.fillRandom(bytes);
    // The version and the variant, from RFC 9562.
    bytes[6] = (bytes[6] & 0x0f) | 0x40;
    bytes[8] = (bytes[8] & 0x3f) | 0x80;
    const hex = bytes.toHex();
    return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-${hex.slice(12, 16)}-${hex.slice(16, 20)}-${hex.slice(20)}`;
  },
};
