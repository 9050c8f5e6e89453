package runtime

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/strictjson"
	"github.com/sluice/sluice/internal/variadic"
	"github.com/sluice/sluice/runtime/internal/messaging"
	"github.com/sluice/sluice/runtime/internal/notify"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// Notify stores a notification, which is taken once: by the longest wait on its
// key, else by a channel that receives it, else by whichever of them comes first.
func (rt *Runtime) Notify(ctx context.Context, config, key string, data []byte, options ...NotifyOptions) (id string, err error) {
	return rt.runTracedSend(ctx, "notify", config, func(sender messaging.Sender) (string, error) {
		return rt.tenant.notifier.Notify(ctx, notify.Submission{Origin: sender.Origin, Config: config, Key: key, Data: data, Options: variadic.Merge(options)})
	})
}

// Wait takes the oldest notification on the key, or returns nil when timeout has
// passed. If ctx ends first, it takes none.
func (rt *Runtime) Wait(ctx context.Context, config, key string, timeout time.Duration, options ...WaitOptions) (*Notification, error) {
	return rt.runOperation(func() (*Notification, error) {
		return rt.tenant.notifier.Wait(ctx, config, key, timeout, variadic.Merge(options))
	})
}

// Notifications administers notify configurations and what they hold.
type Notifications struct {
	rt           *Runtime
	precondition model.Precondition
}

// Notifications returns the handle that administers notifications.
func (rt *Runtime) Notifications() Notifications { return Notifications{rt: rt} }

// Put creates or replaces a configuration.
func (n Notifications) Put(ctx context.Context, name string, config NotifyConfig) (NotifyConfigInfo, error) {
	config.Schema = strictjson.TrimBOM(config.Schema)
	return n.rt.loadResource(func() (NotifyConfigInfo, error) {
		return n.rt.tenant.catalog.PutConfig(ctx, name, config, n.precondition)
	})
}

// Get describes one configuration.
func (n Notifications) Get(ctx context.Context, name string) (NotifyConfigInfo, error) {
	return n.rt.loadResource(func() (info NotifyConfigInfo, err error) {
		if err := n.rt.tenant.catalog.Refresh(ctx); err != nil {
			return info, err
		}
		config, err := n.rt.tenant.catalog.LookupConfig(ctx, name)
		if err != nil {
			return info, err
		}
		return config.NotifyConfigInfo, nil
	})
}

// List describes every configuration, by name.
func (n Notifications) List(ctx context.Context) ([]NotifyConfigInfo, error) {
	return n.rt.loadResources(func() ([]NotifyConfigInfo, error) { return n.rt.tenant.catalog.ListConfigs(ctx) })
}

// Delete removes a configuration. Unless force is set, it refuses with ErrConflict while there are notifications or waiters.
func (n Notifications) Delete(ctx context.Context, name string, force bool) error {
	return n.rt.runVoidOperation(func() error { return n.rt.tenant.catalog.DeleteConfig(ctx, name, force, n.precondition) })
}

// Pending lists the notifications that have not been taken, oldest first.
func (n Notifications) Pending(ctx context.Context, config string, options ...ListOptions) (Page[Notification], error) {
	return n.rt.runOperation(func() (Page[Notification], error) {
		return n.rt.tenant.notifier.List(ctx, config, variadic.Merge(options), notify.DescribeNotification, storage.QueueReturned, storage.QueuePending)
	})
}

// Taken lists the notifications that Runtime.Wait, or a wait within a call, took in the last 24 hours.
func (n Notifications) Taken(ctx context.Context, config string, options ...ListOptions) (Page[Notification], error) {
	return n.rt.runOperation(func() (Page[Notification], error) {
		return n.rt.tenant.notifier.List(ctx, config, variadic.Merge(options), notify.DescribeNotification, storage.QueueTaken)
	})
}

// Waiters lists the waits that have no notification yet, longest first.
func (n Notifications) Waiters(ctx context.Context, config string, options ...ListOptions) (Page[Waiter], error) {
	return n.rt.runOperation(func() (Page[Waiter], error) {
		return n.rt.tenant.notifier.List(ctx, config, variadic.Merge(options), notify.DescribeWaiter, storage.QueueWaiters)
	})
}

// Discard deletes a pending notification.
func (n Notifications) Discard(ctx context.Context, config, id string) error {
	return n.rt.runVoidOperation(func() error { return n.rt.tenant.notifier.Discard(ctx, config, id) })
}
