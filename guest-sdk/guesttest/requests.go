package guesttest

import (
	"bytes"
	"cmp"
	"strconv"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/guest"
)

// defaultDeferTimeout equals the host's default.
const defaultDeferTimeout = 24 * time.Hour

// sendSyncRequest runs a synchronous request's stub once, as a queued message.
func (t *task) sendSyncRequest(request abi.Request) (abi.Answer, abi.Registers) {
	if !t.canWait() {
		return cannotWaitAnswer, nil
	}
	t.commit()
	service, failure := t.newStubTask(request)
	if service == nil {
		return failure, nil
	}
	id := t.newID()
	service.mode, service.systemRegisters[abi.SysID] = modeQueued, id
	result := service.run(t.channels[request.Name])
	t.committed.add(result.Emitted, result.Notified)
	if result.Deferred > 0 || result.Retry {
		return abi.Answer{ID: id, Status: abi.StatusTimeout, Error: "the request " + id + " has no outcome yet, and stays queued"}, nil
	}
	answer := result.toAnswer()
	answer.ID = id
	return answer, result.Returned
}

// commit commits the staged effects and state of t and its callers, as the host does before a wait.
func (t *task) commit() {
	if t.caller != nil {
		t.caller.commit()
	}
	t.committed.add(t.staged.emitted, t.staged.notified)
	t.applyConcurrentWrites()
	t.staged, t.committedState = effects{}, t.message.State
}

func (t *task) checkpoint() abi.Answer {
	if !t.canWait() {
		return newFailedAnswer("in a queued message, only the process step of its own module can checkpoint")
	}
	if err := t.checkStaleWrites(); err != nil {
		return newFailedAnswer("%v", err)
	}
	t.commit()
	t.checkpointCount++
	return abi.Answer{}
}

func (t *task) reply(request abi.Request) abi.Answer {
	reply := guest.Reply{
		Service: request.Name, ID: request.Option(abi.OptionID), Data: bytes.Clone(request.Data), ContentType: request.Option(abi.OptionContentType),
		IsSuccess: request.Option(abi.OptionSuccess) != "false", ErrorMessage: request.Option(abi.OptionErrorMessage),
		SleepBetweenAttempts: getDurationOption(request, abi.OptionSleepBetweenAttempts), ConfirmationTimeout: getDurationOption(request, abi.OptionConfirmationTimeout),
	}
	reply.Attempts, _ = strconv.Atoi(request.Option(abi.OptionAttempts)) // Zero if absent.
	switch stub, isKnown := t.channels[request.Name]; {
	case reply.IsSuccess && reply.ErrorMessage != "":
		return newFailedAnswer("the reply is a success and has an errorMessage: leave out one or the other")
	case !isKnown:
		return newChannelNotFoundAnswer(request.Name)
	case stub != nil:
		if answer, _ := t.call(request); answer.Status != abi.StatusOK {
			return answer
		}
	}
	t.replies = append(t.replies, reply)
	return abi.Answer{}
}

func (t *task) deferReply(request abi.Request) abi.Answer {
	if t.mode != modeQueued || t.caller != nil {
		return newFailedAnswer("only a queued message can defer its reply, and only in process: use guesttest.RunQueued")
	}
	t.deferTimeout = cmp.Or(getDurationOption(request, abi.OptionTimeout), defaultDeferTimeout)
	return abi.Answer{ID: t.systemRegisters[abi.SysID]}
}
