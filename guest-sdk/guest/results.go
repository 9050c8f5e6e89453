package guest

import (
	"strconv"

	"github.com/sluice/sluice/abi"
)

// TaskResult returns, in a HandleResults handler, the outcome of the message's last
// attempt. Its return.* registers arrive as called.*. Document is still the input;
// SetDocument, Return and SetEdge change the outcome that is stored and routed.
func (c *Context) TaskResult() Result {
	answer, err := c.doOperation(abi.OpTaskResult, "", nil, nil)
	return Result{answer, err}
}

// MarkSucceeded, in a HandleResults handler, makes the outcome a success. A failed attempt's effects remain discarded.
func (c *Context) MarkSucceeded() {
	_, _ = c.doOperation(abi.OpOutcomeSet, abi.EdgeSuccess, nil, nil) // An error ends the run.
}

// MarkFailed, in a HandleResults handler, makes the outcome a failure, and discards the attempt's effects.
func (c *Context) MarkFailed(reason string) {
	_, _ = c.doOperation(abi.OpOutcomeSet, abi.EdgeFail, []byte(reason), nil) // An error ends the run.
}

// RejectRecord adds a row to the message's results file, which goes to the failure
// queue. If record is a JSON object, its keys are the file's columns.
func (c *Context) RejectRecord(line int, record []byte, reason string) error {
	var list optionList
	list.addText(abi.OptionLine, strconv.Itoa(line))
	_, err := c.doOperation(abi.OpRecordError, reason, record, list)
	return err
}

// ResultsFile returns, in a HandleResults handler, the CSV file of rejected records. It is empty if there are none.
func (c *Context) ResultsFile() ([]byte, error) {
	answer, err := c.doOperation(abi.OpTaskResult, abi.ResultsFile, nil, nil)
	return answer.Data, err
}
