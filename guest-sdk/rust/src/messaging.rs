//! Calls, emits, requests, replies and notifications.

use crate::abi::{Op, ResultPart, parse_registers};
use crate::operation::{Operation, OperationResult, options};
use crate::{Context, Pending, Result};
use std::time::Duration;

/// The successful outcome of another channel, or of a message's last attempt.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Response {
    /// The result document.
    pub document: Vec<u8>,
    /// The media type of the document.
    pub content_type: String,
    /// The edge that it took as well as `success`.
    pub edge: Option<String>,
    /// The id of a request, or the `payloadRef` of an attempt's results file.
    pub id: Option<String>,
    encoded_registers: Vec<u8>,
}

impl Response {
    /// The value that the callee gave to `set_return` under `name`. Unlike `called.*`, no other operation replaces it.
    pub fn register(&self, name: &str) -> Option<String> {
        parse_registers(&self.encoded_registers).into_iter().find(|(key, _)| key == name).map(|(_, value)| value)
    }
}

impl OperationResult<'_> {
    pub(crate) fn into_response(self) -> Response {
        let optional = |part| Some(self.text(part)).filter(|text| !text.is_empty());
        Response {
            document: self.data(),
            content_type: self.text(ResultPart::ContentType),
            edge: optional(ResultPart::Edge),
            id: optional(ResultPart::Id),
            encoded_registers: self.read(ResultPart::Registers),
        }
    }
}

impl Context {
    /// Runs a channel and waits for it. Its `return.*` registers arrive as `called.*`.
    pub fn call<'a>(&'a mut self, channel: &'a str, document: &'a [u8]) -> Call<'a> {
        Call(self.new_operation(channel, document))
    }

    /// Queues a document to a channel when this run succeeds; a run that fails emits nothing.
    pub fn emit<'a>(&'a mut self, channel: &'a str, document: &'a [u8]) -> Emit<'a> {
        Emit(self.new_operation(channel, document))
    }

    /// Queues a document that any node or external worker may run, and keeps the outcome.
    pub fn request<'a>(&'a mut self, channel: &'a str, document: &'a [u8]) -> Request<'a> {
        Request(self.new_operation(channel, document))
    }

    /// Replies to the request `id` that was sent to the channel `service`.
    pub fn reply<'a>(&'a mut self, service: &'a str, id: &str, data: &'a [u8]) -> Reply<'a> {
        Reply(self.new_operation(service, data).option("id", id))
    }

    /// Keeps this queued message unfinished after the handler succeeds, and returns the id to reply to. If no reply arrives within
    /// `timeout` (24 h by default), the message fails.
    pub fn defer(&mut self, timeout: Option<Duration>) -> Result<String> {
        let mut operation = self.new_operation("", &[]);
        if let Some(timeout) = timeout {
            operation = operation.option("timeout", timeout);
        }
        Ok(operation.send(Op::Defer)?.text(ResultPart::Id))
    }

    /// Stores a notification when this run succeeds, or at its next wait.
    pub fn notify<'a>(&'a mut self, config: &'a str, key: &str, data: &'a [u8]) -> Notify<'a> {
        Notify(self.new_operation(config, data).option("key", key))
    }

    /// Commits pending effects and takes the oldest notification on the key, or ends in
    /// [`Status::Timeout`](crate::Status::Timeout). In a queued message it may last for days.
    pub fn wait(&mut self, config: &str, key: &str, timeout: Duration) -> Result<Vec<u8>> {
        Ok(self.new_wait(config, key, timeout).send(Op::Wait)?.data())
    }

    /// Starts a [`wait`](Self::wait) without blocking.
    pub fn start_wait(&mut self, config: &str, key: &str, timeout: Duration) -> Result<Pending<Vec<u8>>> {
        self.new_wait(config, key, timeout).start(Op::Wait, |result| Ok(result.data()))
    }

    fn new_wait<'a>(&'a mut self, config: &'a str, key: &str, timeout: Duration) -> Operation<'a> {
        self.new_operation(config, &[]).option("key", key).option("timeout", timeout)
    }
}

