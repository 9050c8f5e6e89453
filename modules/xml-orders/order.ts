export interface Order {
  id: string;
  customer: string;
  isExpress: boolean;
  lines: { sku: string; quantity: number }[];
}

function requireText(value: unknown, field: string): string {
  if (typeof value !== "string" || value === "") throw new Error(`the order's ${field} must be text that is not empty`);
  return value;
}

/** The text values of an order, as an input format has them. */
export interface OrderFields {
  id: unknown;
  customer: unknown;
  shipping: unknown;
  lines: { sku?: unknown; quantity?: unknown }[];
}

/** Converts `fields` to an Order, or throws an error that names the invalid field. */
export function createOrder(fields: OrderFields): Order {
  const shipping = fields.shipping || "standard";
  if (shipping !== "standard" && shipping !== "express") {
    throw new Error(`the order's shipping is ${JSON.stringify(shipping)}: use standard or express`);
  }
  if (fields.lines.length === 0) throw new Error("the order has no line");
  const lines = fields.lines.map(({ sku, quantity }) => {
    if (!/^[1-9]\d{0,8}$/.test(String(quantity))) throw new Error(`the quantity ${JSON.stringify(quantity)} is not a positive integer`);
    return { sku: requireText(sku, "sku"), quantity: Number(quantity) };
  });
  return { id: requireText(fields.id, "id"), customer: requireText(fields.customer, "customer"), isExpress: shipping === "express", lines };
}
