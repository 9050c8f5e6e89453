// The channel signed-webhook accepts only deliveries with a valid HMAC signature, in GitHub's format.
import type { Context } from "sluice";

/** Runs before a delivery is accepted, so a forged one never reaches the handler. */
export async function validate(c: Context) {
  const secret = c.secret("signingKey");
  if (!secret) throw new Error("the secret signingKey is not set");
  const signature = /^sha256=([0-9a-f]{64})$/i.exec(c.register("http.x-hub-signature-256") ?? "")?.[1];
  if (!signature) throw new Error("X-Hub-Signature-256 must be sha256= followed by 64 hexadecimal digits");
  const key = await crypto.subtle.importKey("raw", new TextEncoder().encode(secret), { name: "HMAC", hash: "SHA-256" }, false, ["verify"]);
  // verify compares in constant time. The duration of === would reveal how much of a guessed signature is correct.
  const isValid = await crypto.subtle.verify("HMAC", key, Uint8Array.fromHex(signature), c.bytes());
  if (!isValid) throw new Error("the signature does not match the body");
}

export default function summarizePush(c: Context) {
  const push = c.json<{ ref: string; commits?: unknown[] }>();
  return { ref: push.ref, commitCount: push.commits?.length ?? 0 };
}
