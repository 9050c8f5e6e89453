package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	"github.com/puzpuzpuz/xsync/v4"

	"github.com/sluice/sluice/internal/jsoncodec"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// maxCredentialsPerTenant limits a tenant's tokens, and separately its webhooks, since every node caches them all.
const maxCredentialsPerTenant = 1000

// Credentials holds the tokens or the webhooks. Each is identified by a secret, of which only a digest is stored.
type Credentials[T model.Token | model.Hook] struct {
	registry *Registry
	// kind names T in error messages, keyPrefix starts its records' keys, and secretPrefix starts its secrets.
	kind, keyPrefix, secretPrefix string
	getIssued                     func(*T) *model.Issued

	byDigest *xsync.Map[string, T]
	// byTenant holds each tenant's part of byDigest. Its maps are replaced, never modified.
	byTenant *xsync.Map[string, map[string]T]
}

func (r *Registry) newCredentials[T model.Token | model.Hook](kind, keyPrefix, secretPrefix string, getIssued func(*T) *model.Issued) *Credentials[T] {
	return &Credentials[T]{r, kind, keyPrefix, secretPrefix, getIssued, xsync.NewMap[string, T](), xsync.NewMap[string, map[string]T]()}
}

// Tokens returns the bearer tokens.
func (r *Registry) Tokens() *Credentials[model.Token] { return r.tokens }

// Hooks returns the webhooks.
func (r *Registry) Hooks() *Credentials[model.Hook] { return r.hooks }

func (c *Credentials[T]) applyRecord(stored storage.Record) error {
	key := strings.TrimPrefix(stored.Key, c.keyPrefix)
	var value T
	if stored.Version == 0 {
		value, _ = c.byDigest.LoadAndDelete(key)
	} else if err := jsoncodec.Unmarshal(stored.Value, &value); err != nil {
		return err
	}
	tenant := c.getIssued(&value).Tenant
	byDigest := maps.Collect(maps.All(c.getTenantCredentials(tenant)))
	if stored.Version == 0 {
		delete(byDigest, key)
	} else {
		byDigest[key] = value
		c.byDigest.Store(key, value)
	}
	c.byTenant.Store(tenant, byDigest)
	return nil
}

// evictTenant removes the tenant's credentials from this node's cache.
func (c *Credentials[T]) evictTenant(tenant string) {
	byDigest, _ := c.byTenant.LoadAndDelete(tenant)
	for digest := range byDigest {
		c.byDigest.Delete(digest)
	}
}

// getTenantCredentials returns the tenant's credentials by digest. The map is read-only.
func (c *Credentials[T]) getTenantCredentials(tenant string) map[string]T {
	byDigest, _ := c.byTenant.Load(tenant)
	return byDigest
}

// hashSecret uses no salt or key stretching, since a secret has 130 random bits.
func hashSecret(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// Issue stores value under a new secret. It creates tenant if that does not exist. checkOwner
// is called after the cache is refreshed, and returns an error if the caller acts for a tenant that has been deleted.
func (c *Credentials[T]) Issue(ctx context.Context, tenant string, value T, checkOwner func() error) (issued T, secret string, err error) {
	secret = c.secretPrefix + strings.ToLower(rand.Text())
	*c.getIssued(&value) = model.Issued{ID: strings.ToLower(rand.Text()[:16]), Tenant: tenant, Created: c.registry.store.Now().UTC()}
	err = c.registry.mirror.Update(ctx, func(batch *storage.Batch) (err error) {
		if len(c.getTenantCredentials(tenant)) >= maxCredentialsPerTenant {
			return model.ErrConflict.Errorf("the tenant has %d %ss already: revoke some", maxCredentialsPerTenant, c.kind)
		}
		owner, exists := c.registry.tenants.Load(tenant)
		if !exists {
			_, err = stageTenant(batch, newTenant(tenant), model.Caps{})
		}
		return cmp.Or(owner.checkNotDeleting(), checkOwner(), err, batch.SetJSONRecord(c.keyPrefix+hashSecret(secret), value))
	})
	if err != nil {
		return issued, "", err
	}
	return value, secret, nil
}

// List returns the tenant's credentials, oldest first.
func (c *Credentials[T]) List(ctx context.Context, tenant string) ([]T, error) {
	if err := c.registry.refresh(ctx); err != nil {
		return nil, err
	}
	list := slices.Collect(maps.Values(c.getTenantCredentials(tenant)))
	slices.SortFunc(list, func(a, b T) int { return c.getIssued(&a).Created.Compare(c.getIssued(&b).Created) })
	return list, nil
}

// Revoke deletes the tenant's credential with this id.
func (c *Credentials[T]) Revoke(ctx context.Context, tenant, id string) error {
	return c.registry.mirror.Update(ctx, func(batch *storage.Batch) error {
		for key, value := range c.getTenantCredentials(tenant) {
			if c.getIssued(&value).ID == id {
				batch.DeleteRecord(c.keyPrefix + key)
				batch.MarkDraining()
				return nil
			}
		}
		return model.ErrNotFound.Errorf("there is no %s with that id: list them, and give the id, not the secret", c.kind)
	})
}

// Find returns the credential that secret identifies, in any tenant.
func (c *Credentials[T]) Find(ctx context.Context, secret string) (value T, err error) {
	var ok bool
	if strings.HasPrefix(secret, c.secretPrefix) {
		value, ok, err = c.registry.lookup(ctx, c.byDigest, hashSecret(secret))
	}
	if !ok && err == nil {
		err = model.ErrNotFound.Errorf("there is no such %s: it is mistyped, or has been revoked", c.kind)
	}
	return value, err
}
