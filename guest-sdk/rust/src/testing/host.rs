//! The stub host's document, register and clock methods. They mirror those of `wasm::Host`.

use super::{Outcome, Sent, Test};
use crate::abi::{EDGE_REGISTER, Level, ResultPart, Status};
use crate::{Error, Result};
use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, SystemTime};

#[derive(Default)]
pub(crate) struct Host {
    /// The message and its stubs, including the run's uncommitted changes.
    pub(super) test: Test,
    /// The committed effects and state, which remain even if the run fails.
    pub(super) outcome: Outcome,
    pub(super) pending_effects: Vec<Sent>,
    pub(super) result_parts: BTreeMap<usize, Vec<u8>>,
    pub(super) key_statuses: BTreeMap<String, super::state::KeyStatus>,
    pub(super) last_id: u32,
    pub(super) clock_offset: Duration,
    pub(super) pending_operations: BTreeMap<u32, super::concurrent::PendingOperation>,
    pub(super) last_handle: u32,
}

pub(super) fn get_namespace(register: &str) -> &str {
    register.split_once('.').map_or("default", |(namespace, _)| namespace)
}

impl Host {
    pub(super) fn new(mut test: Test) -> Self {
        test.registers.retain(|name, _| get_namespace(name) != "return");
        for (name, value) in [("id", "test"), ("channel", "test"), ("attempt", "1"), ("tenant", "default")] {
            test.registers.entry(format!("sys.{name}")).or_insert(value.into());
        }
        let outcome = Outcome { state: test.state.clone(), ..Outcome::default() };
        Self { test, outcome, ..Self::default() }
    }

    pub(super) fn commit(&mut self) {
        self.outcome.effects.append(&mut self.pending_effects);
        self.outcome.state = self.test.state.clone();
    }

    pub(super) fn finish(mut self, result: Result) -> Outcome {
        self.outcome.elapsed = self.clock_offset;
        let abandoned = std::mem::take(&mut self.pending_operations);
        self.outcome.cancelled.extend(abandoned.into_values().map(|operation| operation.sent));
        let edge = self.register(EDGE_REGISTER).filter(|edge| !edge.is_empty() && edge != "success");
        let failures = [Status::Failed, Status::NotFound, Status::Timeout, Status::Cancelled].map(Status::edge);
        self.outcome.error = self.find_stale_write().or(result.err()).or_else(|| {
            let edge = edge.as_deref().filter(|edge| failures.contains(edge))?;
            Some(Error::new(format_args!("the handler named the edge {edge}, which fails the message")))
        });
        if self.outcome.error.is_some() {
            self.outcome.edges = vec![Status::Failed.edge().into()];
        } else {
            self.commit();
            self.outcome.edges = ["success".into()].into_iter().chain(edge).collect();
        }
        let Test { document, content_type, registers, .. } = self.test;
        let returned =
            registers.into_iter().filter_map(|(name, value)| Some((name.strip_prefix("return.")?.into(), value)));
        Outcome { document, content_type, returned: returned.collect(), ..self.outcome }
    }

    pub(crate) fn document(&self) -> Vec<u8> {
        self.test.document.clone()
    }

    pub(crate) fn set_document(&mut self, document: &[u8]) {
        self.test.document = document.into();
    }

    pub(crate) fn content_type(&self) -> String {
        self.test.content_type.clone()
    }

    pub(crate) fn set_content_type(&mut self, content_type: &str) {
        self.test.content_type = content_type.into();
    }

    pub(crate) fn register(&self, name: &str) -> Option<String> {
        self.test.registers.get(name).cloned()
    }

    pub(crate) fn set_register(&mut self, name: &str, value: &str) {
        assert!(get_namespace(name) != "sys", "the register {name} is read-only");
        assert!(
            (1..=256).contains(&name.len()) && !name.contains(|c: char| c == '=' || c.is_control()),
            "the register name {name:?} must be 1 to 256 bytes, without = or control characters"
        );
        self.test.registers.insert(name.into(), value.into());
    }

    pub(crate) fn register_names(&self) -> Vec<String> {
        self.test.registers.keys().cloned().collect()
    }

    pub(crate) fn log(&mut self, level: Level, text: &str) {
        self.outcome.logs.push((level, text.into()));
    }

    pub(crate) fn read_result(&self, part: ResultPart) -> Vec<u8> {
        self.result_parts.get(&(part as usize)).cloned().unwrap_or_default()
    }

    pub(crate) fn now(&self) -> SystemTime {
        SystemTime::now() + self.clock_offset
    }

    pub(crate) fn fill_random(&mut self, buffer: &mut [u8]) {
        buffer.fill_with(|| RandomState::new().hash_one(()) as u8);
    }

    /// Advances the stub clock instead of blocking.
    pub(crate) fn sleep(&mut self, duration: Duration) {
        self.clock_offset = self.clock_offset.saturating_add(duration);
    }
}
