package guesttest

import (
	"bytes"
	"errors"
	"fmt"
	"maps"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/guest"
)

// NotifyConfig is the name in Channels of a notify configuration. Its stub
// runs for each wait, with the key in sys.key, and its document is the notification's data.
// If the stub is nil or returns guest.ErrTimeout, the wait times out immediately.
func NotifyConfig(name string) string { return "notify/" + name }

func (t *task) notify(request abi.Request) abi.Answer {
	if _, isKnown := t.channels[NotifyConfig(request.Name)]; !isKnown {
		return newConfigNotFoundAnswer(request.Name)
	}
	t.staged.notified = append(t.staged.notified, Notification{
		Config: request.Name, Key: request.Option(abi.OptionKey), Data: bytes.Clone(request.Data),
		TTL: getDurationOption(request, abi.OptionTTL), All: request.Option(abi.OptionAll) == "true",
	})
	return abi.Answer{}
}

func (t *task) wait(request abi.Request) abi.Answer {
	stub, isKnown := t.channels[NotifyConfig(request.Name)]
	if !isKnown {
		return newConfigNotFoundAnswer(request.Name)
	}
	if !t.canWait() {
		return cannotWaitAnswer
	}
	t.commit()
	wait := Wait{Config: request.Name, Key: request.Option(abi.OptionKey), Timeout: getDurationOption(request, abi.OptionTimeout)}
	t.waits = append(t.waits, wait)
	result := Result{Err: guest.ErrTimeout}
	if stub != nil {
		stubTask := &task{environment: t.environment, systemRegisters: maps.Clone(t.systemRegisters), depth: t.depth + 1}
		stubTask.systemRegisters[abi.SysKey] = wait.Key
		result = stubTask.run(stub)
	}
	if errors.Is(result.Err, guest.ErrTimeout) {
		return abi.Answer{Status: abi.StatusTimeout, Error: fmt.Sprintf("no notification of %q came for the key %q in time", wait.Config, wait.Key)}
	}
	return result.toAnswer()
}

var cannotWaitAnswer = newFailedAnswer("in a queued message, only the process step of its own module can wait: send a request to a module that waits, or let a channel receive the notification")

// canWait reports whether the task may block: under a queued message, only the root handler may.
func (t *task) canWait() bool { return t.mode == modeCall || (t.mode == modeQueued && t.caller == nil) }

func newConfigNotFoundAnswer(name string) abi.Answer {
	return abi.Answer{Status: abi.StatusNotFound, Error: fmt.Sprintf("no notify configuration %[1]q: add guesttest.NotifyConfig(%[1]q) to guesttest.Channels", name)}
}
