use crate::abi::{EDGE_REGISTER, Level};
use crate::concurrent::Completion;
#[cfg(not(target_arch = "wasm32"))]
use crate::testing::host::Host;
#[cfg(target_arch = "wasm32")]
use crate::wasm::Host;
use std::time::{Duration, SystemTime};

/// A handler's access to the current message and to the host.
///
/// A host violation, such as setting a `sys.*` register or exceeding a
/// limit, aborts the run and fails the message, so the setters
/// return no error.
pub struct Context {
    pub(crate) host: Host,
    /// The results that the host has delivered and the handler has not joined, oldest first.
    pub(crate) completions: Vec<Completion>,
}

impl Context {
    pub(crate) fn new(host: Host) -> Self {
        Self { host, completions: Vec::new() }
    }

    /// Returns a copy of the result if one was set, otherwise of the input.
    pub fn document(&self) -> Vec<u8> {
        self.host.document()
    }

    /// Sets the result. If it is never called, the result is the input.
    pub fn set_document(&mut self, document: impl AsRef<[u8]>) {
        self.host.set_document(document.as_ref());
    }

    /// The document's media type.
    pub fn content_type(&self) -> String {
        self.host.content_type()
    }

    /// Sets the result's media type.
    pub fn set_content_type(&mut self, content_type: &str) {
        self.host.set_content_type(content_type);
    }

    /// A register's value, if it is set.
    pub fn register(&self, name: &str) -> Option<String> {
        self.host.register(name)
    }

    /// Sets a register, for this run and the channels that it is passed to.
    pub fn set_register(&mut self, name: &str, value: impl AsRef<str>) {
        self.host.set_register(name, value.as_ref());
    }

    /// The names of all the registers, sorted, `sys.*` included.
    pub fn register_names(&self) -> Vec<String> {
        self.host.register_names()
    }

    /// Sets `return.<name>`, which the caller reads as `called.<name>`.
    pub fn set_return(&mut self, name: &str, value: impl AsRef<str>) {
        self.set_register(&["return.", name].concat(), value);
    }

    /// Names the edge to take as well as `success`, replacing an earlier one.
    pub fn set_edge(&mut self, name: &str) {
        self.set_register(EDGE_REGISTER, name);
    }

    /// Writes a line to the channel's log. In a module, `println!` output is discarded.
    pub fn log(&mut self, level: Level, text: impl AsRef<str>) {
        self.host.log(level, text.as_ref());
    }

    /// Returns the wall-clock time. In a module, `SystemTime::now` panics.
    pub fn now(&self) -> SystemTime {
        self.host.now()
    }

    /// Fills the buffer with random bytes from the host.
    pub fn fill_random(&mut self, buffer: &mut [u8]) {
        self.host.fill_random(buffer);
    }

    /// Sleeps for `duration`. In a queued message, a sleep of a second or more commits pending effects and survives restarts.
    pub fn sleep(&mut self, duration: Duration) {
        self.host.sleep(duration);
    }
}
