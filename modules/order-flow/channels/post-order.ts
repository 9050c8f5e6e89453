import type { Context } from "sluice";
import type { Order } from "../../xml-orders/order.ts";
import { postOrder } from "../../xml-orders/partner.ts";
import { recordState } from "./order-state.ts";

export default async function deliverOrder(c: Context) {
  const order = c.json<Order>();
  await postOrder(c, order);
  recordState(c, order.id, "delivered");
}
