package executor

import (
	"cmp"
	"fmt"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/messaging"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/internal/truncate"
)

// OutcomeOverride is the outcome that handle_results has set.
type OutcomeOverride struct {
	// Edge is abi.EdgeSuccess or abi.EdgeFail, or empty to leave the outcome unchanged.
	Edge  string
	Error string
}

func (r *Run) getTaskResult(part string) (processor.Answer, error) {
	answer := r.metadata.AttemptOutcome.ToAnswer("")
	if part == abi.ResultsFile {
		answer.Answer = abi.Answer{ContentType: storage.ResultsFileContentType}
	}
	if r.metadata.LoadResultsFile == nil {
		return answer, nil
	}
	answer.ID = messaging.FormatResultsRef(r.getMessageID())
	if part == abi.ResultsFile {
		var err error
		if answer.Data, err = r.metadata.LoadResultsFile(); err != nil {
			return r.rejectOperation(err)
		}
	}
	return answer, nil
}

func (r *Run) setOutcome(request processor.Request) (processor.Answer, error) {
	switch request.Name {
	case abi.EdgeSuccess:
		r.outcomeOverride = OutcomeOverride{Edge: abi.EdgeSuccess}
	case abi.EdgeFail:
		r.outcomeOverride = OutcomeOverride{abi.EdgeFail, cmp.Or(truncate.Text(r.Redact(string(request.Data)), truncate.MaxErrorBytes), "handle_results failed the message with no error text")}
	default:
		return processor.Answer{}, fmt.Errorf("an outcome cannot be set to %.64q: use %s or %s", request.Name, abi.EdgeSuccess, abi.EdgeFail)
	}
	return processor.Answer{}, nil
}
