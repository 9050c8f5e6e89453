//! Config, secrets, and what a channel's `allow` grants: state, HTTP and host functions.

use crate::abi::{Op, ResultPart, Status, decode_lossy};
use crate::operation::{Operation, OperationResult, options};
use crate::{Context, Pending, Result};
use std::time::Duration;

impl Context {
    /// Returns the channel's config value `name`, if it is set.
    pub fn config(&mut self, name: &str) -> Option<String> {
        Some(decode_lossy(self.new_operation(name, &[]).send(Op::ConfigGet).ok()?.data()))
    }

    /// Returns the channel's secret `name`, if it is set. The host redacts it from logs and errors.
    pub fn secret(&mut self, name: &str) -> Option<String> {
        Some(decode_lossy(self.new_operation(name, &[]).send(Op::SecretGet).ok()?.data()))
    }

    /// Returns the state value of `key`, including this run's uncommitted writes. Requires `allow.state`.
    pub fn state(&mut self, key: &str) -> Result<Option<Vec<u8>>> {
        match self.new_operation(key, &[]).send(Op::StateGet) {
            Ok(result) => Ok(Some(result.data())),
            Err(error) if error.status() == Some(Status::NotFound) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Sets `key` to `value` when this run succeeds, or at its next wait. If this run has read `key` and another modifies it before the
    /// commit, this run restarts, so no update is lost.
    pub fn set_state(&mut self, key: &str, value: impl AsRef<[u8]>) -> Result {
        self.new_operation(key, value.as_ref()).send(Op::StateSet).map(drop)
    }

    /// Like [`set_state`](Self::set_state), for a key that is deleted after `ttl`.
    pub fn set_state_for(&mut self, key: &str, value: impl AsRef<[u8]>, ttl: Duration) -> Result {
        self.new_operation(key, value.as_ref()).option("ttl", ttl).send(Op::StateSet).map(drop)
    }

    /// Deletes `key`, with the same commit rules as [`set_state`](Self::set_state).
    pub fn delete_state(&mut self, key: &str) -> Result {
        self.new_operation(key, &[]).send(Op::StateDelete).map(drop)
    }

    /// Runs a function that the embedder has registered, and that `allow.functions` lists.
    pub fn host_call(&mut self, function: &str, input: &[u8]) -> Result<Vec<u8>> {
        Ok(self.new_operation(function, input).send(Op::HostCall)?.data())
    }

    /// Starts a [`host_call`](Self::host_call) without blocking.
    pub fn start_host_call(&mut self, function: &str, input: &[u8]) -> Result<Pending<Vec<u8>>> {
        self.new_operation(function, input).start(Op::HostCall, |result| Ok(result.data()))
    }

    /// Builds a request to a host that `allow.hosts` lists.
    pub fn http<'a>(&'a mut self, method: &str, url: &'a str) -> Http<'a> {
        Http(self.new_operation(url, &[]).option("method", method))
    }
}

/// See [`Context::http`].
#[must_use = "nothing happens until send"]
pub struct Http<'a>(Operation<'a>);

options!(Http {
    /// The request's timeout. The run's deadline still applies.
    timeout(timeout: Duration) = "timeout";
});

impl<'a> Http<'a> {
    /// Adds a header. Unless one is given, the host adds an `Idempotency-Key` that is the same in every attempt.
    pub fn header(self, name: &str, value: &str) -> Self {
        Self(self.0.option("header", [name, ": ", value].concat().as_str()))
    }

    /// Sets the body.
    pub fn body(mut self, body: &'a [u8]) -> Self {
        self.0.data = body;
        self
    }

    /// Sends the request immediately, even if this run later fails. Every HTTP status is `Ok`. A network failure is [`Status::Retry`].
    pub fn send(self) -> Result<HttpResponse> {
        HttpResponse::parse(self.0.send(Op::Http)?)
    }

    /// Like [`send`](Self::send), without blocking.
    pub fn start(self) -> Result<Pending<HttpResponse>> {
        self.0.start(Op::Http, HttpResponse::parse)
    }
}

/// An HTTP response with its complete body.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HttpResponse {
    /// The status code.
    pub status: u16,
    /// Names, in lower case, and values.
    pub headers: Vec<(String, String)>,
    /// The body.
    pub body: Vec<u8>,
}

impl HttpResponse {
    fn parse(result: OperationResult) -> Result<Self> {
        let head = result.text(ResultPart::Head);
        let mut lines = head.split('\n');
        let status = lines.next().unwrap_or_default().parse()?;
        let fields = lines.filter_map(|line| line.split_once(": "));
        let headers = fields.map(|(name, value)| (name.into(), value.into())).collect();
        Ok(Self { status, headers, body: result.data() })
    }

    /// Returns the first value of the header `name`, which is matched case-insensitively.
    pub fn header(&self, name: &str) -> Option<&str> {
        let (_, value) = self.headers.iter().find(|(field, _)| field.eq_ignore_ascii_case(name))?;
        Some(value)
    }
}
