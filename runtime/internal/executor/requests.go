package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/messaging"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// defaultQueuedTimeout is how long a queued message waits for a deferred reply or a synchronous request's outcome.
const defaultQueuedTimeout = 24 * time.Hour

// sendRequest implements the guest's request operation. An asynchronous request is staged like an emit. A synchronous one
// parks a durable run until the reply arrives. A run that is not stored commits its effects and blocks instead.
func (r *Run) sendRequest(request processor.Request) (answer processor.Answer, err error) {
	submission := &messaging.Submission{Channel: request.Name, IsRequest: true}
	if submission.Message, err = parseMessage(request, submission.Options.Set); err != nil {
		return r.rejectOperation(err)
	}
	if !submission.Options.Sync {
		return r.stageMessage(submission, r.getEffects)
	}
	if r.durable != nil {
		record := r.newOperationRecord(model.Wait{Kind: model.WaitRequest, Channel: request.Name}, cmp.Or(submission.Options.Timeout, defaultQueuedTimeout))
		record.RequestID = record.ID.String()
		submission.ID, submission.AwaitingChannel, submission.AwaitDeadline = record.ID, r.durable.entry.Channel, record.Deadline
		submission.CanRunEarly = (r.effects == nil || r.effects.IsEmpty()) && len(r.getOperations().staged) == 0
		effects := new(storage.Batch)
		answer, err = r.stageMessage(submission, func() *storage.Batch { return effects })
		if err != nil || answer.Status != abi.StatusOK {
			return answer, err
		}
		return r.stageStoredOperation(request, record, effects)
	}
	if r.root.metadata.IsStored {
		return r.rejectOperation(errCannotWait)
	}
	if err := messaging.CheckHops(r.buildOrigin().HopCount); err != nil {
		return r.rejectOperation(err)
	}
	if err := r.commitEffects(); err != nil {
		return answer, err
	}
	var status model.Status
	var sendErr error
	id, sender := storage.NewID(), r.newSender()
	err = r.blockWithoutSlot(func() {
		status, sendErr = r.Requester.SendWithID(r.Context(), id, sender, request.Name, submission.Message, submission.Options)
		if !status.State.Final() && r.CheckInterrupt() != nil {
			r.cancelRequest(id)
		}
	})
	if sendErr != nil {
		return r.rejectOperation(sendErr)
	}
	return convertStatusToAnswer(status), err
}

// cancelRequest cancels a request that an interrupted run has stopped waiting for.
func (r *Run) cancelRequest(id storage.ID) {
	var batch storage.Batch
	batch.AddCancelTask(id, r.Store.Now())
	if err := r.Store.Commit(context.WithoutCancel(r.callerCtx), &batch); err != nil {
		r.Logger.Warn("a request could not be cancelled with its sender, and stays queued", "id", id.String(), "error", err)
	}
}

// convertStatusToAnswer returns the answer to a synchronous request. An unfinished request has abi.StatusTimeout.
func convertStatusToAnswer(status model.Status) processor.Answer {
	answer := processor.Answer{ID: status.ID, Data: status.Document, ContentType: status.ContentType, Error: status.ErrorDetail}
	for name, value := range status.Registers {
		if answer.Returned == nil {
			answer.Returned = abi.Registers{}
		}
		answer.Returned[abi.NamespaceReturn+name[len(abi.NamespaceCalled):]] = value
	}
	if status.DocumentRef != "" {
		answer.Status, answer.Error = abi.StatusFailed, fmt.Sprintf("the result of the request %s is past the document limit", status.ID)
		return answer
	}
	if !status.State.Final() {
		answer.Status, answer.Error = abi.StatusTimeout, fmt.Sprintf("the request %s has no outcome yet, and stays queued", status.ID)
		return answer
	}
	answer.Status, answer.Edge = status.Edges.Status()
	return answer
}

func (r *Run) sendReply(request processor.Request) (processor.Answer, error) {
	reply := model.Reply{Service: request.Name, IsSuccess: true}
	message, replyErr := parseMessage(request, reply.Set)
	if replyErr != nil {
		return r.rejectOperation(replyErr)
	}
	reply.Data, reply.ContentType, reply.ErrorMessage = message.Document, message.ContentType, r.Redact(reply.ErrorMessage)
	if err := r.beginExternalEffect(); err != nil {
		return processor.Answer{}, err
	}
	err := r.blockWithoutSlot(func() { replyErr = r.Requester.Reply(r.Context(), reply) })
	if replyErr != nil {
		return r.rejectOperation(replyErr)
	}
	return processor.Answer{}, err
}

func (r *Run) deferReply(request processor.Request) (processor.Answer, error) {
	timeout, err := parseDurationOption(request, abi.OptionTimeout)
	if err != nil {
		return r.rejectOperation(err)
	}
	if !r.metadata.IsStored || r.rejectedRecords != nil {
		return r.rejectOperation(errors.New("only a queued message with no record errors can defer its reply: send it as a request, not a call"))
	}
	r.deferTimeout = cmp.Or(timeout, defaultQueuedTimeout)
	return processor.Answer{ID: r.getMessageID().String()}, nil
}
