import { host, requireBytes } from "./sandbox.ts";

export class TextEncoder {
  get encoding(): string {
    return "utf-8";
  }

  encode(input: unknown = ""): Uint8Array {
    return host.encodeUTF8(`${input}`);
  }

  encodeInto(source: string, destination: Uint8Array): { read: number; written: number } {
    // Each UTF-16 unit needs at least one byte. The extra unit keeps a surrogate pair at the boundary whole.
    const bytes = this.encode(`${source}`.slice(0, destination.length + 1));
    let written = Math.min(bytes.length, destination.length);
    while ((bytes[written] & 0xc0) === 0x80) written--;
    const prefix = bytes.subarray(0, written);
    destination.set(prefix);
    return { read: host.decodeUTF8(prefix).length, written };
  }
}

export class TextDecoder {
  readonly encoding: string;
  readonly fatal: boolean;
  readonly ignoreBOM: boolean;
  /** The bytes of the stream that are not yet decoded. */
  #remainder: Uint8Array | undefined;
  #hasOutput = false;

  constructor(label: unknown = "utf-8", options?: TextDecoderOptions) {
    const encoding = label === "utf-8" ? label : host.findEncoding(`${label}`);
    if (!encoding) throw new RangeError(`the encoding "${label}" is not supported`);
    this.encoding = encoding;
    this.fatal = !!options?.fatal;
    this.ignoreBOM = !!options?.ignoreBOM;
  }

  decode(input: unknown = new Uint8Array(), options?: TextDecodeOptions): string {
    let bytes = requireBytes(input, "the input of decode");
    if (this.#remainder?.length) {
      const joined = new Uint8Array(this.#remainder.length + bytes.length);
      joined.set(this.#remainder);
      joined.set(bytes, this.#remainder.length);
      bytes = joined;
    }
    const hadOutput = this.#hasOutput;
    this.#remainder = undefined;
    this.#hasOutput = false;
    const [text, consumedCount] = host.decodeText(this.encoding, bytes, this.fatal, !options?.stream);
    if (options?.stream) {
      this.#remainder = bytes.slice(consumedCount);
      this.#hasOutput = hadOutput || text !== "";
    }
    return text[0] === "\ufeff" && !hadOutput && !this.ignoreBOM && this.encoding.startsWith("utf-") ? text.slice(1) : text;
  }
}
