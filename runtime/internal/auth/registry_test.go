package auth

import (
	"testing"

	"github.com/puzpuzpuz/xsync/v4"

	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

func TestSuccessorTenantIsNeverVisibleWithItsPredecessorsTokens(t *testing.T) {
	r := &Registry{tenants: xsync.NewMap[string, Tenant]()}
	r.tokens = r.newCredentials("token", tokenPrefix, model.TokenPrefix, func(t *model.Token) *model.Issued { return &t.Issued })
	r.hooks = r.newCredentials("webhook", hookPrefix, "hook_", func(h *model.Hook) *model.Issued { return &h.Issued })
	var tokenCount int
	r.onTenantChange = func(Tenant, bool) { tokenCount = r.tokens.byDigest.Size() }
	for _, step := range []struct {
		key, value    string
		expectedCount int
	}{
		{tenantPrefix + "acme", `{"name":"acme","incarnation":"first"}`, 0},
		{tokenPrefix + "digest", `{"tenant":"acme"}`, 0},
		{tenantPrefix + "acme", `{"name":"acme","incarnation":"first","suspended":true}`, 1},
		{tenantPrefix + "acme", `{"name":"acme","incarnation":"second"}`, 0},
	} {
		err := r.applyRecord(storage.Record{Key: step.key, Value: []byte(step.value), Version: 1})
		if err != nil || tokenCount != step.expectedCount {
			t.Fatalf("after %s, the tenant has %d tokens (error %v), expected %d", step.value, tokenCount, err, step.expectedCount)
		}
	}
}
