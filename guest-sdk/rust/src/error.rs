use crate::Status;
use std::{fmt, time::Duration};

/// What handlers and operations return.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Why a handler or an operation failed. `?` and `into` make one from text or
/// from any [`std::error::Error`].
///
/// Returned by a handler, it fails the message permanently, unless it comes
/// from [`retry`](Self::retry) or is an operation's [`Status::Retry`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    message: String,
    status: Option<Status>,
    /// The retry delay: `None` for a permanent failure, zero for the channel's back-off.
    pub(crate) delay: Option<Duration>,
    is_throttle: bool,
}

impl Error {
    /// Creates a permanent failure.
    pub fn new(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), status: None, delay: None, is_throttle: false }
    }

    pub(crate) fn with_status(status: Status, message: String) -> Self {
        let delay = (status == Status::Retry).then_some(Duration::ZERO);
        Self { message, status: Some(status), delay, is_throttle: false }
    }

    /// Requests a retry of a queued message after the channel's back-off: `.map_err(Error::retry)?`.
    #[must_use]
    pub fn retry(self) -> Self {
        self.retry_after(Duration::ZERO)
    }

    /// Like [`retry`](Self::retry), with a delay that, unless zero, replaces the back-off.
    #[must_use]
    pub fn retry_after(self, delay: Duration) -> Self {
        Self { delay: Some(delay), ..self }
    }

    /// Creates the response to a rate limit of a service that the handler calls, such as HTTP 429. The message runs
    /// again after `delay` at no cost in attempts, and the channel starts nothing until then, on any node.
    /// The host keeps `delay` between 100 ms and 1 h. Zero means 1 s.
    pub fn throttle(delay: Duration) -> Self {
        Self { delay: Some(delay), is_throttle: true, ..Self::new("the handler throttled the channel") }
    }

    /// Whether this comes from [`throttle`](Self::throttle).
    pub fn is_throttle(&self) -> bool {
        self.is_throttle
    }

    /// Whether returning this from a handler requests a retry.
    pub fn is_retry(&self) -> bool {
        self.delay.is_some()
    }

    /// Returns the status of the failed operation, or `None` for an error from any other source.
    pub fn status(&self) -> Option<Status> {
        self.status
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

// This is why Error is not a std::error::Error itself: it would overlap with From<T> for T.
impl<E: Into<Box<dyn std::error::Error>>> From<E> for Error {
    fn from(error: E) -> Self {
        let error = error.into();
        let mut message = error.to_string();
        for cause in std::iter::successors(error.source(), |cause| cause.source()) {
            message += &format!(": {cause}");
        }
        Self::new(message)
    }
}
