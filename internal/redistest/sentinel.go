package redistest

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
)

// MasterName is the name under which the sentinels monitor the master.
const MasterName = "sluice"

// sentinelConfig never declares a server down by itself: on an overloaded machine a live
// master misses any short timeout, and the roles would change during a test. Failover forces the change.
const sentinelConfig = `sentinel monitor %[1]s 127.0.0.1 %[2]d 2
sentinel down-after-milliseconds %[1]s 600000
sentinel failover-timeout %[1]s 10000
`

// Sentinel is a master and its replica, watched by three sentinels.
type Sentinel struct {
	servers   [2]*Server
	sentinels []*Server
}

// StartSentinel runs the servers until the test ends. It returns once a failover is possible.
func StartSentinel(t TB, options Options) *Sentinel {
	t.Helper()
	master := startServer(t, options, standaloneArgs)
	replica := startServer(t, options, replicaArgs(master))
	master.waitForReplica(replica)
	s := &Sentinel{servers: [2]*Server{master, replica}}
	options.isSentinel = true
	for range 3 {
		sentinel := startServer(t, options, sentinelArgs(master))
		// An overloaded machine must not put the sentinels in TILT mode for long. A sentinel promotes only a replica whose
		// INFO is at most 3 * info-period old.
		sentinel.runCommand("SENTINEL", "DEBUG", "info-period", 200, "ping-period", 500, "publish-period", 200, "tilt-period", 500)
		s.sentinels = append(s.sentinels, sentinel)
	}
	s.waitUntilStable()
	return s
}

func replicaArgs(master *Server) func(*Server) []string {
	return func(*Server) []string { return []string{"--replicaof", "127.0.0.1", strconv.Itoa(master.port)} }
}

func sentinelArgs(master *Server) func(*Server) []string {
	return func(s *Server) []string {
		file := filepath.Join(s.dir, "sentinel.conf")
		s.requireSuccess("configure", os.WriteFile(file, fmt.Appendf(nil, sentinelConfig, MasterName, master.port), 0o600))
		return []string{file, "--sentinel"}
	}
}

// URL is the redis+sentinel:// address.
func (s *Sentinel) URL() string {
	return s.servers[0].options.buildURL("+sentinel", joinAddresses(s.sentinels)+"/"+MasterName)
}

// Master returns the server that the sentinels currently report as the master.
func (s *Sentinel) Master() *Server { return s.servers[s.findMasterIndex()] }

// Replica returns the server that is not the Master.
func (s *Sentinel) Replica() *Server { return s.servers[1-s.findMasterIndex()] }

func (s *Sentinel) findMasterIndex() int {
	if s.sentinels[0].reportsMaster(s.servers[0]) {
		return 0
	}
	return 1
}

func (s *Server) reportsMaster(master *Server) bool {
	return s.replyContains(fmt.Sprintf(" %d]", master.port), "SENTINEL", "GET-MASTER-ADDR-BY-NAME", MasterName)
}

// Failover kills the master, makes the sentinels promote the replica, and starts the old master as its replica.
func (s *Sentinel) Failover() {
	old, promoted := s.Master(), s.Replica()
	old.t.Helper()
	old.Kill()
	leader := s.sentinels[0]
	leader.waitUntil("a failover", func() bool {
		// This fails while a failover is in progress, or while the replica's INFO is not recent.
		_ = leader.admin.Do(background, "SENTINEL", "FAILOVER", MasterName).Err()
		return leader.reportsMaster(promoted)
	})
	for _, sentinel := range s.sentinels {
		sentinel.waitUntil("the failover to propagate", func() bool { return sentinel.reportsMaster(promoted) })
	}
	old.roleArgs, promoted.roleArgs = replicaArgs(promoted), standaloneArgs
	old.Start()
	s.waitUntilStable()
}

func (s *Sentinel) waitUntilStable() {
	for _, sentinel := range s.sentinels {
		sentinel.waitUntil("the sentinels to know each other and the replica", func() bool {
			return sentinel.replyContains("num-other-sentinels 2", "SENTINEL", "MASTER", MasterName) &&
				sentinel.replyContains("master-link-status ok", "SENTINEL", "REPLICAS", MasterName) &&
				sentinel.replyContains("flags slave ", "SENTINEL", "REPLICAS", MasterName)
		})
	}
	s.Master().waitForReplica(s.Replica())
}
