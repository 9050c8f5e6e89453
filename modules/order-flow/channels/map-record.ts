// Maps a CSV record or a stream entry to an order. Both arrive as a flat JSON object with one order line.
import type { Context } from "sluice";
import { createOrder } from "../../xml-orders/order.ts";

export default function mapRecord(c: Context) {
  const { id, customer, shipping, sku, quantity } = c.json<Record<string, unknown>>();
  return createOrder({ id, customer, shipping, lines: [{ sku, quantity }] });
}
