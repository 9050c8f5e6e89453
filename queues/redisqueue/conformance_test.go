// Under the race detector, TestConformance covers Redis 7.0 and TestTopologyChanges the code that differs elsewhere.

//go:build !race

package redisqueue_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/queues/queuetest"
)

// runConformance runs the suite as the documented user, and checks that no command was denied.
func runConformance(t *testing.T, url string, masters ...*redistest.Server) {
	t.Helper()
	t.Cleanup(func() {
		for _, master := range masters {
			requireEqual(t, "denials", fmt.Sprint(master.AdminClient().Do(background, "ACL", "LOG").Val()), "[]")
		}
	})
	queuetest.Run(t, func(t *testing.T) queues.Store {
		t.Helper()
		return openStore(t, strings.Replace(url, "://", "://sluice:PASSWORD@", 1)).Store
	})
}

func TestConformanceOfOtherTopologies(t *testing.T) {
	t.Parallel()
	alone := func(program string) func(*testing.T) {
		return func(t *testing.T) {
			t.Helper()
			server := redistest.StartWithOptions(t, redistest.Options{Program: redistest.FindProgram(t, program), Args: readDocumentedACL(t, "+waitaof")})
			runConformance(t, server.URL(), server)
		}
	}
	runConcurrently(t, map[string]func(*testing.T){
		"Redis 8": alone("redis-server"),
		"Valkey":  alone("valkey-server"),
		"Sentinel": func(t *testing.T) {
			sentinel := redistest.StartSentinel(t, redistest.Options{Args: readDocumentedACL(t)})
			runConformance(t, redistest.WithDatabase(sentinel.URL(), 2), sentinel.Master())
		},
		"Cluster": func(t *testing.T) {
			cluster := redistest.StartCluster(t, redistest.Options{Durable: true, Args: readDocumentedACL(t)})
			runConformance(t, cluster.URL(), cluster.Masters()...)
		},
	})
}
