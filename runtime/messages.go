package runtime

import (
	"context"
	"io"

	"github.com/sluice/sluice/internal/variadic"
	"github.com/sluice/sluice/runtime/internal/messaging"
)

// Call runs the message on this node and returns its outcome. The message is
// never stored; what the channel emits is, before Call returns. When ctx ends,
// the outcome is cancelled.
func (rt *Runtime) Call(ctx context.Context, channel string, message Message, options ...CallOptions) (Result, error) {
	return rt.runAdmission(func() (Result, error) {
		return rt.tenant.executor.Call(ctx, rt.principal, rt.tenant.speculator, channel, message, variadic.Merge(options))
	})
}

// Emit stores the message for the channel and returns its id. From then on it
// is never lost. A message that fails validation is stored in the fallout queue, and the error gives the reason.
func (rt *Runtime) Emit(ctx context.Context, channel string, message Message, options ...EmitOptions) (id string, err error) {
	submissions := []messaging.Submission{{Channel: channel, Message: message, Options: RequestOptions{EmitOptions: variadic.Merge(options)}}}
	if err := rt.submit(ctx, submissions[0].Options.IdempotencyKey, submissions); err != nil {
		return "", err
	}
	return submissions[0].ID.String(), nil
}

// EmitFrom is Emit with the document read from a stream, in place of
// message.Document. A record file is stored as it is read. size is -1 if it is not known.
// What is read is charged to the tenant's memory: EmitFrom waits for that, or fails with ErrBusy.
func (rt *Runtime) EmitFrom(ctx context.Context, channel string, document io.Reader, size int64, message Message, options ...EmitOptions) (id string, err error) {
	return rt.runTracedSend(ctx, "emit", channel, func(sender messaging.Sender) (string, error) {
		submission := messaging.Submission{Channel: channel, Message: message, Options: RequestOptions{EmitOptions: variadic.Merge(options)}}
		reservation := rt.NewMemoryReservation(ctx)
		defer reservation.Release()
		id, err := rt.tenant.producer.SubmitStream(reservation, sender, submission, document, size)
		if err != nil {
			return "", err
		}
		return id.String(), nil
	})
}

// EmitAll stores all the messages or none, in order, and returns their ids. A
// call that repeats a non-empty idempotencyKey returns the ids of the first call.
func (rt *Runtime) EmitAll(ctx context.Context, emissions []Emission, idempotencyKey string) (ids []string, err error) {
	if len(emissions) == 0 {
		return nil, nil
	}
	submissions := make([]messaging.Submission, len(emissions))
	for i, emission := range emissions {
		if emission.Options.IdempotencyKey != "" {
			return nil, ErrInvalid.Errorf("messages[%d] has an idempotency key of its own: pass one idempotencyKey for the whole batch", i)
		}
		submissions[i] = messaging.Submission{Channel: emission.Channel, Message: emission.Message, Options: RequestOptions{EmitOptions: emission.Options}}
	}
	if err := rt.submit(ctx, idempotencyKey, submissions); err != nil {
		return nil, err
	}
	ids = make([]string, len(submissions))
	for i := range submissions {
		ids[i] = submissions[i].ID.String()
	}
	return ids, nil
}

func (rt *Runtime) submit(ctx context.Context, key string, submissions []messaging.Submission) error {
	_, err := rt.runTracedSend(ctx, "emit", submissions[0].Channel, func(sender messaging.Sender) (struct{}, error) {
		return struct{}{}, rt.tenant.producer.Submit(ctx, sender, key, submissions)
	})
	return err
}

// Request is Emit for a message whose outcome is kept until its sender reads it.
// With Sync it waits for the outcome, from whichever node or worker runs the message;
// when the timeout passes first, the state is not final. A failure to process is
// an outcome, not an error. Once the request is stored, the status has its ID, even if an error is returned too.
func (rt *Runtime) Request(ctx context.Context, channel string, message Message, options ...RequestOptions) (Status, error) {
	return rt.runTracedSend(ctx, "request", channel, func(sender messaging.Sender) (Status, error) {
		sender.Speculator = rt.tenant.speculator
		return rt.tenant.requester.Send(ctx, sender, channel, message, variadic.Merge(options))
	})
}

// Reply answers a request whose processor has deferred, or is about to. It
// returns when the waiting caller has confirmed it or, with none, once it is stored.
func (rt *Runtime) Reply(ctx context.Context, reply Reply) error {
	return rt.runVoidOperation(func() error { return rt.tenant.requester.Reply(ctx, reply) })
}

// Cancel ends a message that has not succeeded. A run in progress is stopped, and its uncommitted effects are discarded.
func (rt *Runtime) Cancel(ctx context.Context, id string) error {
	return rt.runVoidOperation(func() error { return rt.tenant.completer.Cancel(ctx, id) })
}

// Status returns the current status of a stored message.
func (rt *Runtime) Status(ctx context.Context, id string) (Status, error) {
	return rt.runOperation(func() (Status, error) { return rt.tenant.outcomes.GetStatus(ctx, id) })
}

// Await waits until a stored message has an outcome, on any node. If ctx ends
// first, it returns ctx's error.
func (rt *Runtime) Await(ctx context.Context, id string) (Status, error) {
	return rt.runOperation(func() (Status, error) { return rt.tenant.outcomes.Await(ctx, id) })
}
