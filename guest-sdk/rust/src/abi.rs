//! Constants and enums of the `sluice_v1` ABI.

pub(crate) const EDGE_REGISTER: &str = "return.edgename";

/// The severity of a log line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

/// Why an operation did not succeed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// A permanent failure.
    Failed,
    /// A transient failure: a retry may succeed.
    Retry,
    /// There is no such channel, request, notify configuration or function.
    NotFound,
    /// The operation timed out.
    Timeout,
    /// The operation was cancelled.
    Cancelled,
}

impl Status {
    /// The edge of an outcome with this status.
    pub fn edge(self) -> &'static str {
        match self {
            Self::Failed | Self::Retry => "fail_operation",
            Self::NotFound => "notfound",
            Self::Timeout => "timeout",
            Self::Cancelled => "cancelled",
        }
    }
}

/// A part of the last operation's result. The discriminant is the `part` argument of `answer_read`.
#[derive(Clone, Copy)]
pub(crate) enum ResultPart {
    Data,
    ContentType,
    Edge,
    Error,
    Id,
    Head,
    Handle,
    Registers,
}

/// Lists each operation once, with the name of its import.
macro_rules! operations {
    ($($variant:ident $import:ident),*) => {
        #[derive(Clone, Copy, PartialEq)]
        pub(crate) enum Op { $($variant),* }

        impl Op {
            pub(crate) fn name(self) -> &'static str {
                match self { $(Self::$variant => stringify!($import).trim_start_matches("r#")),* }
            }

            #[cfg(target_arch = "wasm32")]
            pub(crate) fn import(self) -> unsafe extern "C" fn(*const u8, usize, *const u8, usize) -> i32 {
                #[link(wasm_import_module = "sluice_v1")]
                unsafe extern "C" {
                    $(fn $import(name: *const u8, name_len: usize, data: *const u8, data_len: usize) -> i32;)*
                }
                match self { $(Self::$variant => $import),* }
            }
        }
    };
}

// BEGIN GENERATED OPERATIONS: edit abi.Operations, and run go generate ./abi.
operations! {
    Call call,
    Emit emit,
    Request request,
    Reply reply,
    Defer defer,
    TaskResult task_result,
    OutcomeSet outcome_set,
    RecordError record_error,
    Notify notify,
    Wait wait,
    ConfigGet config_get,
    SecretGet secret_get,
    StateGet state_get,
    StateSet state_set,
    StateDelete state_delete,
    Http http,
    HostCall host_call,
    Await r#await,
    Cancel cancel,
    Checkpoint checkpoint
}
// END GENERATED OPERATIONS

/// Decodes text from the host, replacing any invalid UTF-8 that a sender supplied.
pub(crate) fn decode_lossy(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|e| String::from_utf8_lossy(e.as_bytes()).into_owned())
}

/// Parses [`ResultPart::Registers`], in which each register is `name=length`, a line feed and the value. It removes `return.` from the names.
pub(crate) fn parse_registers(mut encoded: &[u8]) -> Vec<(String, String)> {
    std::iter::from_fn(|| {
        let (header, rest) = encoded.split_at(encoded.iter().position(|byte| *byte == b'\n')?);
        let header = decode_lossy(header.into());
        let (name, length) = header.split_once('=')?;
        let value;
        (value, encoded) = rest[1..].split_at_checked(length.parse().ok()?)?;
        Some((name.strip_prefix("return.")?.into(), decode_lossy(value.into())))
    })
    .collect()
}
