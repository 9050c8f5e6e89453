// The channel xml-orders maps an XML order to JSON, and posts it to a partner.
import type { Context } from "sluice";
import { postOrder } from "./partner.ts";
import { parseOrder } from "./xml.ts";

export default async function forwardOrder(c: Context) {
  const order = parseOrder(c.text());
  await postOrder(c, order);
  return order;
}
