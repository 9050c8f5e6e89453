package runtime

import (
	"context"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/messaging"
	"github.com/sluice/sluice/runtime/internal/truncate"
)

// runOperation calls operation, and makes Close wait for it. It fails if the node is closing or the tenant could not be opened or was deleted.
func (rt *Runtime) runOperation[T any](operation func() (T, error)) (T, error) {
	var zero T
	if rt.tenantErr != nil {
		return zero, rt.tenantErr
	}
	if err := rt.tenant.checkNotDeleted(); err != nil {
		return zero, err
	}
	if !rt.node.operations.tryBegin() {
		return zero, errClosed
	}
	defer rt.node.operations.end()
	return operation()
}

// runAdmission is runOperation for an operation that adds or starts work, which a suspended tenant may not do.
func (rt *Runtime) runAdmission[T any](operation func() (T, error)) (T, error) {
	return rt.runOperation(func() (T, error) {
		if err := rt.tenant.checkNotSuspended(); err != nil {
			var zero T
			return zero, err
		}
		return operation()
	})
}

// runVoidOperation is runOperation for an operation that has no result.
func (rt *Runtime) runVoidOperation(operation func() error) error {
	_, err := rt.runOperation(func() (struct{}, error) { return struct{}{}, operation() })
	return err
}

// runTracedSend calls runAdmission inside a producer span that is named after verb and target.
func (rt *Runtime) runTracedSend[T any](ctx context.Context, verb, target string, send func(messaging.Sender) (T, error)) (T, error) {
	return rt.runAdmission(func() (T, error) {
		if rt.node.tracer == nil {
			return send(rt.tenant.executor.NewSender(ctx, rt.principal))
		}
		ctx, span := rt.node.tracer.Start(ctx, verb+" "+truncate.Text(target, abi.MaxNameBytes), trace.WithSpanKind(trace.SpanKindProducer))
		defer span.End()
		result, err := send(rt.tenant.executor.NewSender(ctx, rt.principal))
		if err != nil {
			span.SetStatus(codes.Error, err.Error())
		}
		return result, err
	})
}

// withDefaultTenant returns a runtime for node-wide operations, which must work even if rt's tenant does not exist.
func (rt *Runtime) withDefaultTenant() *Runtime {
	return &Runtime{node: rt.node, tenant: rt.node.defaultTenant}
}
