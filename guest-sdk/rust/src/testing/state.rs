//! Keyed state, and the rule for writing a key that was read before a wait.

use super::host::Host;
use crate::{Error, Result, Status};

/// What a handler knows about a key that it has read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum KeyStatus {
    Current,
    /// It was modified during a wait.
    Stale,
    /// It is stale, and the handler has tried to write it.
    Rejected,
}

fn create_stale_write_error(key: &str) -> Error {
    let cause = "it was modified after this message read it, before a wait; read the key again before writing it";
    Error::with_status(Status::Failed, format!("conflict on the state key {key:?}: {cause}"))
}

impl Host {
    pub(super) fn read_state(&mut self, key: &str) -> Option<Vec<u8>> {
        self.key_statuses.insert(key.into(), KeyStatus::Current);
        self.test.state.get(key).cloned()
    }

    /// Deletes `key` if `value` is `None`.
    pub(super) fn write_state(&mut self, key: String, value: Option<Vec<u8>>) -> Result {
        let is_stale = self.key_statuses.get(&key).is_some_and(|status| *status != KeyStatus::Current);
        if is_stale && (value.is_some() || self.test.state.contains_key(&key)) {
            let error = create_stale_write_error(&key);
            self.key_statuses.insert(key, KeyStatus::Rejected);
            return Err(error);
        }
        match value {
            Some(value) => self.test.state.insert(key, value),
            None => self.test.state.remove(&key),
        };
        Ok(())
    }

    /// Commits pending effects, and applies the test's concurrent writes.
    pub(super) fn begin_wait(&mut self) {
        for (key, value) in std::mem::take(&mut self.test.concurrent_writes) {
            if self.test.state.get(&key) != Some(&value) {
                self.key_statuses.entry(key.clone()).and_modify(|status| *status = KeyStatus::Stale);
            }
            self.test.state.insert(key, value);
        }
        self.commit();
    }

    /// The error of a rejected write whose key the handler has not read since.
    pub(super) fn find_stale_write(&self) -> Option<Error> {
        let (key, _) = self.key_statuses.iter().find(|(_, status)| **status == KeyStatus::Rejected)?;
        Some(create_stale_write_error(key))
    }
}
