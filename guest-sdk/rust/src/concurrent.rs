//! Operations that overlap, and checkpoints.

use crate::abi::{Op, ResultPart, Status, decode_lossy};
use crate::operation::{Operation, OperationResult, OptionValue};
use crate::{Context, Error, Result};
use std::time::Duration;

/// Identifies a concurrent operation within one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Handle(u32);

/// An operation that has started, and whose result is a `T`. It is cancelled when the handler returns, not when it is dropped.
#[derive(Debug)]
#[must_use = "pass it to Context::join or Context::cancel"]
pub struct Pending<T> {
    handle: Handle,
    op_name: &'static str,
    target: String,
    convert: fn(OperationResult) -> Result<T>,
}

impl<T> Pending<T> {
    /// The handle that [`Context::await_next`] returns when this operation completes.
    pub fn handle(&self) -> Handle {
        self.handle
    }
}

/// A result that the host has delivered.
pub(crate) struct Completion {
    handle: Handle,
    status: Result<(), Status>,
    parts: [Vec<u8>; 8],
    /// Whether `await_next` has returned the handle.
    is_reported: bool,
}

fn parse_handle(text: &str) -> Option<Handle> {
    text.parse().ok().map(Handle)
}

impl Operation<'_> {
    #[inline(always)]
    pub(crate) fn start<T>(self, op: Op, convert: fn(OperationResult) -> Result<T>) -> Result<Pending<T>> {
        let target = self.name.into();
        let handle = parse_handle(&self.option("concurrent", true).send(op)?.text(ResultPart::Handle));
        Ok(Pending { handle: handle.ok_or("the host gave no handle")?, op_name: op.name(), target, convert })
    }
}

impl Context {
    /// Blocks until an operation completes, and returns its handle, once for each operation in the order of completion.
    /// Returns `None` when `timeout` elapses, or if there is no timeout and nothing is pending.
    pub fn await_next(&mut self, timeout: Option<Duration>) -> Option<Handle> {
        let unreported = self.completions.iter().position(|completion| !completion.is_reported);
        let index = unreported.or_else(|| self.receive_completion(timeout))?;
        self.completions[index].is_reported = true;
        Some(self.completions[index].handle)
    }

    /// Blocks until `pending` completes, and returns its result. The results of other operations are kept until they are joined.
    pub fn join<T>(&mut self, pending: Pending<T>) -> Result<T> {
        loop {
            if let Some(result) = self.take_result(&pending) {
                return result;
            }
            self.receive_completion(None).ok_or_else(|| Error::new("the operation is not pending in this run"))?;
        }
    }

    /// Returns the results of `operations`, in their order. At the first failure, it cancels the others and returns that error.
    pub fn join_all<T>(&mut self, operations: impl IntoIterator<Item = Pending<T>>) -> Result<Vec<T>> {
        let operations: Vec<_> = operations.into_iter().collect();
        let (mut index, mut remaining_count) = (0, operations.len());
        while remaining_count > 0 && (index < self.completions.len() || self.receive_completion(None).is_some()) {
            let completion = &self.completions[index];
            index += 1;
            let Some(pending) = operations.iter().find(|pending| pending.handle == completion.handle) else { continue };
            remaining_count -= 1;
            if let Err(status) = completion.status {
                let error =
                    OperationResult::Copied(&completion.parts).create_error(status, pending.op_name, &pending.target);
                operations.into_iter().for_each(|pending| drop(self.cancel(pending)));
                return Err(error);
            }
        }
        operations.into_iter().map(|pending| self.join(pending)).collect()
    }

    /// Cancels `pending`. If its result was already delivered during an `await_next` or a `join`, returns that result instead.
    pub fn cancel<T>(&mut self, pending: Pending<T>) -> Option<Result<T>> {
        let result = self.take_result(&pending);
        if result.is_none() {
            // It fails only if the operation is not pending.
            let _ = self.new_operation(&pending.handle.0.to_string(), &[]).send(Op::Cancel);
        }
        result
    }

    /// Waits for the calls, HTTP requests and host calls in flight, and commits the effects so far. In a queued
    /// message, no operation before it is repeated after a crash, and a retry resumes after it.
    pub fn checkpoint(&mut self) -> Result {
        self.new_operation("", &[]).send(Op::Checkpoint).map(drop)
    }

    /// Awaits one result, and returns its index in `completions`.
    fn receive_completion(&mut self, timeout: Option<Duration>) -> Option<usize> {
        use ResultPart::{ContentType, Data, Edge, Error, Handle, Head, Id, Registers};
        let options = timeout.map(|timeout| ("timeout", timeout.encode())).into_iter().collect();
        let status = self.host.run_operation(Op::Await, "", &[], options);
        let handle = parse_handle(&decode_lossy(self.host.read_result(Handle)))?;
        let parts =
            [Data, ContentType, Edge, Error, Id, Head, Handle, Registers].map(|part| self.host.read_result(part));
        self.completions.push(Completion { handle, status, parts, is_reported: false });
        Some(self.completions.len() - 1)
    }

    fn take_result<T>(&mut self, pending: &Pending<T>) -> Option<Result<T>> {
        let index = self.completions.iter().position(|completion| completion.handle == pending.handle)?;
        let completion = self.completions.remove(index);
        let result = OperationResult::Copied(&completion.parts);
        Some(match completion.status {
            Ok(()) => (pending.convert)(result),
            Err(status) => Err(result.create_error(status, pending.op_name, &pending.target)),
        })
    }
}
