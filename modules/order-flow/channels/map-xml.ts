import type { Context } from "sluice";
import { parseOrder } from "../../xml-orders/xml.ts";

export default function mapXML(c: Context) {
  return parseOrder(c.text());
}
