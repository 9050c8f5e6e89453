package redisqueue_test

import (
	"sync"
	"testing"

	"github.com/sluice/sluice/internal/redistest"
)

// runConcurrently runs subtests that mostly wait for servers, which t.Parallel would limit to one for each core.
func runConcurrently(t *testing.T, subtests map[string]func(*testing.T)) {
	t.Helper()
	var running sync.WaitGroup
	for name, subtest := range subtests {
		running.Go(func() { t.Run(name, subtest) })
	}
	running.Wait()
}

func TestTopologyChanges(t *testing.T) {
	t.Parallel()
	cluster := func(options redistest.Options, steps ...func(*testing.T, *redistest.Cluster)) func(*testing.T) {
		return func(t *testing.T) {
			t.Helper()
			cluster := redistest.StartCluster(t, options)
			for _, step := range steps {
				step(t, cluster)
			}
		}
	}
	runConcurrently(t, map[string]func(*testing.T){
		"Sentinel failover": testSentinelFailover,
		"Cluster failover":  cluster(redistest.Options{Replicas: true}, testClusterFailover),
		"Cluster stall":     cluster(redistest.Options{TLS: redistest.NewCertificateAuthority(t)}, testTenantDistribution, testStalledMasterIsIsolated),
		"migration":         cluster(redistest.Options{}, testSlotMigration, testAddedMaster),
		"migration on 8":    cluster(redistest.Options{Program: redistest.FindProgram(t, "redis-server")}, testSlotMigration, testClusterDownFailsHealth),
		"migration, Valkey": cluster(redistest.Options{Program: redistest.FindProgram(t, "valkey-server")}, testSlotMigration),
		"unmet wait":        testWaitTimeoutFailsCommit,
		"fsync":             testCommitWaitsForFsync,
		"skipped syncs":     testSkippedSyncsAreReported,
		"later settings":    testFormatChangeIsDetected,
	})
}
