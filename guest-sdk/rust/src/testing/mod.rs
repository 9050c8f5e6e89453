//! Runs a handler under plain `cargo test`, with stubs for channels, HTTP and the other host services.
//!
//! ```
//! use sluice_guest::{Context, Result, testing::Test};
//!
//! fn order(c: &mut Context) -> Result {
//!     let item = c.document();
//!     c.call("stock", &item).send()?;
//!     if c.register("called.available").as_deref() == Some("0") {
//!         c.emit("purchasing", &item).send()?;
//!     }
//!     Ok(())
//! }
//!
//! let outcome = Test::new("bolt")
//!     .channel("stock", |c| Ok(c.set_return("available", "0")))
//!     .channel("purchasing", |_| Ok(()))
//!     .run(order);
//! assert_eq!(outcome.effects[0].name, "purchasing");
//! ```
//!
//! Registers, edges and pending effects follow the host's rules. Limits, `allow`
//! and the rules on what each step may use are not enforced. A panic fails the test.

mod concurrent;
pub(crate) mod host;
mod operations;
mod state;

use crate::{Context, Error, HttpResponse, Level, Result};
use std::{collections::BTreeMap, rc::Rc, time::Duration};

type Stub<In, Out> = Rc<dyn Fn(&In) -> Result<Out>>;
type Handler = Rc<dyn Fn(&mut Context) -> Result>;

/// An input message and its stubs. An operation without a stub fails with `Status::NotFound`.
#[derive(Clone, Default)]
#[must_use]
pub struct Test {
    document: Vec<u8>,
    content_type: String,
    registers: BTreeMap<String, String>,
    config: BTreeMap<String, String>,
    secrets: BTreeMap<String, String>,
    state: BTreeMap<String, Vec<u8>>,
    concurrent_writes: BTreeMap<String, Vec<u8>>,
    channels: BTreeMap<String, Handler>,
    functions: BTreeMap<String, Stub<[u8], Vec<u8>>>,
    http: Option<Stub<Sent, HttpResponse>>,
    notifications: Vec<concurrent::Notification>,
    attempt: Option<Outcome>,
    results_file: Vec<u8>,
}

impl Test {
    /// Starts with the input document.
    pub fn new(document: impl Into<Vec<u8>>) -> Self {
        Self { document: document.into(), ..Self::default() }
    }

    /// Sets the input's media type.
    pub fn content_type(mut self, content_type: &str) -> Self {
        self.content_type = content_type.into();
        self
    }

    /// Sets a register, which may be one of `sys.*`.
    pub fn register(mut self, name: &str, value: &str) -> Self {
        self.registers.insert(name.into(), value.into());
        self
    }

    /// Sets a config value.
    pub fn config(mut self, name: &str, value: &str) -> Self {
        self.config.insert(name.into(), value.into());
        self
    }

    /// Sets a secret.
    pub fn secret(mut self, name: &str, value: &str) -> Self {
        self.secrets.insert(name.into(), value.into());
        self
    }

    /// Sets a key of the channel's state.
    pub fn state(mut self, key: &str, value: impl Into<Vec<u8>>) -> Self {
        self.state.insert(key.into(), value.into());
        self
    }

    /// Sets a key of the state during the handler's first wait or synchronous request, as another message would.
    pub fn concurrent_write(mut self, key: &str, value: impl Into<Vec<u8>>) -> Self {
        self.concurrent_writes.insert(key.into(), value.into());
        self
    }

    /// Adds a channel. A call or an awaited request runs it; other messages to it are only recorded.
    pub fn channel(mut self, name: &str, handler: impl Fn(&mut Context) -> Result + 'static) -> Self {
        self.channels.insert(name.into(), Rc::new(handler));
        self
    }

    /// Adds a host function.
    pub fn function(mut self, name: &str, function: impl Fn(&[u8]) -> Result<Vec<u8>> + 'static) -> Self {
        self.functions.insert(name.into(), Rc::new(function));
        self
    }

    /// Sets the stub that handles every HTTP request.
    pub fn http(mut self, server: impl Fn(&Sent) -> Result<HttpResponse> + 'static) -> Self {
        self.http = Some(Rc::new(server));
        self
    }

    /// Stores a notification. A wait that finds none times out, without waiting in real time.
    pub fn notification(self, config: &str, key: &str, data: impl Into<Vec<u8>>) -> Self {
        self.notification_after(Duration::ZERO, config, key, data)
    }

    /// Sends a notification once `delay` of simulated time has passed since the run began.
    pub fn notification_after(mut self, delay: Duration, config: &str, key: &str, data: impl Into<Vec<u8>>) -> Self {
        self.notifications.push(concurrent::Notification {
            delay,
            config: config.into(),
            key: key.into(),
            data: data.into(),
        });
        self
    }

    /// For a `handle_results` handler, sets the last attempt's outcome and its results file.
    pub fn after(self, attempt: Outcome, results_file: impl Into<Vec<u8>>) -> Self {
        Self { attempt: Some(attempt), results_file: results_file.into(), ..self }
    }

    /// Runs the handler once.
    pub fn run(self, handler: impl FnOnce(&mut Context) -> Result) -> Outcome {
        let mut context = Context::new(host::Host::new(self));
        let result = handler(&mut context);
        context.host.finish(result)
    }
}

/// The outcome of a run.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Outcome {
    /// The result.
    pub document: Vec<u8>,
    /// Its media type.
    pub content_type: String,
    /// `success` and the named edge, if any, or else `fail_operation`.
    pub edges: Vec<String>,
    /// The error, if the run failed.
    pub error: Option<Error>,
    /// The `return.*` registers, without that prefix.
    pub returned: BTreeMap<String, String>,
    /// Emits, requests, replies, notifications, deferrals, rejected records and marks, in
    /// order, those of callees included. A failure discards the uncommitted ones.
    pub effects: Vec<Sent>,
    /// The channel's committed state.
    pub state: BTreeMap<String, Vec<u8>>,
    /// The concurrent operations that were cancelled, or were pending when the handler returned.
    pub cancelled: Vec<Sent>,
    /// The simulated time that the run took: its sleeps and waits, and the sleeps of the channels that it waited for.
    pub elapsed: Duration,
    /// The log lines, in order.
    pub logs: Vec<(Level, String)>,
}

impl Outcome {
    /// Whether `edges` contains `edge`.
    pub fn took(&self, edge: &str) -> bool {
        self.edges.iter().any(|taken| taken == edge)
    }

    /// The result as text. Panics, with the reason, if the run failed or it is not UTF-8.
    #[track_caller]
    pub fn text(&self) -> &str {
        if let Some(error) = &self.error {
            panic!("the run failed: {error}");
        }
        std::str::from_utf8(&self.document).expect("the document is not UTF-8")
    }
}

/// One operation, in the terms of the ABI.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sent {
    /// The import, such as `emit`.
    pub operation: &'static str,
    /// The operation's target, such as a channel or a URL.
    pub name: String,
    /// The document, data or body.
    pub data: Vec<u8>,
    /// Names and values, such as `("priority", "9")`.
    pub options: Vec<(&'static str, String)>,
}

impl Sent {
    /// The last value given for the option.
    pub fn option(&self, name: &str) -> Option<&str> {
        self.options.iter().rfind(|(option, _)| *option == name).map(|(_, value)| value.as_str())
    }
}
