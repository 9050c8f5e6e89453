package redisqueue_test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/queues"
)

func TestRemovedTenantDoesNotHideTheLossOfAnother(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, readDocumentedACL(t)...)
	store := openStore(t, strings.Replace(server.URL(), "://", "://sluice:PASSWORD@", 1))
	listKeys := func(tenant string) []string {
		return server.AdminClient().Keys(background, "sluice:{t:"+tenant+"}*").Val()
	}
	setRecord := &queues.Commit{Sets: []queues.Record{{Key: "key", Value: []byte("value")}}}
	for _, tenant := range []string{"removed", "lost"} {
		requireNoError(t, store.Commit(background, tenant, setRecord))
	}
	requireNoError(t, store.Commit(background, "removed", &queues.Commit{Deletes: []string{"key"}}))
	requireNoError(t, store.RemoveEmptyTenant(background, "removed"))
	requireEqual(t, "keys of the removed tenant", strings.Join(listKeys("removed"), " "), "")
	requireNoError(t, store.Commit(background, "removed", setRecord))
	requireEqual(t, "DataLoss after the removal", getHealth(store).DataLoss, "")

	// This is what a Cluster sees when one master restarts empty.
	requireNoError(t, server.AdminClient().Del(background, listKeys("lost")...).Err())
	requireNoError(t, store.Commit(background, "lost", setRecord))
	waitForDataLoss(store)
}
