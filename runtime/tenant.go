package runtime

import (
	"context"
	"sync/atomic"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/internal/catalog/schema"
	"github.com/sluice/sluice/runtime/internal/endpoint"
	"github.com/sluice/sluice/runtime/internal/executor"
	"github.com/sluice/sluice/runtime/internal/flow"
	"github.com/sluice/sluice/runtime/internal/messaging"
	"github.com/sluice/sluice/runtime/internal/notify"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/internal/trigger"
	"github.com/sluice/sluice/runtime/internal/worker"
)

// tenant holds the components that serve one tenant on this node.
type tenant struct {
	catalog         *catalog.Catalog
	producer        *messaging.Producer
	executor        *executor.Executor
	outcomes        *messaging.Outcomes
	requester       *messaging.Requester
	completer       *worker.Completer
	notifier        *notify.Notifier
	externalWorkers *worker.ExternalService
	endpoints       *endpoint.Registry
	scheduler       *trigger.Scheduler
	// dispatcher and speculator are nil on a node with no workers.
	speculator  messaging.Speculator
	dispatcher  *worker.Dispatcher
	maintenance maintenanceState
	// dispatcherDone is closed when the dispatcher has stopped, or at once if there is none.
	dispatcherDone chan struct{}

	served *storage.ServedTenant
	// incarnation is that of the registry record for which the tenant was opened.
	incarnation string
	status      atomic.Pointer[tenantStatus]
	// These end with the node's phases of the same names, or when the tenant is deleted.
	claiming, awaiting, running, storing shutdownPhase
}

func (n *node) openTenant(ctx context.Context, name string) (*tenant, error) {
	store, served := n.store.ServeTenant(name)
	limits, logger := n.config.Limits, n.config.Logger.With("tenant", name)
	memory := n.budget.NewShare()
	channels, err := catalog.Open(ctx, catalog.Config{Store: store, Engine: n.engine, Budget: memory, Functions: n.functions, Limits: limits, Logger: logger, Keys: n.keys, Node: n.config.Node})
	if err != nil {
		memory.CloseShare()
		return nil, err
	}
	served.OnFailure = channels.LogFailure
	limiter, err := flow.Open(ctx, store, channels, n.config.Lease)
	if err != nil {
		return nil, err
	}
	awaiting := newShutdownPhase(n.awaiting.Context)
	t := &tenant{
		claiming: newShutdownPhase(n.claiming.Context), awaiting: awaiting, running: newShutdownPhase(n.running.Context), storing: newShutdownPhase(n.storing.Context),
		served: served, dispatcherDone: make(chan struct{}),
		catalog:  channels,
		producer: &messaging.Producer{Store: store, Catalog: channels, Limits: limits, ShutdownCtx: awaiting.Context},
		outcomes: &messaging.Outcomes{Store: store, GetThrottleEnd: limiter.GetThrottleEnd, Catalog: channels, Limits: limits, ShutdownCtx: awaiting.Context},
	}
	t.requester = &messaging.Requester{Store: store, Producer: t.producer, Outcomes: t.outcomes, Limits: limits}
	schemas := schema.NewValidator(memory)
	t.notifier = &notify.Notifier{Store: store, Catalog: channels, Producer: t.producer, Schemas: schemas, Node: n.config.Node, ShutdownCtx: awaiting.Context}
	t.executor = &executor.Executor{
		Store: store, Catalog: channels, Producer: t.producer, Requester: t.requester, Schemas: schemas, Budget: memory, Limits: limits, Tracer: n.tracer,
		Notifier: t.notifier, Parker: &notify.Parker{Store: store, Notifier: t.notifier, Outcomes: t.outcomes},
		NodeName: n.config.Node, Logger: logger, ShutdownCtx: t.running.Context, Egress: &n.egress, HostFunctions: n.config.HostFunctions,
		StateLeaseDuration: n.config.Lease, Limiter: limiter,
	}
	t.completer = &worker.Completer{Store: store, Catalog: channels, Producer: t.producer, Outcomes: t.outcomes, Executor: t.executor, Logger: logger}
	t.externalWorkers = &worker.ExternalService{Completer: t.completer, LeaseDuration: n.config.Lease}
	t.endpoints = endpoint.NewRegistry(store)
	t.scheduler = &trigger.Scheduler{Store: store, Producer: t.producer, Outcomes: t.outcomes, Validator: t.executor}
	return t, nil
}

// startTenant starts the tenant's background goroutines.
func (n *node) startTenant(t *tenant) {
	t.maintenance.retrier = backoff.Retrier{Logger: t.catalog.Logger, Operation: "tenant maintenance"}
	n.backgroundTasks.Go(func() { t.catalog.WatchStore(t.running) })
	if n.config.NoWorkers {
		close(t.dispatcherDone)
		return
	}
	t.dispatcher = worker.NewDispatcher(worker.DispatcherConfig{
		Completer: t.completer, CrashRetryLimiter: n.crashRetryLimiter,
		MaintenanceTasks: map[storage.QueueRef]worker.MaintenanceTask{
			storage.RequestExpiryTimers:      t.completer.ExpireRequest,
			storage.CancelTasks:              t.completer.CancelRequest,
			storage.MatchTasks:               t.notifier.RunMatchTask,
			storage.NotificationExpiryTimers: t.notifier.RunExpiryTask,
			storage.ScheduleTimers:           t.scheduler.RunTickTask,
			storage.PurgeTasks:               t.catalog.Store.RunPurgeTask,
		},
		LeaseDuration: n.config.Lease, ClaimCtx: t.claiming.Context, StoreCtx: t.storing.Context,
	})
	t.speculator = t.dispatcher
	n.dispatchers.Go(func() {
		defer close(t.dispatcherDone)
		t.dispatcher.Run()
	})
}

// setCaps ignores nil caps, since a tenant's caps can be changed but not removed.
func (t *tenant) setCaps(caps *Caps) {
	if caps != nil {
		t.catalog.SetCaps(caps)
		t.catalog.Store.SetQuota(int64(caps.StoredBytes))
		t.executor.Budget.SetLimit(int64(caps.Memory))
	}
}
