package runtime

import (
	"cmp"
	"context"
	"sync"

	"github.com/sluice/sluice/internal/backoff"
)

// StoreHealth asks the store for its state. It fails only if the store cannot be used at all, or the node is closing.
func (rt *Runtime) StoreHealth(ctx context.Context) (StoreHealth, error) {
	return rt.withDefaultTenant().runOperation(func() (StoreHealth, error) { return rt.node.checkStoreHealth(ctx) })
}

// Health returns a description of the failures that an acknowledged message survives, and an error if the node cannot accept one now.
func (rt *Runtime) Health(ctx context.Context) (durability string, err error) {
	health, err := rt.StoreHealth(ctx)
	return health.Durability, cmp.Or(err, health.Err())
}

// loggedHealth is the last StoreHealth, so that only changes are logged.
type loggedHealth struct {
	mu sync.Mutex
	StoreHealth
}

// checkStoreHealth also sets the node's clock by the store's.
func (n *node) checkStoreHealth(ctx context.Context) (StoreHealth, error) {
	reported, err := n.store.CheckHealth(ctx)
	if err != nil {
		return StoreHealth{}, err
	}
	health := StoreHealth{Durability: reported.Durability, WriteRefusal: reported.WriteRejection, DataLoss: reported.DataLoss}
	logged := &n.loggedHealth
	logged.mu.Lock()
	defer logged.mu.Unlock()
	if health.WriteRefusal == "" && logged.WriteRefusal != "" {
		n.config.Logger.Info("the store accepts new messages again")
	} else if health.WriteRefusal != logged.WriteRefusal {
		n.config.Logger.Warn("the store refuses new messages", "reason", health.WriteRefusal)
	}
	if health.DataLoss != "" && health.DataLoss != logged.DataLoss {
		n.config.Logger.Error("the store has lost data", "detail", health.DataLoss)
	}
	logged.StoreHealth = health
	return health, nil
}

// monitorStoreHealth calls checkStoreHealth periodically until the node closes.
func (n *node) monitorStoreHealth() {
	retrier := backoff.Retrier{Logger: n.config.Logger, Operation: "checking the store's health"}
	backoff.RunPeriodically[struct{}](n.running, healthCheckInterval, nil, retrier, func(ctx context.Context) error {
		_, err := n.checkStoreHealth(ctx)
		return err
	})
}
