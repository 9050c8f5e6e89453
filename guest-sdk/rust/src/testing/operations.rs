//! The stub host's operations.

use super::host::{Host, get_namespace};
use super::{Outcome, Sent, Test};
use crate::abi::{Op, ResultPart, Status, parse_registers};
use crate::operation::Options;
use crate::{Error, Result};

fn create_not_found_error(what: &str) -> Error {
    Error::with_status(Status::NotFound, format!("the test has no such {what}"))
}

/// As on the host, a stub's failure is `Failed` or `Retry`, whatever caused it.
fn convert_stub_error(error: Error) -> Error {
    Error::with_status(if error.is_retry() { Status::Retry } else { Status::Failed }, error.to_string())
}

impl Host {
    pub(crate) fn run_operation(&mut self, op: Op, name: &str, data: &[u8], options: Options) -> Result<(), Status> {
        self.result_parts.clear();
        let sent = Sent { operation: op.name(), name: name.into(), data: data.into(), options };
        let is_concurrent = sent.option("concurrent").is_some();
        match if is_concurrent { Ok(self.start(op, sent)) } else { self.dispatch(op, sent) } {
            Ok(data) => {
                self.set_result_part(ResultPart::Data, data);
                Ok(())
            }
            Err(error) => {
                self.set_result_part(ResultPart::Error, error.to_string());
                Err(error.status().unwrap_or(Status::Failed))
            }
        }
    }

    pub(super) fn set_result_part(&mut self, part: ResultPart, value: impl Into<Vec<u8>>) {
        self.result_parts.insert(part as usize, value.into());
    }

    pub(super) fn dispatch(&mut self, op: Op, sent: Sent) -> Result<Vec<u8>> {
        let (test, name) = (&mut self.test, &sent.name);
        match op {
            Op::Call => return self.call(&sent),
            Op::Request if sent.option("isSync").is_some() => {
                self.begin_wait();
                return self.call(&sent);
            }
            Op::Wait => return self.wait(&sent),
            Op::Http => return self.http(&sent),
            Op::HostCall => {
                return test.functions.get(name).ok_or(create_not_found_error("function"))?(&sent.data)
                    .map_err(convert_stub_error);
            }
            Op::ConfigGet => {
                return test.config.get(name).cloned().map(Vec::from).ok_or(create_not_found_error("value"));
            }
            Op::SecretGet => {
                return test.secrets.get(name).cloned().map(Vec::from).ok_or(create_not_found_error("secret"));
            }
            Op::StateGet => return self.read_state(name).ok_or(create_not_found_error("key")),
            Op::TaskResult if name == "results" => return Ok(test.results_file.clone()),
            Op::TaskResult => {
                let attempt = test.attempt.clone().expect("task_result is for handle_results: use Test::after");
                return self.apply_outcome(&sent, attempt);
            }
            Op::StateSet => self.write_state(sent.name, Some(sent.data))?,
            Op::StateDelete => self.write_state(sent.name, None)?,
            Op::Emit | Op::Request | Op::Reply if !test.channels.contains_key(name) => {
                return Err(create_not_found_error("channel"));
            }
            Op::Await => return self.await_next(&sent),
            Op::Cancel => self.cancel(name),
            Op::Checkpoint => self.checkpoint()?,
            Op::Reply => self.outcome.effects.push(sent),
            Op::Emit | Op::Request | Op::Defer => {
                self.last_id += 1;
                self.set_result_part(ResultPart::Id, format!("test-{}", self.last_id));
                self.pending_effects.push(sent);
            }
            Op::Notify | Op::RecordError | Op::OutcomeSet => self.pending_effects.push(sent),
        }
        Ok(Vec::new())
    }

    fn call(&mut self, sent: &Sent) -> Result<Vec<u8>> {
        let Some(handler) = self.test.channels.get(&sent.name).cloned() else {
            self.apply_outcome(sent, Outcome::default())?;
            return Err(create_not_found_error("channel"));
        };
        let is_passed = |namespace: &str| {
            sent.options.iter().any(|(name, value)| *name == "pass" && (value == "*" || value == namespace))
        };
        let mut callee = Test::new(&*sent.data).content_type(sent.option("contentType").unwrap_or_default());
        callee.channels = self.test.channels.clone();
        callee.registers = self.test.registers.clone();
        callee.registers.retain(|name, _| get_namespace(name) != "sys" && is_passed(get_namespace(name)));
        let mut outcome = callee.register("sys.channel", &sent.name).run(&*handler);
        self.pending_effects.append(&mut outcome.effects);
        self.sleep(outcome.elapsed);
        self.apply_outcome(sent, outcome)
    }

    /// Replaces the response namespace, and returns the outcome as the operation's result.
    fn apply_outcome(&mut self, sent: &Sent, outcome: Outcome) -> Result<Vec<u8>> {
        let encoded = outcome.returned.iter().map(|(name, value)| format!("return.{name}={}\n{value}", value.len()));
        self.set_result_part(ResultPart::Registers, encoded.collect::<String>());
        if sent.option("concurrent").is_none() {
            self.fill_response_namespace(sent);
        }
        self.set_result_part(ResultPart::ContentType, outcome.content_type);
        self.set_result_part(ResultPart::Edge, outcome.edges.get(1).cloned().unwrap_or_default());
        outcome.error.map_or(Ok(outcome.document), |error| Err(convert_stub_error(error)))
    }

    /// Replaces the response namespace of `sent` with the registers of the current result.
    pub(super) fn fill_response_namespace(&mut self, sent: &Sent) {
        let into = sent.option("into").unwrap_or("called");
        let returned = parse_registers(&self.read_result(ResultPart::Registers));
        self.test.registers.retain(|name, _| get_namespace(name) != into);
        self.test.registers.extend(returned.into_iter().map(|(name, value)| (format!("{into}.{name}"), value)));
    }

    fn http(&mut self, sent: &Sent) -> Result<Vec<u8>> {
        let server = self.test.http.as_ref().ok_or("the test has no server: use Test::http")?;
        let response = server(sent).map_err(convert_stub_error)?;
        let mut head = response.status.to_string();
        for (name, value) in &response.headers {
            head += &format!("\n{}: {value}", name.to_lowercase());
        }
        self.set_result_part(ResultPart::Head, head);
        Ok(response.body)
    }
}
