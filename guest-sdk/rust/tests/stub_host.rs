use sluice_guest::{Context, Error, HttpResponse, Result, Status, testing::Test};
use std::time::Duration;

const MINUTE: Duration = Duration::from_secs(60);

#[test]
fn call_passes_only_listed_namespaces_and_replaces_response_namespace() {
    let test = Test::new("").register("order.id", "1").register("private.id", "2").register("called.old", "3");
    let test = test.channel("peer", |c| {
        c.set_document(c.register_names().join(" "));
        c.set_edge("seen");
        Ok(())
    });
    let outcome = test.run(|c| {
        let response = c.call("peer", b"").pass("order").send()?;
        assert_eq!(response.edge.as_deref(), Some("seen"));
        assert_eq!((c.register("called.old"), c.register("called.edgename")), (None, response.edge));
        assert_eq!(c.call("missing", b"").send().unwrap_err().status(), Some(Status::NotFound));
        c.set_document(response.document);
        Ok(())
    });
    assert_eq!(outcome.text(), "order.id sys.attempt sys.channel sys.id sys.tenant");
}

#[test]
fn failure_discards_effects_since_last_wait() {
    let test = Test::new("").channel("audit", |_| Ok(())).notification("approvals", "7", "yes");
    let outcome = test.run(|c| {
        c.emit("audit", b"kept").priority(9).send()?;
        c.set_state("step", "1")?;
        assert_eq!(c.wait("approvals", "7", MINUTE)?, b"yes");
        c.emit("audit", b"dropped").send()?;
        c.set_state("step", "2")?;
        Err("no".into())
    });
    let [effect] = &outcome.effects[..] else { panic!("{:?}", outcome.effects) };
    assert_eq!((&*effect.data, effect.option("priority")), (&b"kept"[..], Some("9")));
    assert_eq!(outcome.state["step"], b"1");
    assert_eq!(outcome.edges, ["fail_operation"]);
}

#[test]
fn call_propagates_retryable_error() {
    let run = |error: Error| {
        let test = Test::new("").channel("peer", move |_| Err(error.clone()));
        test.run(|c| c.call("peer", b"").send().map(drop)).error.unwrap()
    };
    assert!(run(Error::new("busy").retry()).is_retry());
    assert!(!run(Error::new("broken")).is_retry());
    assert_eq!(run(Error::new("broken")).to_string(), "call peer: broken");
}

#[test]
fn capabilities_use_stubs() {
    let test = Test::new("").secret("token", "t").function("sign", |input| Ok(input.repeat(2))).http(|request| {
        assert_eq!((&*request.name, request.option("header")), ("https://example.com", Some("Token: t")));
        Ok(HttpResponse { status: 201, headers: vec![("ETag".into(), "1".into())], body: request.data.clone() })
    });
    let outcome = test.run(|c| {
        let (token, body) = (c.secret("token").ok_or("no token")?, c.host_call("sign", b"ab")?);
        let response = c.http("POST", "https://example.com").header("Token", &token).body(&body).send()?;
        assert_eq!((response.status, response.header("etag")), (201, Some("1")));
        c.set_document(response.body);
        Ok(())
    });
    assert_eq!(outcome.text(), "abab");
}

#[test]
fn results_handler_reads_last_attempt() {
    fn report(c: &mut Context) -> Result {
        let reason = c.task_result().unwrap_err().to_string();
        let file = String::from_utf8(c.results_file()?)?;
        c.set_document(format!("{reason}; {file}"));
        Ok(())
    }
    let attempt = Test::new("").run(|_| Err("bad rows".into()));
    assert_eq!(Test::new("").after(attempt, "line,reason").run(report).text(), "task_result: bad rows; line,reason");
}

#[test]
fn setting_reserved_edge_fails_message() {
    let outcome = Test::new("").run(|c| {
        c.set_edge("timeout");
        Ok(())
    });
    assert_eq!(outcome.edges, ["fail_operation"]);
}

#[test]
fn write_after_wait_conflicts_with_concurrent_write() {
    for (reads_again, expected) in [(false, "new"), (true, "new!")] {
        let test = Test::new("").state("k", "old").concurrent_write("k", "new").notification("approvals", "7", "");
        let outcome = test.run(|c| {
            let mut value = c.state("k")?;
            c.wait("approvals", "7", MINUTE)?;
            if reads_again {
                value = c.state("k")?;
            }
            let _ = c.set_state("k", [value.unwrap(), b"!".into()].concat());
            Ok(())
        });
        assert_eq!(outcome.state["k"], expected.as_bytes());
        assert_eq!(outcome.error.is_some_and(|error| error.to_string().contains("state key \"k\"")), !reads_again);
    }
}
