//! The calling convention of every operation: set options, pass a name and data, then read the result.

use crate::abi::{Op, ResultPart, Status, decode_lossy};
use crate::{Context, Error, Result};
use std::time::Duration;

pub(crate) type Options = Vec<(&'static str, String)>;

/// An operation being built. Options are buffered until `send`, so a dropped builder sets none on the host.
pub(crate) struct Operation<'a> {
    context: &'a mut Context,
    pub(crate) name: &'a str,
    pub(crate) data: &'a [u8],
    options: Options,
}

/// The parts of an operation's result.
pub(crate) enum OperationResult<'a> {
    /// The last operation's. It borrows the context, so no other operation can overwrite it.
    Last(&'a Context),
    /// A copy, indexed by [`ResultPart`].
    Copied(&'a [Vec<u8>]),
}

impl Context {
    pub(crate) fn new_operation<'a>(&'a mut self, name: &'a str, data: &'a [u8]) -> Operation<'a> {
        Operation { context: self, name, data, options: Vec::new() }
    }
}

impl<'a> Operation<'a> {
    pub(crate) fn option(mut self, name: &'static str, value: impl OptionValue) -> Self {
        self.options.push((name, value.encode()));
        self
    }

    /// Inlined so that a module imports only the operations that it uses.
    #[inline(always)]
    pub(crate) fn send(self, op: Op) -> Result<OperationResult<'a>> {
        let status = self.context.host.run_operation(op, self.name, self.data, self.options);
        let result = OperationResult::Last(self.context);
        match status {
            Ok(()) => Ok(result),
            Err(status) => Err(result.create_error(status, op.name(), self.name)),
        }
    }
}

impl OperationResult<'_> {
    pub(crate) fn read(&self, part: ResultPart) -> Vec<u8> {
        match self {
            Self::Last(context) => context.host.read_result(part),
            Self::Copied(parts) => parts[part as usize].clone(),
        }
    }

    pub(crate) fn data(&self) -> Vec<u8> {
        self.read(ResultPart::Data)
    }

    pub(crate) fn text(&self, part: ResultPart) -> String {
        decode_lossy(self.read(part))
    }

    pub(crate) fn create_error(&self, status: Status, op: &str, name: &str) -> Error {
        let separator = if name.is_empty() { "" } else { " " };
        Error::with_status(status, [op, separator, name, ": ", &self.text(ResultPart::Error)].concat())
    }
}

pub(crate) trait OptionValue {
    fn encode(self) -> String;
}

impl OptionValue for Duration {
    fn encode(self) -> String {
        format!("{}ns", i64::try_from(self.as_nanos()).unwrap_or(i64::MAX))
    }
}

macro_rules! encode_as_displayed {
    ($($type:ty),*) => {$(
        impl OptionValue for $type {
            fn encode(self) -> String {
                self.to_string()
            }
        }
    )*};
}

encode_as_displayed!(&str, bool, u8, u32, u64);

/// Gives builders, each a tuple struct around an `Operation`, one method for each option.
macro_rules! options {
    ([$($builder:ident),+] $methods:tt) => {
        $(options!($builder $methods);)+
    };
    ($builder:ident { $($(#[$doc:meta])* $method:ident($value:ident: $type:ty) = $name:literal;)* }) => {
        impl $builder<'_> {$(
            $(#[$doc])*
            pub fn $method(self, $value: $type) -> Self {
                Self(self.0.option($name, $value))
            }
        )*}
    };
}

pub(crate) use options;
