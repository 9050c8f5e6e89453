/** The Go functions in runtime/internal/processor/script/hostfunc. None needs a message. */
interface WebHost {
  encodeUTF8(text: string): Uint8Array<ArrayBuffer>;
  /** Replaces each invalid sequence with U+FFFD, and keeps a byte-order mark. */
  decodeUTF8(bytes: Uint8Array): string;
  /** Returns the name of the WHATWG encoding that has `label`. */
  findEncoding(label: string): string | undefined;
  /** Returns the text, and the number of bytes consumed. Unless `isFinal`, an incomplete sequence at the end is not consumed. */
  decodeText(encoding: string, bytes: Uint8Array, isFatal: boolean, isFinal: boolean): [string, number];
  /** Returns -1, 0 or 1, in the default order of the Unicode Collation Algorithm. */
  compareText(first: string, second: string): number;

  /** Returns href, origin, protocol, username, password, host, hostname, port, pathname, search and hash, if the URL is valid. */
  parseURL(input: string, base: string | undefined): string[] | undefined;
  /** Applies the setter of `component` to `href`, and returns the components as parseURL does. */
  updateURL(href: string, component: string, value: string): string[];
  decodePercent(text: string): string;
  getStatusText(status: number): string;

  /** `algorithm` is "SHA-1", "SHA-256", "SHA-384" or "SHA-512". */
  computeDigest(algorithm: string, data: Uint8Array): Uint8Array<ArrayBuffer>;
  signHMAC(algorithm: string, key: Uint8Array, data: Uint8Array): Uint8Array<ArrayBuffer>;
  /** Compares in constant time. */
  verifyHMAC(algorithm: string, key: Uint8Array, data: Uint8Array, signature: Uint8Array): boolean;
}

interface Host extends WebHost {}
