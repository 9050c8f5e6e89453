//! Concurrent operations on the stub host.

use sluice_guest::testing::Test;
use sluice_guest::{Context, Result};
use std::time::Duration;

const HOUR: Duration = Duration::from_secs(3600);

fn race_waits(c: &mut Context) -> Result {
    let approval = c.start_wait("approval", "k", 72 * HOUR)?;
    let cancellation = c.start_wait("cancellation", "k", 72 * HOUR)?;
    let data = match c.await_next(Some(48 * HOUR)) {
        Some(handle) if handle == approval.handle() => c.join(approval)?,
        Some(_) => c.join(cancellation)?,
        None => b"timer".into(),
    };
    c.set_document(data);
    Ok(())
}

#[test]
fn race_returns_first_event() {
    for (approval_hours, cancellation_hours, expected) in
        [(1, 2, ("approved", HOUR, 1)), (3, 2, ("cancelled", 2 * HOUR, 1)), (49, 50, ("timer", 48 * HOUR, 2))]
    {
        let outcome = Test::new("")
            .notification_after(approval_hours * HOUR, "approval", "k", "approved")
            .notification_after(cancellation_hours * HOUR, "cancellation", "k", "cancelled")
            .run(race_waits);
        assert_eq!((outcome.text(), outcome.elapsed, outcome.cancelled.len()), expected);
    }
}

/// Sleeps for as many hours as its document says, and fails if that is 2.
fn work(c: &mut Context) -> Result {
    let text = String::from_utf8(c.document())?;
    c.sleep(text.parse::<u32>()? * HOUR);
    c.set_return("hours", format!("{text}\n=h"));
    c.emit("log", text.as_bytes()).send()?;
    if text == "2" { Err("two failed".into()) } else { Ok(()) }
}

fn create_test(document: &str) -> Test {
    Test::new(document).channel("work", work).channel("log", |_| Ok(()))
}

fn fan_out(c: &mut Context) -> Result {
    let requests: Result<Vec<_>> = c.document().iter().map(|digit| c.request("work", &[*digit]).start()).collect();
    let values: Vec<_> = c.join_all(requests?)?.iter().filter_map(|response| response.register("hours")).collect();
    c.set_document(values.join(","));
    Ok(())
}

#[test]
fn parallel_requests_overlap_and_keep_their_own_registers() {
    let outcome = create_test("513").run(fan_out);
    assert_eq!((outcome.text(), outcome.elapsed), ("5\n=h,1\n=h,3\n=h", 5 * HOUR));
}

#[test]
fn join_all_cancels_the_rest_at_the_first_failure() {
    let outcome = create_test("521").run(fan_out);
    assert_eq!(outcome.error.map(|error| error.to_string()).as_deref(), Some("request work: two failed"));
    assert_eq!((outcome.elapsed, &*outcome.cancelled[0].data, outcome.effects.len()), (2 * HOUR, &b"5"[..], 1));
}

#[test]
fn checkpoint_commits_calls_in_flight_but_not_cancelled_ones() {
    let outcome = create_test("").run(|c| {
        let (_kept, cancelled) = (c.call("work", b"1").start()?, c.call("work", b"3").start()?);
        assert_eq!(c.cancel(cancelled), None);
        c.checkpoint()?;
        c.emit("log", b"discarded").send()?;
        Err("failed".into())
    });
    let documents: Vec<_> = outcome.effects.iter().map(|effect| &*effect.data).collect();
    assert_eq!((documents, outcome.elapsed), (vec![&b"1"[..]], HOUR));
}
