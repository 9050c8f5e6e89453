//! A Sluice guest that parses, changes and writes a JSON document, as `work.Transform` does.

#[path = "../../../../../modules/telemetry/src/json.rs"]
mod json;

use json::{Quoted, Reader};
use sluice_guest::{Context, Result};
use std::{borrow::Cow, fmt::Write};

sluice_guest::export!(process: transform);

#[derive(Default)]
struct Order<'a> {
    id: Cow<'a, str>,
    customer: Cow<'a, str>,
    items: Vec<Item<'a>>,
    note: Cow<'a, str>,
    total: i64,
}

#[derive(Default)]
struct Item<'a> {
    sku: Cow<'a, str>,
    quantity: i64,
    cents: i64,
}

fn transform(c: &mut Context) -> Result {
    let document = c.document();
    let Order { id, customer, items, note, mut total } = json::parse(&document, read_order)?;
    let mut out = String::with_capacity(document.len() + 32);
    write!(out, r#"{{"id":{},"customer":{},"items":["#, Quoted(&id), Quoted(&customer))?;
    for (i, Item { sku, quantity, cents }) in items.into_iter().enumerate() {
        total += quantity * cents;
        let comma = if i == 0 { "" } else { "," };
        write!(out, r#"{comma}{{"sku":{},"quantity":{quantity},"cents":{cents}}}"#, Quoted(&sku.to_uppercase()))?;
    }
    write!(out, r#"],"note":{}"#, Quoted(&note))?;
    if total != 0 {
        write!(out, r#","total":{total}"#)?;
    }
    c.set_document(out + "}");
    c.set_content_type("application/json");
    Ok(())
}

fn read_order<'a>(reader: &mut Reader<'a>) -> Result<Order<'a>> {
    let mut order = Order::default();
    reader.read_object(|reader, key| {
        match key {
            "id" => order.id = reader.read_string()?,
            "customer" => order.customer = reader.read_string()?,
            "items" => order.items = reader.read_array(read_item)?,
            "note" => order.note = reader.read_string()?,
            "total" => order.total = reader.read_number()?,
            _ => reader.skip_value()?,
        }
        Ok(())
    })?;
    Ok(order)
}

fn read_item<'a>(reader: &mut Reader<'a>) -> Result<Item<'a>> {
    let mut item = Item::default();
    reader.read_object(|reader, key| {
        match key {
            "sku" => item.sku = reader.read_string()?,
            "quantity" => item.quantity = reader.read_number()?,
            "cents" => item.cents = reader.read_number()?,
            _ => reader.skip_value()?,
        }
        Ok(())
    })?;
    Ok(item)
}
