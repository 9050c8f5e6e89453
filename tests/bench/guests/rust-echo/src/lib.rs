//! A Sluice guest that reads its document and writes it back.

use sluice_guest::{Context, Result};

sluice_guest::export!(process: echo);

fn echo(c: &mut Context) -> Result {
    // The benchmarks write over this to make modules that differ.
    std::hint::black_box("serial 00000000");
    c.set_document(c.document());
    Ok(())
}
