//! The stub host's waits and concurrent operations, on a simulated clock.

use super::Sent;
use super::host::Host;
use crate::abi::{Op, ResultPart, Status};
use crate::{Error, Result};
use std::collections::BTreeMap;
use std::mem::take;
use std::time::Duration;

#[derive(Clone)]
pub(super) struct Notification {
    /// When it arrives, from the start of the run.
    pub(super) delay: Duration,
    pub(super) config: String,
    pub(super) key: String,
    pub(super) data: Vec<u8>,
}

pub(super) struct PendingOperation {
    op: Op,
    pub(super) sent: Sent,
    /// When the stub finishes, or the wait times out.
    end_time: Duration,
    /// The stub has already run. Its result and effects are withheld until `end_time`.
    result: Result<Vec<u8>>,
    result_parts: BTreeMap<usize, Vec<u8>>,
    effects: Vec<Sent>,
}

fn get_timeout(sent: &Sent) -> Option<Duration> {
    sent.option("timeout")?.strip_suffix("ns")?.parse().ok().map(Duration::from_nanos)
}

fn create_timeout_error() -> Error {
    Error::with_status(Status::Timeout, "the test has no result within the timeout".into())
}

impl Host {
    /// Returns the index of the oldest notification for the wait `sent` that arrives by `deadline`.
    fn find_notification(&self, sent: &Sent, deadline: Duration) -> Option<usize> {
        let is_match =
            |n: &Notification| n.config == sent.name && sent.option("key") == Some(&n.key) && n.delay <= deadline;
        let matches = self.test.notifications.iter().enumerate().filter(|(_, n)| is_match(n));
        matches.min_by_key(|(_, n)| n.delay).map(|(index, _)| index)
    }

    /// Takes the notification for the wait `sent`, and advances the clock to its arrival or to `deadline`.
    fn finish_wait(&mut self, sent: &Sent, deadline: Duration) -> Result<Vec<u8>> {
        let notification = self.find_notification(sent, deadline).map(|index| self.test.notifications.remove(index));
        self.clock_offset = self.clock_offset.max(notification.as_ref().map_or(deadline, |n| n.delay));
        notification.map(|n| n.data).ok_or_else(create_timeout_error)
    }

    pub(super) fn wait(&mut self, sent: &Sent) -> Result<Vec<u8>> {
        self.begin_wait();
        self.finish_wait(sent, self.clock_offset + get_timeout(sent).unwrap_or_default())
    }

    pub(super) fn start(&mut self, op: Op, sent: Sent) -> Vec<u8> {
        let (start_time, earlier_effects) = (self.clock_offset, take(&mut self.pending_effects));
        let result = match op {
            Op::Wait => Ok(Vec::new()),
            // Unlike a blocking request, it commits only when the handler blocks.
            Op::Request => self.dispatch(Op::Call, sent.clone()),
            _ => self.dispatch(op, sent.clone()),
        };
        let effects = std::mem::replace(&mut self.pending_effects, earlier_effects);
        let (end_time, result_parts) = (self.clock_offset, take(&mut self.result_parts));
        let mut operation = PendingOperation { op, sent, end_time, result, result_parts, effects };
        let deadline = get_timeout(&operation.sent).map(|timeout| start_time + timeout);
        if let Some(deadline) = deadline.filter(|deadline| op == Op::Wait || *deadline < end_time) {
            (operation.end_time, operation.result) = (deadline, Err(create_timeout_error()));
            (operation.result_parts, operation.effects) = Default::default();
        }
        self.clock_offset = start_time;
        self.last_handle += 1;
        self.pending_operations.insert(self.last_handle, operation);
        self.set_result_part(ResultPart::Handle, self.last_handle.to_string());
        Vec::new()
    }

    fn get_completion_time(&self, operation: &PendingOperation) -> Duration {
        let notification =
            self.find_notification(&operation.sent, operation.end_time).filter(|_| operation.op == Op::Wait);
        notification.map_or(operation.end_time, |index| self.test.notifications[index].delay)
    }

    pub(super) fn await_next(&mut self, sent: &Sent) -> Result<Vec<u8>> {
        let timeout = get_timeout(sent);
        let is_durable = |operation: &PendingOperation| matches!(operation.op, Op::Wait | Op::Request);
        if timeout != Some(Duration::ZERO) && self.pending_operations.values().any(is_durable) {
            self.begin_wait();
        }
        let deadline = timeout.map(|timeout| self.clock_offset + timeout);
        let times =
            self.pending_operations.iter().map(|(handle, operation)| (self.get_completion_time(operation), *handle));
        let Some((time, handle)) = times.min().filter(|(time, _)| deadline.is_none_or(|deadline| *time <= deadline))
        else {
            self.clock_offset = deadline.ok_or(Error::with_status(Status::NotFound, "nothing is pending".into()))?;
            return Err(create_timeout_error());
        };
        let mut operation = self.pending_operations.remove(&handle).expect("the handle is pending");
        self.clock_offset = self.clock_offset.max(time);
        self.result_parts = operation.result_parts;
        self.set_result_part(ResultPart::Handle, handle.to_string());
        match operation.op {
            Op::Wait => return self.finish_wait(&operation.sent, operation.end_time),
            // A request is a message of its own, so the handler's failure does not discard its effects.
            Op::Request => self.outcome.effects.append(&mut operation.effects),
            _ => self.pending_effects.append(&mut operation.effects),
        }
        if matches!(operation.op, Op::Call | Op::Request) {
            self.fill_response_namespace(&operation.sent);
        }
        operation.result
    }

    pub(super) fn cancel(&mut self, handle: &str) {
        let operation = handle.parse().ok().and_then(|handle| self.pending_operations.remove(&handle));
        self.outcome.cancelled.extend(operation.map(|operation| operation.sent));
    }

    pub(super) fn checkpoint(&mut self) -> Result {
        self.find_stale_write().map_or(Ok(()), Err)?;
        for operation in
            self.pending_operations.values_mut().filter(|operation| !matches!(operation.op, Op::Wait | Op::Request))
        {
            self.clock_offset = self.clock_offset.max(operation.end_time);
            self.pending_effects.append(&mut operation.effects);
        }
        self.begin_wait();
        Ok(())
    }
}
