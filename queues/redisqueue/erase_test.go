package redisqueue_test

import (
	"testing"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/queues/redisqueue"
)

func TestEraseDeletedRewritesOnlyTheFilesThatRedisHas(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		options                         redistest.Options
		expectedRewrites, expectedSaves float64
	}{
		"no persistence":   {},
		"append-only file": {options: redistest.Options{Durable: true}, expectedRewrites: 1},
		"snapshot":         {options: redistest.Options{Args: []string{"--save", "3600 1"}}, expectedSaves: 1},
		"Valkey":           {redistest.Options{Program: redistest.FindProgram(t, "valkey-server"), Durable: true, Args: []string{"--save", "3600 1"}}, 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			server := redistest.StartWithOptions(t, test.options)
			store, err := redisqueue.Open(t.Context(), server.URL())
			requireNoError(t, err)
			defer store.Close()
			admin := newAdminClient(t, server.Addr())
			rewritesBefore := getInfoNumber(t, admin, "Persistence", "aof_rewrites")
			requireNoError(t, store.EraseDeleted(t.Context()))
			requireEqual(t, "aof_rewrites", getInfoNumber(t, admin, "Persistence", "aof_rewrites")-rewritesBefore, test.expectedRewrites)
			requireEqual(t, "rdb_saves", getInfoNumber(t, admin, "Persistence", "rdb_saves"), test.expectedSaves)
		})
	}
}
