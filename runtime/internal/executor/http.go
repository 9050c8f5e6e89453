package executor

import (
	"context"
	"errors"
	"fmt"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/budget"
	"github.com/sluice/sluice/runtime/internal/egress"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

func (r *Run) sendHTTP(request processor.Request) (processor.Answer, error) {
	outgoing := egress.Request{
		Method: request.Option(abi.OptionMethod), URL: request.Name, Header: abi.ParseHeader(request.Values(abi.OptionHeader)),
		Body: request.Data, MaxBytes: int64(r.Limits.Document), Redact: r.Redact, WrapBody: r.chargeResponse,
	}
	if err := r.chargeEffect(0); err != nil {
		return processor.Answer{}, err
	}
	if !outgoing.IsSafe() {
		if err := r.beginExternalEffect(); err != nil {
			return processor.Answer{}, err
		}
	}
	ctx := r.Context()
	injectTraceHeaders(ctx, outgoing.Header)
	if text := request.Option(abi.OptionTimeout); text != "" {
		timeout, err := model.ParseDuration(text)
		if err != nil {
			return r.rejectOperation(fmt.Errorf("timeout: %w", err))
		}
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	hosts := r.channel.Settings.Allow.Hosts
	if caps := r.Catalog.Caps().Caps; caps != nil {
		hosts, _ = egress.PartitionHosts(hosts, caps.Hosts)
	}
	var identity storage.RequestIdentity
	if outgoing.Header[egress.IdempotencyHeader] == nil {
		identity = r.identifyRequest(outgoing)
		outgoing.Header[egress.IdempotencyHeader] = []string{identity.IdempotencyKey}
	}
	var answer abi.Answer
	var err error
	slotErr := r.blockOnIO(func() { answer, err = r.Egress.Send(ctx, hosts, outgoing) })
	if identity.Fingerprint != "" {
		r.root.requests.recordResult(identity, err == nil)
	}
	switch {
	case slotErr != nil:
		return processor.Answer{}, slotErr
	case err == nil:
		return processor.Answer{Answer: answer}, nil
	case errors.Is(err, budget.ErrExhausted):
		// This ends the run, so that the guest's result does not depend on the node's load.
		return processor.Answer{}, err
	case errors.As(err, new(egress.PermanentError)):
		return r.rejectOperation(err)
	default:
		return r.rejectOperation(model.ErrUnavailable.Errorf("%w", err))
	}
}
