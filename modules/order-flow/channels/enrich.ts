// Adds the customer's country to an order, and takes the edge that routes it.
import type { Context } from "sluice";
import type { Order } from "../../xml-orders/order.ts";
import { checkResponse } from "../../xml-orders/partner.ts";
import { recordState } from "./order-state.ts";

export default async function enrichOrder(c: Context) {
  const order = c.json<Order>();
  const response = await fetch(c.config("customersURL") + encodeURIComponent(order.customer));
  if (response.status === 404) {
    recordState(c, order.id, "held");
    c.setEdge("held");
    return order;
  }
  checkResponse(c, response);
  const { country } = await response.json();
  recordState(c, order.id, "approved");
  c.setEdge(order.isExpress ? "express" : "standard");
  return { ...order, country };
}
