package executor

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// doOperation performs request during step of a new channel, as a module's import would.
// It returns the answer's error text, and the error that ends the run.
func (f *fixture) doOperation(step abi.Step, allow model.Allow, request abi.Request) (errorText string, err error) {
	f.t.Helper()
	var run *Run
	handler := func(context.Context, *guest.Context) error {
		var answer processor.Answer
		answer, err = run.Do(processor.Request{Request: request})
		errorText = answer.Error
		return nil
	}
	name := fmt.Sprint("channel", len(f.functions))
	channel := f.addFunction(name, model.Settings{Allow: allow}, model.Function{Process: handler, Validate: handler, HandleResults: handler})
	run = f.newRunForStep(channel, step)
	defer run.Close()
	requireNoError(f.t, run.RunStep(step, Input{}).Err)
	return errorText, err
}

func (f *fixture) newRunForStep(channel *catalog.Channel, step abi.Step) *Run {
	metadata := RunMetadata{IsStored: true}
	if step == abi.StepHandleResults {
		metadata.AttemptOutcome = &storage.Outcome{Edges: abi.Edges{abi.EdgeSuccess}}
	}
	run := f.NewRun(f.t.Context(), channel, metadata)
	run.isValidating = step == abi.StepValidate
	return run
}

func TestEveryOperationIsImplemented(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		for _, spec := range abi.Operations {
			step := abi.StepProcess
			if !spec.AllowsStep(step) {
				step = abi.StepHandleResults
			}
			allow := model.Allow{State: true, Functions: []string{abi.EdgeSuccess}}
			errorText, err := f.doOperation(step, allow, abi.Request{Op: spec.Op, Name: abi.EdgeSuccess})
			if err != nil || strings.Contains(errorText, "allow.") {
				t.Errorf("%s: got the answer %q and the error %v, expected its implementation to answer", spec.Op, errorText, err)
			}
		}
	})
}

func TestStepsDenyUnlistedOperations(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		for _, op := range append([]abi.Op{"unlisted"}, abi.Ops...) {
			for step, expected := range map[abi.Step]string{
				abi.StepValidate:      "validation may have no effects",
				abi.StepHandleResults: "not available in handle_results",
				abi.StepProcess:       "not available in process",
			} {
				if op.Spec().AllowsStep(step) {
					continue
				}
				errorText, err := f.doOperation(step, model.Allow{}, abi.Request{Op: op})
				if step == abi.StepProcess {
					errorText = fmt.Sprint(err)
				}
				assertContains(t, fmt.Sprint(op, " in ", stepNames[step]), errorText, expected)
			}
		}
	})
}

func TestEachPermissionIsEnforced(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	withFixture(t, func(t *testing.T, f *fixture) {
		allowNothing := model.Allow{Channels: []string{}, Notifications: []string{}}
		for _, spec := range abi.Operations {
			if spec.Permission != abi.PermissionNone {
				errorText, err := f.doOperation(abi.StepProcess, allowNothing, abi.Request{Op: spec.Op, Name: server.URL})
				requireNoError(t, err)
				assertContains(t, string(spec.Op), errorText, "allow."+string(spec.Permission))
			}
		}
		run := f.newRunForStep(f.addChannel("plain", model.Settings{}, doNothing), abi.StepProcess)
		defer run.Close()
		assertContains(t, "unknown permission", fmt.Sprint(run.checkPermission("", "name")), "no setting grants")
	})
}

func TestUnlistedOptionIsRejectedUnlessIgnored(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		for _, test := range []struct {
			op               abi.Op
			option, expected string
		}{
			{abi.OpDefer, abi.OptionTTL, `unknown option "ttl": defer accepts timeout`},
			{abi.OpDefer, abi.OptionPass, ""},
			{abi.OpStateSet, abi.OptionLine, ""},
		} {
			request := abi.Request{Op: test.op, Name: "key", Options: []abi.Option{{Name: test.option, Value: "1s"}}}
			errorText, err := f.doOperation(abi.StepProcess, model.Allow{State: true}, request)
			requireNoError(t, err)
			assertEqual(t, fmt.Sprint(test.op, " with ", test.option), errorText, test.expected)
		}
	})
}
