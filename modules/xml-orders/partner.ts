import type { Context } from "sluice";
import type { Order } from "./order.ts";

/** Throws unless `response` is a success. The error asks for a retry if the status is transient. */
export function checkResponse(c: Context, response: Response): void {
  if (response.ok) return;
  if (response.status === 429) {
    // Retry-After is a number of seconds or a date.
    const retryAfter = response.headers.get("Retry-After") ?? "";
    const delay = Number(retryAfter) * 1000 || Date.parse(retryAfter) - Date.now();
    throw c.throttle(delay > 0 ? delay : 1000);
  }
  const error = new Error(`the service responded with ${response.status}`);
  throw response.status >= 500 || response.status === 408 ? c.retry(error) : error;
}

/** Posts `order` to the config value `partnerURL`. A network error or a timeout is retried like a transient status. */
export async function postOrder(c: Context, order: Order): Promise<void> {
  const url = c.config("partnerURL");
  if (!url) throw new Error("config.partnerURL is not set");
  const response = await fetch(url, {
    method: "POST",
    // A retry may repeat a request that the partner has already accepted.
    headers: { "Content-Type": "application/json", "Idempotency-Key": encodeURIComponent(order.id) },
    body: JSON.stringify(order),
    signal: AbortSignal.timeout(10_000),
  });
  checkResponse(c, response);
}
