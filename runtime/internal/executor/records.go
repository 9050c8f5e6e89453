package executor

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/processor/records"
	"github.com/sluice/sluice/runtime/model"
)

// batchTime bounds the work that a crash or a slow record makes a file repeat.
const maxBatchDuration = 500 * time.Millisecond

// IsBatchFull implements processor.BatchLimiter. It is always false for a call, whose whole file shares one set of limits.
func (r *Run) IsBatchFull() bool {
	// A batch that went on to lease further records' keys could deadlock, and then repeat its external effects.
	if isolation := r.getIsolation(); r.metadata.IsStored && isolation.hasExternalEffect && isolation.HasLeases() {
		return true
	}
	usage, limits := &r.usage, &r.Limits
	return r.metadata.IsStored && (time.Since(r.startTime) > min(maxBatchDuration, r.timeout/8) ||
		usage.effectCount > limits.Effects/4 || usage.effectBytes > int64(limits.EffectBytes/8) || usage.logBytes > int64(limits.Log/4))
}

// finishBatches processes the remaining batches of a called file, since a call has no entry in which to store its position.
func (r *Run) finishBatches(result StepResult, input Input) StepResult {
	output := slices.Clone(result.Document.Bytes)
	for result.RecordBatch.NextPosition != nil {
		if err := r.CheckInterrupt(); err != nil {
			return NewFailedResult(err)
		}
		input.Position = result.RecordBatch.NextPosition
		result = r.runProcessor(abi.StepProcess, input)
		if result.Status != abi.StatusOK {
			return result
		}
		output = append(output, result.Document.Bytes...)
		if len(output) > int(r.Limits.Document) {
			return NewFailedResult(fmt.Errorf("the records come to more than the document limit of %s: emit the file, or send it as a request", r.Limits.Document))
		}
	}
	result.Document.Bytes = output
	return result
}

func (r *Run) rejectRecord(request processor.Request) (processor.Answer, error) {
	line, err := strconv.ParseInt(request.Option(abi.OptionLine), 10, 64)
	switch {
	case err != nil || line < 0:
		return r.rejectOperation(errors.New("a record error needs the option line, a whole number"))
	case r.parent != nil || r.deferTimeout > 0:
		return r.rejectOperation(errors.New("only a message's own process step can reject records, and not after it has deferred: fail the call instead"))
	case r.rejectedRecords == nil:
		r.rejectedRecords = new(records.Results)
	}
	if err := r.rejectedRecords.Add(line, request.Data, r.Redact(request.Name)); err != nil {
		// End the run, so that the guest cannot treat an unrecorded rejection as recorded.
		return processor.Answer{}, err
	}
	return processor.Answer{}, model.CheckSize("document", int64(len(r.rejectedRecords.Bytes())), r.Limits.Document)
}
