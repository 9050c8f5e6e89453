import { XMLParser, XMLValidator } from "fast-xml-parser";
import { createOrder, type Order } from "./order.ts";

// The top level runs once, and each message starts from its snapshot.
const parser = new XMLParser({
  ignoreAttributes: false,
  attributeNamePrefix: "",
  removeNSPrefix: true,
  // Keeps the leading zeros of a value such as "007".
  parseTagValue: false,
  // Decodes character references such as "&#233;".
  htmlEntities: true,
  isArray: (name) => name === "line",
});

/** Parses a document with one `<order>`. It throws if the XML is malformed or the order is invalid. */
export function parseOrder(xml: string): Order {
  // The parser alone accepts a truncated document.
  const validation = XMLValidator.validate(xml);
  if (validation !== true) throw new Error(`the XML is malformed at line ${validation.err.line}: ${validation.err.msg}`);
  const { order } = parser.parse(xml);
  if (!order || Array.isArray(order)) throw new Error("the document's root must be one <order>");
  return createOrder({ ...order, lines: order.line ?? [] });
}
