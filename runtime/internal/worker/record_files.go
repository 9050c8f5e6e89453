package worker

import (
	"context"
	"io"
	"maps"
	"slices"
	"strconv"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/executor"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// getFileProgress returns the state after the message's committed record batches. Its Output starts with any records accepted before a redrive.
func (m *claimedMessage) getFileProgress() storage.FileProgress {
	if file := m.entry.Progress.File; file != nil {
		return *file
	}
	return storage.FileProgress{Output: m.entry.GetAccepted().Output}
}

// completeRecordBatch makes m.batch store one record batch with the position reached, and release the message for the next batch.
func (c *Completer) completeRecordBatch(ctx context.Context, m *claimedMessage, result executor.StepResult) (err error) {
	entry, file, records := m.entry, m.getFileProgress(), &result.RecordBatch
	m.releaseNow()
	m.batch.Append(m.effects)
	m.isolation.AddGuards(&m.batch)
	file.Output, err = c.Store.AppendOutput(ctx, &m.batch, entry.ID, file.Output, result.Document.Bytes)
	if err != nil {
		return err
	}
	file.ResultsFile, err = c.Store.AppendResultsFile(ctx, &m.batch, entry.ID, file.ResultsFile, m.resultRows)
	if err != nil {
		return err
	}
	file.Position = records.NextPosition
	file.Progress = model.Progress{Read: records.BytesRead, Size: entry.Envelope.Document.Size(), Records: records.RecordCount, Rejected: records.RejectedCount}
	// Update a copy: if the commit fails, entry is released, and must not store the new position without the batch's effects.
	updated := *entry
	updated.Progress = storage.Progress{
		File:             &file,
		Accepted:         entry.Progress.Accepted,
		ExecutionHistory: entry.Progress.ExecutionHistory.Concat(storage.ExecutionHistory{ChildIDs: m.batch.ListChildIDs()}),
	}
	m.batch.SaveProgress(&updated)
	entry.IsProgressStale = true
	return nil
}

// mergeBatchOutputs prepends the output of earlier record batches to outcome.Document: inline if the total fits the document
// limit, and otherwise through outputWrites. Inline, it omits the records accepted before a redrive, which prependAcceptedRecords adds.
func (c *Completer) mergeBatchOutputs(ctx context.Context, m *claimedMessage, outputWrites *storage.Batch, outcome *storage.Outcome) (err error) {
	addAcceptedCount(m, outcome)
	storedOutput, lastOutput := m.getFileProgress().Output, outcome.Document.Inline
	offset := m.entry.GetAccepted().Output.ChunkedBytes
	length := storedOutput.ChunkedBytes - offset
	switch {
	case length <= 0 || !outcome.IsSuccess() || outcome.ReplyDigest != "":
	case length+int64(len(lastOutput)) > int64(c.Executor.Limits.Document):
		outcome.Document, err = c.Store.AppendOutput(ctx, outputWrites, m.entry.ID, storedOutput, lastOutput)
	default:
		var loaded []byte
		loaded, err = processor.Document{Stored: io.NewSectionReader(c.Store.OpenPayload(ctx, storedOutput), offset, length)}.Load()
		outcome.Document.Inline = slices.Concat(loaded, lastOutput)
	}
	return err
}

// newResultsFileLoader returns a function that loads m's results file with the current attempt's rows, or nil if there are no record errors.
func (c *Completer) newResultsFileLoader(ctx context.Context, m *claimedMessage) func() ([]byte, error) {
	storedRows := m.getFileProgress().ResultsFile
	if storedRows.ChunkedBytes == 0 && len(m.resultRows) == 0 {
		return nil
	}
	return func() ([]byte, error) {
		if err := model.CheckSize("document", storedRows.ChunkedBytes+int64(len(m.resultRows)), c.Executor.Limits.Document); err != nil {
			return nil, err
		}
		loaded, err := c.Store.LoadPayload(ctx, storedRows)
		return slices.Concat(loaded, m.resultRows), err
	}
}

// finalizeRecordFiles sets outcome's final document and results file. If outcome is
// a failure, it omits the last record batch, because a redrive runs that batch again.
func (c *Completer) finalizeRecordFiles(ctx context.Context, m *claimedMessage, outputWrites *storage.Batch, outcome *storage.Outcome) (err error) {
	storedRows := m.getFileProgress().ResultsFile
	if outcome.Document.Prefix != "" {
		if outcome.IsSuccess() {
			m.batch.Append(outputWrites)
		} else {
			outcome.HasOutput, outcome.Document = false, storage.Payload{}
		}
	}
	if err := c.prependAcceptedRecords(ctx, m, outcome); err != nil {
		return err
	}
	switch {
	case m.discardsResultsFile || outcome.Edges.Took(abi.EdgeCancelled):
	case outcome.IsSuccess() || storedRows.ChunkedBytes == 0:
		outcome.ResultsFile, err = c.Store.AppendResultsFile(ctx, &m.batch, m.entry.ID, storedRows, m.resultRows)
	default:
		outcome.ResultsFile = storedRows
	}
	return err
}

// addAcceptedCount makes the counts in outcome include the records that were accepted before a redrive.
func addAcceptedCount(m *claimedMessage, outcome *storage.Outcome) {
	accepted := m.entry.Progress.Accepted
	if accepted == nil || !outcome.IsSuccess() {
		return
	}
	outcome.ReturnedRegisters = maps.Clone(outcome.ReturnedRegisters)
	for _, name := range []string{model.RecordsRegister, model.AcceptedRegister} {
		if count, err := strconv.ParseInt(outcome.ReturnedRegisters[name], 10, 64); err == nil {
			outcome.ReturnedRegisters[name] = strconv.FormatInt(count+accepted.Count, 10)
		}
	}
}

// prependAcceptedRecords makes the document in outcome include the records that were accepted before a redrive.
// It must follow handle_results and routing, which have received those records once already.
func (c *Completer) prependAcceptedRecords(ctx context.Context, m *claimedMessage, outcome *storage.Outcome) (err error) {
	acceptedOutput, newOutput := m.entry.GetAccepted().Output, outcome.Document.Inline
	switch {
	case acceptedOutput.ChunkedBytes == 0 || outcome.ReplyDigest != "" || outcome.Edges.Took(abi.EdgeCancelled):
	case !outcome.IsSuccess():
		outcome.HasOutput, outcome.Document, outcome.ContentType = true, acceptedOutput, model.TypeJSONLines
	case outcome.Document.Prefix != "" || outcome.ContentType != model.TypeJSONLines:
		// Chunked output already starts with them, and a document of another type has replaced the records.
	case acceptedOutput.ChunkedBytes+int64(len(newOutput)) > int64(c.Executor.Limits.Document):
		outcome.Document, err = c.Store.AppendOutput(ctx, &m.batch, m.entry.ID, acceptedOutput, newOutput)
	default:
		var loaded []byte
		loaded, err = c.Store.LoadPayload(ctx, acceptedOutput)
		outcome.Document.Inline = slices.Concat(loaded, newOutput)
	}
	return err
}
