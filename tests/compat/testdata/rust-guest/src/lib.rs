//! The Rust guest of the compatibility suite. See ../../../README.md.

use sluice_guest::{Context, Error, Level, Response, Result, Status};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

sluice_guest::export! {
    process: |c| act(c, "process"),
    validate: |c| act(c, "validate"),
    handle_results: |c| act(c, "results"),
    reseed: |seed| *SEED.lock().unwrap() = seed,
}

static SEED: Mutex<[u8; 32]> = Mutex::new([0; 32]);

fn act(c: &mut Context, step: &str) -> Result {
    let Some(action) = c.register(step) else { return Ok(()) };
    let (name, data) = (c.register("name").unwrap_or_default(), c.document());
    let text = String::from_utf8_lossy(&data);
    match &*action {
        "echo" => {
            c.set_document([&data, b"!".as_slice()].concat());
            c.set_return("type", c.content_type());
            c.set_content_type(&name);
            c.set_return("names", c.register_names().join("\n") + "\n");
        }
        "set" => c.set_register(&name, text),
        "log" => c.log(Level::Warn, text),
        "fail" => return Err(text.into()),
        "throttle" => return Err(Error::throttle(Duration::from_secs(90))),
        "retry" => return Err(Error::new(text).retry_after(Duration::from_millis(1))),
        "panic" => panic!("{text}"),
        "wasi" => {
            c.sleep(Duration::from_millis(20));
            let (now, mut random) = (c.now().duration_since(SystemTime::UNIX_EPOCH)?.as_nanos() as u64, [0; 16]);
            c.fill_random(&mut random);
            assert_ne!(random, [0; 16]);
            // The suite compares two messages, which shows that the reseed hook ran for each.
            c.set_document([&now.to_le_bytes()[..], &SEED.lock().unwrap()[..16]].concat());
        }
        _ => {
            let status = operate(c, &action, &name, &data).err().map(|error| {
                c.set_return("error", error.to_string());
                error.status().expect("an operation's error has a status")
            });
            c.set_return("status", status.map_or("success", |s| if s == Status::Retry { "retry" } else { s.edge() }));
        }
    }
    if let Some(value) = c.register("show").and_then(|name| c.register(&name)) {
        c.set_return("shown", value);
    }
    Ok(())
}

/// The message's `option.*` registers.
struct Options(Vec<(String, String)>);

impl Options {
    fn text(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(option, _)| option.strip_prefix("option.") == Some(name)).map(|(_, value)| &**value)
    }

    fn number<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        self.text(name)?.trim_end_matches("ms").parse().ok()
    }

    fn duration(&self, name: &str) -> Option<Duration> {
        self.number(name).map(Duration::from_millis)
    }
}

/// Calls each method of the builder whose option is set.
macro_rules! with {
    ($builder:expr, $($method:ident: $value:expr),*) => {{
        let builder = $builder;
        $(let builder = match $value { Some(value) => builder.$method(value), None => builder };)*
        builder
    }};
}

macro_rules! queued {
    ($builder:expr, $o:expr) => {
        with!($builder, pass: $o.text("pass"), content_type: $o.text("contentType"), priority: $o.number("priority"),
            delay: $o.duration("delay"), order_key: $o.text("orderKey"), wait_for_room: $o.duration("waitForRoom"))
    };
}

fn operate(c: &mut Context, op: &str, name: &str, data: &[u8]) -> Result {
    let o = Options(
        c.register_names().into_iter().filter_map(|name| c.register(&name).map(|value| (name, value))).collect(),
    );
    let (timeout, key) = (o.duration("timeout"), o.text("key").unwrap_or_default());
    match op {
        "call" => with!(c.call(name, data), pass: o.text("pass"), content_type: o.text("contentType"),
            returns_into: o.text("into"), timeout: timeout)
        .send()
        .map(|response| report(c, response)),
        "race" => {
            let call = c.call(name, data).start()?;
            let wait = c.start_wait("signals", "race", Duration::from_secs(3600))?;
            if c.await_next(None) == Some(wait.handle()) {
                c.cancel(call);
                return c.join(wait).map(|data| c.set_document(data));
            }
            c.cancel(wait);
            let response = c.join(call)?;
            c.set_return("own", response.register("count").unwrap_or_default());
            report(c, response);
            Ok(())
        }
        "checkpoint" => c.checkpoint(),
        "emit" => queued!(c.emit(name, data), o).send().map(drop),
        "request" => {
            let request = queued!(c.request(name, data), o);
            let request = with!(request, returns_into: o.text("into"), timeout: timeout, ttl: o.duration("ttl"));
            match o.text("isSync") {
                Some(_) => request.wait().map(|response| report(c, response)),
                None => request.send().map(|id| c.set_return("id", id)),
            }
        }
        "reply" => with!(c.reply(name, o.text("id").unwrap_or_default(), data), content_type: o.text("contentType"),
            failed: o.text("errorMessage"), attempts: o.number("attempts"),
            sleep_between_attempts: o.duration("sleepBetweenAttempts"),
            confirmation_timeout: o.duration("confirmationTimeout"))
        .send(),
        "defer" => c.defer(timeout).map(drop),
        "notify" => {
            let notify = with!(c.notify(name, key, data), ttl: o.duration("ttl"));
            if o.text("all").is_some() { notify.all().send() } else { notify.send() }
        }
        "wait" => c.wait(name, key, timeout.unwrap_or_default()).map(|data| c.set_document(data)),
        "task_result" if name == "results" => c.results_file().map(|file| c.set_document(file)),
        "task_result" => c.task_result().map(|response| report(c, response)),
        "record_error" => c.reject_record(o.number("line").unwrap_or_default(), data, name),
        "outcome_set" if name == "success" => c.mark_succeeded(),
        "outcome_set" => c.mark_failed(&String::from_utf8_lossy(data)),
        "config_get" => c.config(name).map_or(Ok(()), |value| found(c, value)),
        "secret_get" => c.secret(name).map_or(Ok(()), |value| found(c, value)),
        "state_get" => c.state(name)?.map_or(Ok(()), |value| found(c, value)),
        "state_set" => match o.duration("ttl") {
            Some(ttl) => c.set_state_for(name, data, ttl),
            None => c.set_state(name, data),
        },
        "state_delete" => c.delete_state(name),
        "host_call" => c.host_call(name, data).map(|output| c.set_document(output)),
        "http" => {
            let mut request = with!(c.http(o.text("method").unwrap_or("GET"), name).body(data), timeout: timeout);
            if let Some((field, value)) = o.text("header").and_then(|line| line.split_once(": ")) {
                request = request.header(field, value);
            }
            let response = request.send()?;
            let fields: Vec<_> = response.headers.iter().map(|(name, value)| format!("{name}: {value}")).collect();
            c.set_return("head", format!("{}\n{}", response.status, fields.join("\n")));
            found(c, response.body)
        }
        _ => panic!("no action {op}"),
    }
}

fn found(c: &mut Context, value: impl AsRef<[u8]>) -> Result {
    c.set_document(value);
    Ok(())
}

fn report(c: &mut Context, response: Response) {
    c.set_document(response.document);
    c.set_return("type", response.content_type);
    c.set_return("edge", response.edge.unwrap_or_default());
    c.set_return("id", response.id.unwrap_or_default());
}
