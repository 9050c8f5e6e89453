// Package records implements the csv and fixed-length processors, and the results file that lists rejected records.
package records

import (
	"errors"

	"golang.org/x/text/encoding"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/processor"
)

const (
	maxRecordBytes = 1 << 20
	// maxResultRowBytes is the limit for a row of a results file, which adds quotes, text prefixes and a reason to a record.
	maxResultRowBytes = 4 * maxRecordBytes
	maxColumns        = 4096
	maxReasonBytes    = 2000
	commonSeparators  = ",;\t|"
)

// fileProcessor is the compiled form of a channel's record settings. It is immutable.
type fileProcessor struct {
	isFixedLength bool
	// types has one unnamed data type unless records.recordTypes is set.
	types []*recordType
	// columns are the names of all data fields, and columnIndex maps each normalized name to its index there.
	columns     []string
	columnIndex map[string]int

	targetChannel string
	separator     string
	encoding      encoding.Encoding

	recordLength int
	unit         string
	// maxFieldEnd is the last position that any fixed-length field or type code occupies.
	maxFieldEnd int
	hasTrailers bool
	// structureChecksum identifies the settings on which the result of verification depends.
	structureChecksum uint32

	windowBytes, batchBytes int
}

// hasRecordTypes reports whether records.recordTypes is set.
func (p *fileProcessor) hasRecordTypes() bool { return p.types[0].name != "" }

// Steps implements processor.Processor.
func (*fileProcessor) Steps() abi.Step { return abi.StepProcess }

// Run implements processor.Processor. It processes one batch, starting at task.Position.
func (p *fileProcessor) Run(_ abi.Step, task *processor.Task) processor.Result {
	b, err := p.newBatch(task)
	if err == nil {
		err = b.run()
	}
	switch {
	case err == nil:
		return processor.Result{Verdict: abi.Succeeded, RecordBatch: b.result}
	case errors.As(err, new(transientError)):
		return processor.Result{Verdict: abi.Retry, Err: err}
	}
	return processor.NewFailedResult(err)
}

// transientError is an error that the file's content did not cause, so the batch is retried.
type transientError struct{ error }

func (e transientError) Unwrap() error { return e.error }
