package runtime

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/sluice/sluice/runtime/internal/auth"
	"github.com/sluice/sluice/runtime/internal/backup"
	"github.com/sluice/sluice/runtime/internal/budget"
	"github.com/sluice/sluice/runtime/internal/catalog/keyring"
	"github.com/sluice/sluice/runtime/internal/egress"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/processor/native"
	"github.com/sluice/sluice/runtime/internal/processor/wasm"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/internal/worker"
)

const (
	healthCheckInterval = 10 * time.Second
	// shutdownGracePeriod is how long Close waits, after its context ends, for stopped runs to release their leases.
	shutdownGracePeriod = 2 * time.Second
)

// node holds the components that all tenants share, and owns every background goroutine.
type node struct {
	config            Config
	store             *storage.Client
	keys              keyring.Keyring
	budget            *budget.Budget
	engine            *wasm.Engine
	crashRetryLimiter *worker.CrashRetryLimiter
	functions         map[string]processor.Processor
	egress            egress.ClientPool
	// tracer is nil when tracing is disabled.
	tracer        trace.Tracer
	auth          *auth.Registry
	sources       sourceSet
	tenants       tenantSet
	defaultTenant *tenant

	loggedHealth loggedHealth

	// Close cancels these in order: claiming new messages, long polls, running guests, and store retries.
	claiming, awaiting, running, storing shutdownPhase

	operations                   inFlightCounter
	dispatchers, backgroundTasks sync.WaitGroup
	closeOnce                    sync.Once
	closeErr                     error
}

// shutdownPhase is a context that ends when the node stops one kind of work.
type shutdownPhase struct {
	context.Context
	cancel context.CancelFunc
}

func newShutdownPhase(parent context.Context) shutdownPhase {
	ctx, cancel := context.WithCancel(parent)
	return shutdownPhase{ctx, cancel}
}

func openNode(ctx context.Context, config Config) (n *node, err error) {
	err = config.check()
	if err == nil {
		config, err = config.withDefaults()
	}
	if err != nil {
		if config.Store != nil {
			err = errors.Join(err, config.Store.Close())
		}
		return nil, err
	}
	lifetimeCtx := context.Background()
	n = &node{
		config: config, budget: budget.New(int64(config.Memory)), crashRetryLimiter: worker.NewCrashRetryLimiter(), functions: map[string]processor.Processor{},
		claiming: newShutdownPhase(lifetimeCtx), awaiting: newShutdownPhase(lifetimeCtx), running: newShutdownPhase(lifetimeCtx), storing: newShutdownPhase(lifetimeCtx), operations: newInFlightCounter(),
	}
	n.tenants.open, n.tenants.unopened = map[string]*tenant{}, map[string]struct{}{}
	if config.Tracing != nil {
		n.tracer = config.Tracing.Tracer("github.com/sluice/sluice/runtime")
	}
	for name, function := range config.Functions {
		n.functions[name] = native.Processor(function)
	}
	if n.store, err = storage.Open(ctx, config.Store); err != nil {
		return nil, errors.Join(err, config.Store.Close())
	}
	n.store.Logger = config.Logger
	if n.engine, err = wasm.NewEngine(wasm.EngineConfig{Budget: n.budget, CacheDir: config.CacheDir, ParallelCompile: config.ParallelCompile, Logger: config.Logger}); err != nil {
		return nil, errors.Join(err, n.store.Close())
	}
	if err := n.start(ctx); err != nil {
		return nil, errors.Join(err, n.close(ctx))
	}
	return n, nil
}

func (n *node) start(ctx context.Context) (err error) {
	if err := backup.CheckRestoreFinished(ctx, n.store); err != nil {
		return err
	}
	if err := n.loadSecretKeys(ctx); err != nil {
		return err
	}
	if n.auth, err = auth.Open(ctx, n.store, n.applyTenantChange); err != nil {
		return err
	}
	if err := n.openPendingTenants(ctx); err != nil {
		return err
	}
	n.defaultTenant = n.tenants.get(DefaultTenant)
	n.backgroundTasks.Go(n.scheduleMaintenance)
	n.backgroundTasks.Go(func() { n.auth.WatchStore(n.running, n.config.Logger, n.openPendingTenants) })
	for name := range n.config.Functions {
		if err := n.defaultTenant.catalog.Ensure(ctx, name, Settings{Processor: name}); err != nil && !errors.Is(err, ErrForbidden) {
			return err
		}
	}
	if _, err := n.checkStoreHealth(ctx); err != nil {
		return err
	}
	n.backgroundTasks.Go(n.monitorStoreHealth)
	return nil
}

func (n *node) close(ctx context.Context) error {
	n.closeOnce.Do(func() { n.closeErr = n.shutDown(ctx) })
	return n.closeErr
}

func (n *node) shutDown(ctx context.Context) error {
	n.claiming.cancel()
	n.tenants.close()
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		// Operations are accepted until the last queued message has run, since a Go function may use the runtime.
		n.dispatchers.Wait()
		n.awaiting.cancel()
		n.operations.closeAndWait()
	}()
	select {
	case <-drained:
	case <-ctx.Done():
	}
	n.awaiting.cancel()
	n.running.cancel()
	graceCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGracePeriod)
	defer cancel()
	select {
	case <-drained:
	case <-graceCtx.Done():
		n.config.Logger.Warn("closing with runs in progress: their messages run again when their leases expire")
	}
	n.storing.cancel()
	n.backgroundTasks.Wait()
	n.flushActivityAtShutdown(ctx)
	n.egress.Close()
	engineCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGracePeriod)
	defer cancel()
	return errors.Join(n.store.Close(), n.engine.Close(engineCtx))
}
