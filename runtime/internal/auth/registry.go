// Package auth stores tenants, tokens and webhooks. Every node caches them
// in memory, so that a request is authenticated without reading the store.
package auth

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/puzpuzpuz/xsync/v4"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

const (
	// RegistryTenant is the reserved tenant name under which the registry's records are stored.
	RegistryTenant = "$access"
	// DefaultTenant always exists, and has no caps until they are set.
	DefaultTenant = "default"

	// headKey is the key of the record that every update rewrites, and the topic on which updates are published.
	headKey      = "head"
	tenantPrefix = "tenant/"
	tokenPrefix  = "token/"
	hookPrefix   = "hook/"

	pollInterval = time.Second
	// cacheMissTimeout limits how long the lookup of an uncached name or secret waits for the store.
	cacheMissTimeout = 500 * time.Millisecond
)

// Registry is a node's cache of the tenants, tokens and webhooks, and the means to update them.
type Registry struct {
	store  *storage.TenantStore
	mirror *storage.Mirror
	// onTenantChange is called for each tenant that is read, created, changed or deleted, by one goroutine at a time.
	onTenantChange func(tenant Tenant, exists bool)

	tenants *xsync.Map[string, Tenant]
	tokens  *Credentials[model.Token]
	hooks   *Credentials[model.Hook]
}

// Open loads the registry from the store.
func Open(ctx context.Context, client *storage.Client, onTenantChange func(tenant Tenant, exists bool)) (*Registry, error) {
	r := &Registry{store: client.NewTenantStore(RegistryTenant), onTenantChange: onTenantChange, tenants: xsync.NewMap[string, Tenant]()}
	r.mirror = r.store.NewMirror(storage.MirrorConfig{HeadKey: headKey, Prefixes: []string{tenantPrefix, tokenPrefix, hookPrefix}, Apply: r.applyRecord})
	r.tokens = r.newCredentials("token", tokenPrefix, model.TokenPrefix, func(t *model.Token) *model.Issued { return &t.Issued })
	r.hooks = r.newCredentials("webhook", hookPrefix, "hook_", func(h *model.Hook) *model.Issued { return &h.Issued })
	r.storeTenant(Tenant{Name: DefaultTenant})
	return r, r.refresh(ctx)
}

// WatchStore applies other nodes' updates, and calls afterRefresh after each refresh, until ctx ends.
func (r *Registry) WatchStore(ctx context.Context, logger *slog.Logger, afterRefresh func(context.Context) error) {
	subscription := r.store.SubscribeToTopic(headKey)
	defer subscription.Close()
	backoff.RunPeriodically(ctx, pollInterval, subscription.C, backoff.Retrier{Logger: logger, Operation: "reading the tenants"}, func(ctx context.Context) error {
		if err := r.refresh(ctx); err != nil {
			return err
		}
		return afterRefresh(ctx)
	})
}

func (r *Registry) refresh(ctx context.Context) error {
	_, err := r.mirror.Refresh(ctx)
	return err
}

// applyRecord implements storage.MirrorConfig.Apply.
func (r *Registry) applyRecord(stored storage.Record) (err error) {
	switch {
	case strings.HasPrefix(stored.Key, tokenPrefix):
		err = r.tokens.applyRecord(stored)
	case strings.HasPrefix(stored.Key, hookPrefix):
		err = r.hooks.applyRecord(stored)
	default:
		err = r.applyTenantRecord(stored)
	}
	if err != nil {
		return fmt.Errorf("the stored %s is malformed: %w", stored.Key, err)
	}
	return nil
}

// lookup reads key from index. On a miss it refreshes the cache, since another node may have just added the key.
func (r *Registry) lookup[T any](ctx context.Context, index *xsync.Map[string, T], key string) (value T, ok bool, err error) {
	value, ok = index.Load(key)
	if ok {
		return value, true, nil
	}
	ctx, cancel := context.WithTimeout(ctx, cacheMissTimeout)
	defer cancel()
	if r.refresh(ctx) != nil {
		return value, false, model.ErrUnavailable.Errorf("this node does not know that name or secret, and the store did not answer: try again")
	}
	value, ok = index.Load(key)
	return value, ok, nil
}