/// See [`Context::call`].
#[must_use = "nothing happens until send"]
pub struct Call<'a>(Operation<'a>);

/// See [`Context::emit`].
#[must_use = "nothing happens until send"]
pub struct Emit<'a>(Operation<'a>);

/// See [`Context::request`].
#[must_use = "nothing happens until send or wait"]
pub struct Request<'a>(Operation<'a>);

/// See [`Context::reply`].
#[must_use = "nothing happens until send"]
pub struct Reply<'a>(Operation<'a>);

/// See [`Context::notify`].
#[must_use = "nothing happens until send"]
pub struct Notify<'a>(Operation<'a>);

impl Call<'_> {
    /// Makes the call. Any outcome but `success` is an error.
    pub fn send(self) -> Result<Response> {
        self.0.send(Op::Call).map(OperationResult::into_response)
    }

    /// Starts the call without blocking.
    pub fn start(self) -> Result<Pending<Response>> {
        self.0.start(Op::Call, |result| Ok(result.into_response()))
    }
}

impl Emit<'_> {
    /// Adds the message to this run's pending effects, and returns its id.
    pub fn send(self) -> Result<String> {
        Ok(self.0.send(Op::Emit)?.text(ResultPart::Id))
    }
}

impl Request<'_> {
    /// Adds the request to this run's pending effects, and returns its id.
    pub fn send(self) -> Result<String> {
        Ok(self.0.send(Op::Request)?.text(ResultPart::Id))
    }

    /// Commits pending effects, sends the request immediately and waits for its outcome.
    pub fn wait(self) -> Result<Response> {
        self.0.option("isSync", true).send(Op::Request).map(OperationResult::into_response)
    }

    /// Like [`wait`](Self::wait), without blocking. The request is sent when the handler next blocks.
    pub fn start(self) -> Result<Pending<Response>> {
        self.0.option("isSync", true).start(Op::Request, |result| Ok(result.into_response()))
    }
}

impl Reply<'_> {
    /// Fails the request with `reason`.
    pub fn failed(self, reason: &str) -> Self {
        Self(self.0.option("isSuccess", false).option("errorMessage", reason))
    }

    /// Sends the reply immediately, even if this run later fails, and waits until it is confirmed.
    pub fn send(self) -> Result {
        self.0.send(Op::Reply).map(drop)
    }
}

impl Notify<'_> {
    /// Delivers the notification to every wait on its key, not only the first.
    pub fn all(self) -> Self {
        Self(self.0.option("all", true))
    }

    /// Adds the notification to this run's effects.
    pub fn send(self) -> Result {
        self.0.send(Op::Notify).map(drop)
    }
}

options!([Call, Emit, Request, Reply] {
    /// The media type of what is sent.
    content_type(content_type: &str) = "contentType";
});

options!([Call, Emit, Request] {
    /// Passes a namespace of registers, or `*` for all. By default none is passed. May be repeated.
    pass(namespace: &str) = "pass";
});

options!([Call, Request] {
    /// The namespace that receives the outcome's `return.*` registers; `called` by default.
    returns_into(namespace: &str) = "into";
    /// How long to wait for the outcome.
    timeout(timeout: Duration) = "timeout";
});

options!([Emit, Request] {
    /// From 0 to 9; 9 runs first; 4 by default.
    priority(priority: u8) = "priority";
    /// How long the message waits before it may run.
    delay(delay: Duration) = "delay";
    /// Messages with one key run one at a time, in order.
    order_key(key: &str) = "orderKey";
    /// How long to wait for a channel that is full.
    wait_for_room(timeout: Duration) = "waitForRoom";
});

options!([Request, Notify] {
    /// Discards the request or notification if it has not been taken within `ttl`.
    ttl(ttl: Duration) = "ttl";
});

options!(Reply {
    /// The maximum number of attempts while the store is unavailable; 100 by default.
    attempts(attempts: u32) = "attempts";
    /// The delay between attempts; 5 s by default.
    sleep_between_attempts(pause: Duration) = "sleepBetweenAttempts";
    /// How long to wait for the reply's confirmation; 30 s by default.
    confirmation_timeout(timeout: Duration) = "confirmationTimeout";
});
