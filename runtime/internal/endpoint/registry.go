// Package endpoint stores a tenant's HTTP endpoints, and limits the rate of their anonymous calls.
package endpoint

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/puzpuzpuz/xsync/v4"
	"golang.org/x/time/rate"

	"github.com/sluice/sluice/internal/jsoncodec"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

const (
	keyPrefix = "endpoint/"
	headKey   = "endpoint-head"
	// maxEndpoints limits a tenant's endpoints, since every node caches them all.
	maxEndpoints = 1000
	// maxCacheAge is how long Find uses the cache without reading the store.
	maxCacheAge = time.Second
	// refreshTimeout limits how long Find waits for the store.
	refreshTimeout = 500 * time.Millisecond
)

// Registry is a node's cache of one tenant's endpoints. It is refreshed on use, so an idle tenant costs nothing.
type Registry struct {
	tenant string
	mirror *storage.Mirror
	byName *xsync.Map[string, *cachedEndpoint]
	// cacheExpiry is when Find must refresh again.
	cacheExpiry atomic.Pointer[time.Time]
}

type cachedEndpoint struct {
	model.Endpoint
	limiter *rate.Limiter
}

// NewRegistry returns the registry of the tenant that owns store.
func NewRegistry(store *storage.TenantStore) *Registry {
	r := &Registry{tenant: store.Tenant(), byName: xsync.NewMap[string, *cachedEndpoint]()}
	r.mirror = store.NewMirror(storage.MirrorConfig{HeadKey: headKey, Prefixes: []string{keyPrefix}, Apply: r.applyRecord})
	r.cacheExpiry.Store(new(time.Time))
	return r
}

func (r *Registry) applyRecord(stored storage.Record) error {
	name := strings.TrimPrefix(stored.Key, keyPrefix)
	if stored.Version == 0 {
		r.byName.Delete(name)
		return nil
	}
	var endpoint model.Endpoint
	if err := jsoncodec.Unmarshal(stored.Value, &endpoint); err != nil {
		return fmt.Errorf("the stored %s is malformed: %w", stored.Key, err)
	}
	r.byName.Store(name, &cachedEndpoint{endpoint, rate.NewLimiter(rate.Limit(endpoint.AnonymousRate), endpoint.AnonymousRate)})
	return nil
}

// Find returns the named endpoint as it was at most maxCacheAge ago. While the store is unavailable, it returns the cached one.
func (r *Registry) Find(ctx context.Context, name string) (model.Endpoint, error) {
	cached, isCached := r.byName.Load(name)
	if isCached && time.Until(*r.cacheExpiry.Load()) > 0 {
		return cached.Endpoint, nil
	}
	// A caller that disconnects must not extend the life of a stale cache.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), refreshTimeout)
	defer cancel()
	_, err := r.mirror.Refresh(ctx)
	r.cacheExpiry.Store(new(time.Now().Add(maxCacheAge)))
	if cached, isCached := r.byName.Load(name); isCached {
		return cached.Endpoint, nil
	}
	return model.Endpoint{}, cmp.Or(err, r.newMissingError(name))
}

// AdmitAnonymous counts one anonymous call of the named endpoint, or returns ErrLimited if that would exceed its rate.
func (r *Registry) AdmitAnonymous(name string) error {
	cached, isCached := r.byName.Load(name)
	switch {
	case !isCached:
		return r.newMissingError(name)
	case !cached.limiter.Allow():
		return &model.Error{
			Code: model.ErrLimited, RetryAfter: time.Second,
			Cause: fmt.Errorf("the endpoint admits %d anonymous calls a second: try again later, or raise its anonymousRate", cached.AnonymousRate),
		}
	}
	return nil
}

// Get describes one endpoint.
func (r *Registry) Get(ctx context.Context, name string) (model.EndpointInfo, error) {
	if _, err := r.mirror.Refresh(ctx); err != nil {
		return model.EndpointInfo{}, err
	}
	cached, isCached := r.byName.Load(name)
	if !isCached {
		return model.EndpointInfo{}, r.newMissingError(name)
	}
	return r.describe(name, cached.Endpoint), nil
}

// List describes every endpoint, sorted by name.
func (r *Registry) List(ctx context.Context) (list []model.EndpointInfo, err error) {
	if _, err := r.mirror.Refresh(ctx); err != nil {
		return nil, err
	}
	for name, cached := range r.byName.All() {
		list = append(list, r.describe(name, cached.Endpoint))
	}
	slices.SortFunc(list, func(a, b model.EndpointInfo) int { return cmp.Compare(a.Name, b.Name) })
	return list, nil
}

// Put creates or replaces an endpoint, which must be valid.
func (r *Registry) Put(ctx context.Context, name string, endpoint model.Endpoint, precondition model.Precondition) (model.EndpointInfo, error) {
	endpoint = endpoint.WithDefaults()
	err := r.mirror.Update(ctx, func(batch *storage.Batch) error {
		revision := r.getRevision(name)
		if revision == "" && r.byName.Size() >= maxEndpoints {
			return model.ErrConflict.Errorf("the tenant has %d endpoints already: delete some", maxEndpoints)
		}
		return cmp.Or(precondition.Check("endpoint", name, revision), batch.SetJSONRecord(keyPrefix+name, endpoint))
	})
	if err != nil {
		return model.EndpointInfo{}, err
	}
	return r.describe(name, endpoint), nil
}

// Delete removes an endpoint, even one whose record is damaged.
func (r *Registry) Delete(ctx context.Context, name string, precondition model.Precondition) error {
	return r.mirror.Update(ctx, func(batch *storage.Batch) error {
		revision := r.getRevision(name)
		if revision == "" && r.mirror.GetDamage(keyPrefix+name) == nil {
			return r.newMissingError(name)
		}
		batch.DeleteRecord(keyPrefix + name)
		batch.MarkDraining()
		return precondition.Check("endpoint", name, revision)
	})
}

// getRevision returns "" for an endpoint that is not in the cache.
func (r *Registry) getRevision(name string) string {
	if cached, isCached := r.byName.Load(name); isCached {
		return model.HashRevision(cached.Endpoint)
	}
	return ""
}

func (r *Registry) describe(name string, endpoint model.Endpoint) model.EndpointInfo {
	endpoint.Headers, endpoint.CORS = slices.Clone(endpoint.Headers), slices.Clone(endpoint.CORS)
	return model.EndpointInfo{Name: name, Path: model.EndpointPath + r.tenant + "/" + name, Revision: model.HashRevision(endpoint), Endpoint: endpoint}
}

func (r *Registry) newMissingError(name string) error {
	return cmp.Or(r.mirror.GetDamage(keyPrefix+name), model.ErrNotFound.Errorf("there is no endpoint %.140q: check the name, or create it first", name))
}
