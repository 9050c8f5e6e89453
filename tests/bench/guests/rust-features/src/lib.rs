//! A Sluice guest that uses the feature that its channel is named after, as the Go guest `features` does.

use std::time::Duration;

use sluice_guest::{Context, Result};

sluice_guest::export!(process: handle);

/// Equals `steps.Count` in the Go guests.
const STEP_COUNT: usize = 10;
const WAIT_TIMEOUT: Duration = Duration::from_secs(3600);

fn handle(c: &mut Context) -> Result {
    let document = c.document();
    match c.register("sys.channel").as_deref() {
        Some("rust-nested") => {
            let response = c.call("echo", &document).send()?;
            c.set_document(response.document);
        }
        Some("rust-fan-out") => {
            let requests = (0..STEP_COUNT).map(|_| c.request("echo", &document).start()).collect::<Result<Vec<_>>>()?;
            let responses = c.join_all(requests)?;
            c.set_document(&responses[STEP_COUNT - 1].document);
        }
        Some("rust-checkpoint") => {
            (0..STEP_COUNT).try_for_each(|_| c.checkpoint())?;
            c.set_document(document);
        }
        Some("rust-repeated-wait") => {
            for _ in 0..STEP_COUNT {
                let data = c.wait("signal", "repeated-wait", WAIT_TIMEOUT)?;
                c.call("probe", &data).send()?;
            }
            c.set_document(document);
        }
        _ => drop(c.wait("signal", "resume", WAIT_TIMEOUT)?),
    }
    Ok(())
}
