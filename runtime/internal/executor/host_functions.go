package executor

import (
	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/model"
)

func (r *Run) callHostFunction(request processor.Request) (answer processor.Answer, err error) {
	function := r.HostFunctions[request.Name]
	if function == nil {
		return r.rejectOperation(model.ErrNotFound.Errorf("this node has no host function %q: register it in Config.HostFunctions", request.Name))
	}
	if err := r.beginExternalEffect(); err != nil {
		return answer, err
	}
	caller := model.Caller{Tenant: r.Store.Tenant(), Channel: r.channel.Name, ID: r.getMessageID().String(), Principal: r.root.metadata.Principal}
	var verdict abi.Verdict
	call := func(*guest.Context) (err error) {
		if answer.Data, err = function(r.getLazyContext(), caller, request.Data); err != nil {
			return err
		}
		return model.CheckSize("document", int64(len(answer.Data)), r.Limits.Document)
	}
	if slotErr := r.blockOnIO(func() { verdict, _, err = guest.Run(r.task, call) }); slotErr != nil {
		return answer, slotErr
	}
	if err == nil {
		return answer, r.CheckInterrupt()
	}
	answer, err = r.rejectOperation(err)
	if verdict == abi.Retry || verdict == abi.Throttled {
		answer.Status = abi.StatusRetry
	}
	return answer, err
}
