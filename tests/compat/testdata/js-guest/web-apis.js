// Cases whose results must be equal in the sandbox and in Node.js. An error is compared by its name.

const encode = (text) => new TextEncoder().encode(text);
const toHex = (buffer) => new Uint8Array(buffer).toHex();
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const listComponents = (url) =>
  ["href", "origin", "protocol", "username", "password", "host", "hostname", "port", "pathname", "search", "hash"].map((name) => url[name]);
const importKey = (hash, usages = ["sign", "verify"], key = "key") =>
  crypto.subtle.importKey("raw", encode(key), { name: "HMAC", hash }, false, usages);

/** Maps each case's name to a function, which gets the URL of a server that describes each request. */
const cases = {};

/** Adds one case for each list of arguments. */
function addTable(name, run, table) {
  for (const args of table) cases[`${name} ${JSON.stringify(args)}`] = () => run(...args);
}

addTable("URL", (input, base) => listComponents(new URL(input, base)), [
  ["HTTPS://user:p@ss@EXAMPLE.com:443/a/../b c/%2e/d^?q=1 2&r='é#f g"],
  ["http://bücher.example/ü"],
  ["http://faß.example"],
  ["http://0x7f.1:8080"],
  ["http://[0:0::1]:80/"],
  ["http://1.2.3.4.5"],
  ["http://a:65536"],
  ["http://a b/"],
  [" \thttp://a\n.example\\b "],
  ["../x?y", "http://a.example/b/c/d"],
  ["//other.example", "https://a.example"],
  ["", "http://a.example/b?c#d"],
  ["/path"],
  ["http://a.example", ""],
  ["mailto:a@example.com?subject=x"],
  ["file:///C|/a/../b"],
  ["/a", "file://"],
  ["blob:https://a.example/id"],
  ["custom://Host:1/a/./b"],
  ["http://a.example/\ud800?\udc00"],
]);
addTable("URL setter", (name, value) => listComponents(Object.assign(new URL("http://u:p@a.example:81/b?c=d#e"), { [name]: value })), [
  ["protocol", "https"],
  ["protocol", "custom"],
  ["username", "a@b"],
  ["password", ""],
  ["host", "b.example:80"],
  ["hostname", "bad host"],
  ["port", "8080x"],
  ["port", ""],
  ["pathname", "x y?z"],
  ["search", "?a=#"],
  ["search", ""],
  ["hash", "#x y"],
  ["href", "ws://b.example"],
  ["href", "invalid"],
]);
addTable("URLSearchParams", (init) => [[...new URLSearchParams(init)], `${new URLSearchParams(init)}`], [
  ["?a=1&a=2&&b&=c&d=e=f"],
  ["a+b=%2B+%zz%4&c=%E2%82%AC%FF%"],
  ["??a=%EF%BB%BFb"],
  [{ "a b": "~!*'()-._é&=\ud800", n: 1 }],
  [
    [
      ["a", "1"],
      ["a", "2"],
    ],
  ],
  [[["a"]]],
]);
addTable(
  "TextDecoder",
  (label, hex, options) => {
    const decoder = new TextDecoder(label, options);
    const bytes = Uint8Array.fromHex(hex);
    const whole = decoder.decode(bytes);
    const streamed = [...bytes].map((byte) => decoder.decode(Uint8Array.of(byte), { stream: true })).join("") + decoder.decode();
    return [decoder.encoding, whole, streamed];
  },
  [
    ["utf8", "efbbbf41efbbbff09f9880"],
    ["utf-8", "efbbbf41", { ignoreBOM: true }],
    ["utf-8", "41c0afe282f09f41eda080f4908080e2"],
    ["utf-8", "41ff", { fatal: true }],
    ["utf-8", "41e282", { fatal: true }],
    ["utf-8", "efbfbde282ac", { fatal: true }],
    [" Latin1 ", "41808182e9ff"],
    ["iso-8859-2", "80b1e6"],
    ["utf-16le", "fffe41003dd800de"],
    ["utf-16be", "feff0041d83d0041"],
    ["utf-16le", "00dc410000d8"],
    ["utf-16le", "410042"],
    ["utf-16le", "00d84100", { fatal: true }],
    ["shift_jis", "93fa967b"],
    ["gbk", "d6d0cec4"],
    ["iso-2022-jp", "1b2442467c4b5c1b284241"],
    ["utf-7", ""],
    ["iso-2022-kr", ""],
  ],
);
addTable(
  "encodeInto",
  (text, length) => {
    const bytes = new Uint8Array(length);
    return [new TextEncoder().encodeInto(text, bytes), toHex(bytes)];
  },
  [
    ["aé😀", 2],
    ["aé😀", 6],
    ["aé😀", 9],
    ["a😀", 1],
    ["\ud800b", 4],
    ["a", 0],
  ],
);
addTable("atob", (text) => atob(text), [["aGk="], ["aGk"], [" a G k = "], ["a"], ["/w=="], ["_w=="]]);
addTable("btoa", (text) => btoa(text), [["hi"], ["ÿ"], ["€"]]);
addTable("Headers", (init) => [...new Headers(init)], [
  [{ B: " 1\t", a: 2 }],
  [
    [
      ["Set-Cookie", "a"],
      ["set-cookie", "b"],
      ["X", "1"],
      ["x", "2"],
      ["cookie", "a"],
      ["cookie", "b"],
    ],
  ],
  [{ "a b": "1" }],
  [{ a: "1\r\nb: 2" }],
  [{ a: "€" }],
  [null],
]);
addTable(
  "Request",
  async (input, init) => {
    const request = new Request(new Request(input, init).clone());
    return [request.url, request.method, [...request.headers], await request.text(), request.bodyUsed];
  },
  [
    ["http://a.example"],
    ["http://a.example", { method: "post", body: "é" }],
    ["http://a.example", { body: "x" }],
    ["http://a.example", { method: "a b" }],
    ["http://u:p@a.example"],
    ["/relative"],
  ],
);
addTable(
  "Response",
  async (body, init) => {
    const response = new Response(body, init).clone();
    return [response.status, response.ok, response.statusText, [...response.headers], await response.text(), response.bodyUsed];
  },
  [
    [],
    ["\ufeffx", { status: 404, statusText: "Gone", headers: { "content-type": "a/b" } }],
    ["x", { status: 204 }],
    [null, { status: 99 }],
  ],
);
addTable("digest", async (name) => toHex(await crypto.subtle.digest(name, encode("-abc-").subarray(1, 4))), [
  ["SHA-1"],
  ["sha-256"],
  [{ name: "SHA-384" }],
  ["SHA-512"],
  ["MD5"],
]);
addTable(
  "HMAC",
  async (hash, usages, keyText) => {
    const key = await importKey(hash, usages, keyText);
    const signature = await crypto.subtle.sign("HMAC", key, encode("data"));
    const verify = (candidate, data) => crypto.subtle.verify("HMAC", key, candidate, encode(data));
    return [
      key.algorithm.hash,
      key.algorithm.length,
      toHex(signature),
      await verify(signature, "data"),
      await verify(signature, "Data"),
      await verify(signature.slice(1), "data"),
    ];
  },
  [["SHA-256"], [{ name: "SHA-1" }], ["SHA-512", ["verify"]], ["SHA-256", []], ["SHA-256", ["encrypt"]], ["SHA-256", ["sign"], ""], []],
);

