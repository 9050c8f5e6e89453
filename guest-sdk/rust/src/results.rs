//! Rejected records, and the operations available in `handle_results`.

use crate::abi::{Op, Status};
use crate::operation::OperationResult;
use crate::{Context, Response, Result};

impl Context {
    /// Adds a row to the message's results file. The keys of a JSON object become its columns.
    pub fn reject_record(&mut self, line: u64, record: &[u8], reason: &str) -> Result {
        self.new_operation(reason, record).option("line", line).send(Op::RecordError).map(drop)
    }

    /// In `handle_results`, returns the last attempt's outcome, or its error.
    /// Its `return.*` registers arrive as `called.*`.
    pub fn task_result(&mut self) -> Result<Response> {
        self.new_operation("", &[]).send(Op::TaskResult).map(OperationResult::into_response)
    }

    /// In `handle_results`, the CSV file of rejected records. It is empty if there are none.
    pub fn results_file(&mut self) -> Result<Vec<u8>> {
        Ok(self.new_operation("results", &[]).send(Op::TaskResult)?.data())
    }

    /// In `handle_results`, makes the outcome a success. A failed attempt's effects are still discarded.
    pub fn mark_succeeded(&mut self) -> Result {
        self.new_operation("success", &[]).send(Op::OutcomeSet).map(drop)
    }

    /// In `handle_results`, makes the outcome a failure, and discards the attempt's effects.
    pub fn mark_failed(&mut self, reason: &str) -> Result {
        self.new_operation(Status::Failed.edge(), reason.as_bytes()).send(Op::OutcomeSet).map(drop)
    }
}
