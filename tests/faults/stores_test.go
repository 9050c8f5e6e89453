//go:build linux

package faults

import (
	"io/fs"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/sluice/sluice/internal/faultproxy"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/tests/harness"
)

type storeKind struct {
	name  string
	nodes int
	start func(*testing.T) store
}

// store is a running store, with the faults that are specific to it.
type store struct {
	// url is empty for the disk.
	url    string
	faults []fault
	bytes  func(*fleet) int64
}

var (
	disk       = storeKind{"disk", 1, func(*testing.T) store { return store{bytes: measureDirectoryBytes} }}
	standalone = storeKind{"redis", 2, startStandalone}
	storeKinds = []storeKind{disk, standalone, {"sentinel", 2, startSentinel}, {"cluster", 2, startCluster}}
)

const tenant = "default"

// durable rewrites the append-only file early, which keeps restarts brief.
var durable = redistest.Options{Durable: true, Args: []string{"--auto-aof-rewrite-min-size", "16mb"}}

func measureDirectoryBytes(f *fleet) (total int64) {
	harness.RequireNoError(f.t, filepath.Walk(filepath.Join(f.nodes[0].DataDirectory, "store"), func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			total += info.Size()
		}
		return err
	}))
	return total
}

func startStandalone(t *testing.T) store {
	server := redistest.StartWithOptions(t, durable)
	proxy := faultproxy.Start(t, server.Addr())
	return store{
		url:   server.ProxyURL(proxy.Addr()),
		bytes: func(*fleet) int64 { return readUsedMemory(t, server) },
		faults: []fault{
			{"store-reply", func(*injector) bool { return dropReply(proxy, "_commit", "_claim") }},
			newUnconditionalFault("store-connections", proxy.CloseConnections),
			newUnconditionalFault("store-restart", func() {
				proxy.SetTarget("")
				server.Restart()
				proxy.SetTarget(server.Addr())
			}),
		},
	}
}

func startSentinel(t *testing.T) store {
	sentinel := redistest.StartSentinel(t, durable)
	return store{
		url:   sentinel.URL(),
		bytes: func(*fleet) int64 { return readUsedMemory(t, sentinel.Master()) },
		faults: []fault{
			newUnconditionalFault("store-connections", func() { dropClients(t, sentinel.Master()) }),
			everyFourthTime(newUnconditionalFault("failover", sentinel.Failover)),
		},
	}
}

func startCluster(t *testing.T) store {
	options := durable
	options.Replicas = true
	cluster := redistest.StartCluster(t, options)
	return store{
		url:   cluster.URL(),
		bytes: func(*fleet) int64 { return readUsedMemory(t, cluster.FindMaster(tenant)) },
		faults: []fault{
			newUnconditionalFault("store-connections", func() { dropClients(t, cluster.FindMaster(tenant)) }),
			everyFourthTime(newUnconditionalFault("store-restart", func() { cluster.Restart(tenant) })),
			everyFourthTime(newUnconditionalFault("failover", func() { cluster.Failover(tenant) })),
			everyFourthTime(newUnconditionalFault("slot-migration", func() { cluster.MigrateSlot(tenant) })),
		},
	}
}

func dropClients(t *testing.T, server *redistest.Server) {
	for _, kind := range []string{"normal", "pubsub"} {
		harness.RequireNoError(t, server.AdminClient().ClientKillByFilter(t.Context(), "TYPE", kind).Err())
	}
}

func readUsedMemory(t *testing.T, server *redistest.Server) int64 {
	info := server.AdminClient().InfoMap(t.Context(), "memory")
	harness.RequireNoError(t, info.Err())
	used, err := strconv.ParseInt(info.Item("Memory", "used_memory"), 10, 64)
	harness.RequireNoError(t, err)
	return used
}