Object.assign(cases, {
  "URL statics": () => [URL.canParse("a"), URL.canParse("a", "http://b"), URL.parse("a"), new URL("http://a/b")],
  "URL and searchParams stay linked"() {
    const url = new URL("http://a.example/?b=1&a=2&b=3&c=~");
    const { searchParams } = url;
    const hrefs = [url.href];
    for (const change of [
      () => searchParams.append("d", "x y"),
      () => searchParams.set("b", "4"),
      () => searchParams.sort(),
      () => searchParams.delete("a", "other"),
      () => Object.assign(url, { hash: "h", search: "?z=1" }),
      () => searchParams.delete("z"),
    ]) {
      change();
      hrefs.push(url.href, searchParams.size, searchParams.get("b"), searchParams.has("a", "2"), searchParams.getAll("z"));
    }
    return hrefs;
  },
  "class names": () =>
    [new URL("a:b"), new Headers(), new Response(), new AbortController().signal].map((value) => [
      value.constructor.name,
      value[Symbol.toStringTag],
    ]),
  "TextEncoder replaces a lone surrogate": () => toHex(encode("a\0é\ud800😀\udc00")),
  "TextDecoder reads a view": () => new TextDecoder().decode(new DataView(encode("abcd").buffer, 1, 2)),
  "TextDecoder refuses a string": () => new TextDecoder().decode("a"),
  async "a body is read once"() {
    const response = Response.json({ a: 1 });
    return [response.headers.get("Content-Type"), await response.json(), await response.text().catch((error) => error.name)];
  },
  "Response.redirect": () => [...Response.redirect("http://a.example", 307).headers],
  "getRandomValues fills only the view"() {
    const words = new Uint32Array(6);
    crypto.getRandomValues(words.subarray(1, 5));
    return [words[0], words.some(Boolean), words[5]];
  },
  "getRandomValues of floats": () => crypto.getRandomValues(new Float64Array(1)),
  "getRandomValues of too many bytes": () => crypto.getRandomValues(new Uint8Array(65_537)),
  randomUUID: () => /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/.test(crypto.randomUUID()),
  "digest of a string": () => crypto.subtle.digest("SHA-1", "abc"),
  "exportKey of a key that is not extractable": async () => crypto.subtle.exportKey("raw", await importKey("SHA-1")),
  "structuredClone keeps types and identity"() {
    const bytes = Uint8Array.of(1, 2, 3, 4);
    const source = {
      date: new Date(5),
      pattern: /a/gi,
      bytes,
      view: new Uint16Array(bytes.buffer, 2),
      error: new RangeError("r", { cause: [1] }),
    };
    Object.assign(source, {
      map: new Map([[source, new Set([bytes])]]),
      sparse: Object.assign(new Array(3), { 1: 1n }),
      instance: new (class {
        a = 1;
      })(),
    });
    const copy = structuredClone(source);
    return [
      [copy.date, `${copy.pattern}`, [...copy.view], `${copy.error}`, copy.error.cause, Object.keys(copy.sparse), copy.sparse.length],
      [
        copy.map.get(copy).has(copy.bytes),
        copy.view.buffer === copy.bytes.buffer,
        copy.bytes.buffer === bytes.buffer,
        copy.instance.constructor.name,
      ],
    ];
  },
  "structuredClone of __proto__": () => Object.keys(structuredClone(JSON.parse('{"__proto__":{"a":1}}'))),
  "structuredClone of a function": () => structuredClone({ method() {} }),
  "structuredClone of a promise": () => structuredClone(Promise.resolve()),
  "structuredClone transfers"() {
    const buffer = new ArrayBuffer(4);
    return [structuredClone(buffer, { transfer: [buffer] }).byteLength, buffer.byteLength];
  },
  async "timers and microtasks"() {
    const events = [];
    setTimeout((text) => events.push(text, Promise.resolve().then(() => events.push("between")) && "queued"), 1, "first");
    setTimeout(() => events.push("second"), 1);
    clearTimeout(setTimeout(() => events.push("cleared"), 1));
    queueMicrotask(() => events.push("microtask"));
    await sleep(1);
    await new Promise((resolve) => {
      const id = setInterval(() => events.push("tick") === 7 && resolve(clearInterval(id)), 1);
    });
    await sleep(5);
    return events;
  },
  "abort dispatches once"() {
    const events = [];
    const controller = new AbortController();
    const derived = AbortSignal.any([controller.signal, new AbortController().signal]);
    const removed = () => events.push("removed");
    controller.signal.addEventListener("abort", removed);
    controller.signal.addEventListener("abort", (event) => events.push(event.type, event.target.aborted));
    controller.signal.removeEventListener("abort", removed);
    derived.onabort = () => events.push(derived.reason.name);
    controller.abort();
    controller.abort("again");
    return [events, AbortSignal.any([AbortSignal.abort(null)]).reason, controller.signal.reason instanceof DOMException];
  },
  throwIfAborted: () => AbortSignal.abort().throwIfAborted(),
  async fetch(server) {
    const results = [];
    for (const init of [
      {},
      { method: "HEAD" },
      { method: "PUT", body: encode("é") },
      { method: "POST", body: new URLSearchParams({ a: "b c" }) },
    ]) {
      const response = await fetch(new URL(`${server}/a b?c#d`), {
        ...init,
        headers: [
          ["X-Part", "1"],
          ["x-part", "2"],
          ["Accept-Encoding", "gzip"],
        ],
      });
      results.push(response.status, response.statusText, response.ok, response.url, response.headers.getSetCookie(), await response.text());
    }
    return results;
  },
  "fetch times out": (server) => fetch(`${server}/hang`, { signal: AbortSignal.timeout(5) }),
  "fetch with an aborted signal": (server) => fetch(server, { signal: AbortSignal.abort() }),
  "fetch of a closed connection": (server) => fetch(`${server}/close`),
});

/** Returns each case's result as JSON. */
export async function runCases(server) {
  const results = {};
  for (const [name, run] of Object.entries(cases)) {
    try {
      results[name.toWellFormed()] = JSON.stringify(await run(server));
    } catch (error) {
      results[name.toWellFormed()] = `throws ${error.name}`;
    }
  }
  return results;
}

export default (c) => runCases(c.text());
