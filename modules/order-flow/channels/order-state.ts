// Stores each order's state, and reports it through the endpoint. One channel does both, since state belongs to a channel.
import type { Context } from "sluice";

/** Queues an update, which is committed with the caller's outcome. The ordering key keeps an order's updates in sequence. */
export function recordState(c: Context, id: string, state: "held" | "approved" | "delivered") {
  c.emit("order-state", { id, state }, { orderKey: id });
}

// An order's key is its path at the endpoint.
const getKey = (id: string) => `/${encodeURIComponent(id)}`;

export default function handleState(c: Context) {
  const path = c.register("http.path");
  if (path === undefined) {
    c.setState(getKey(c.json<{ id: string }>().id), c.bytes(), { ttl: "90d" });
    return;
  }
  const stored = c.state(path);
  if (stored) return stored.json();
  c.setReturn("statuscode", 404);
  return { error: "no such order" };
}
