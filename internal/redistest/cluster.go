package redistest

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
)

const slotCount, shardCount = 16384, 3

// Cluster is three masters with equal slot ranges and, if Options.Replicas is set, a replica of each.
type Cluster struct {
	options  Options
	nodes    []*Server
	busPorts map[*Server]int
}

// StartCluster runs a Cluster until the test ends. Redis takes two seconds to form one.
func StartCluster(t TB, options Options) *Cluster {
	t.Helper()
	c := &Cluster{options: options, busPorts: map[*Server]int{}}
	for i := range shardCount {
		c.addNode(t, func(node *Server) {
			node.runCommand("CLUSTER", "SET-CONFIG-EPOCH", i+1)
			node.runCommand("CLUSTER", "ADDSLOTSRANGE", i*slotCount/shardCount, (i+1)*slotCount/shardCount-1)
		})
	}
	if options.Replicas {
		for _, master := range c.nodes[:shardCount] {
			replica := c.addNode(t, func(*Server) {})
			replica.waitUntil("its master", func() bool { return replica.replyContains("OK", "CLUSTER", "REPLICATE", master.getNodeID()) })
		}
	}
	c.waitUntilStable()
	return c
}

func (c *Cluster) addNode(t TB, prepare func(*Server)) *Server {
	t.Helper()
	node := startServer(t, c.options, func(s *Server) []string {
		if s.admin == nil { // A restart keeps its port.
			port, err := findFreePort()
			s.requireSuccess("start", err)
			c.busPorts[s] = port
		}
		return []string{
			"--cluster-enabled", "yes", "--cluster-port", strconv.Itoa(c.busPorts[s]), "--cluster-node-timeout", "2000",
			"--cluster-require-full-coverage", "no", "--cluster-replica-validity-factor", "0",
			"--cluster-allow-replica-migration", "no", "--repl-ping-replica-period", "1",
		}
	})
	prepare(node)
	for _, other := range c.nodes {
		node.runCommand("CLUSTER", "MEET", "127.0.0.1", other.port, c.busPorts[other])
	}
	c.nodes = append(c.nodes, node)
	return node
}

func (s *Server) getNodeID() string { return s.admin.ClusterMyID(background).Val() }

// waitUntilStable waits until every node serves requests, knows the other nodes' roles and, if it is a replica, is connected.
func (c *Cluster) waitUntilStable() {
	for _, node := range c.nodes {
		node.waitUntil("the cluster to form", func() bool {
			return node.replyContains("cluster_state:ok", "CLUSTER", "INFO") && node.replyContains(fmt.Sprint("cluster_slots_ok:", slotCount), "CLUSTER", "INFO") &&
				(node.isMaster() || node.replyContains("master_link_status:up", "INFO", "replication"))
		})
	}
	for _, node := range c.nodes {
		for _, other := range c.nodes {
			node.waitUntil("the nodes to know each other", func() bool {
				if other.isMaster() {
					return node.replyContains(other.getNodeID(), "CLUSTER", "NODES")
				}
				return node.replyContains(other.getNodeID(), "CLUSTER", "SLOTS")
			})
		}
	}
}

// URL is the Cluster's redis+cluster:// address.
func (c *Cluster) URL() string {
	return c.options.buildURL("+cluster", joinAddresses(c.nodes[:shardCount]))
}

// Masters lists the running nodes that are masters now.
func (c *Cluster) Masters() []*Server {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(node *Server) bool { return !node.isMaster() })
}

// AddMaster adds a master that has no slots yet, and no replica.
func (c *Cluster) AddMaster() *Server {
	node := c.addNode(c.nodes[0].t, func(*Server) {})
	c.waitUntilStable()
	return node
}

func tenantKey(tenant string) string { return "sluice:{t:" + url.QueryEscape(tenant) + "}" }

// FindMaster waits for, and returns, the master that serves tenant.
func (c *Cluster) FindMaster(tenant string) (master *Server) {
	c.nodes[0].waitUntil("a master of "+tenant, func() bool {
		for _, master = range c.Masters() {
			if master.admin.Exists(background, tenantKey(tenant)).Err() == nil {
				return true
			}
		}
		return false
	})
	return master
}

// Restart kills a tenant's master and starts it again immediately. Its replica may take over meanwhile.
func (c *Cluster) Restart(tenant string) {
	c.FindMaster(tenant).Restart()
	c.waitUntilStable()
}

// Failover kills a tenant's master, waits for its replica to take over, and starts the old master as a replica.
func (c *Cluster) Failover(tenant string) {
	old := c.FindMaster(tenant)
	if !c.options.Replicas {
		old.requireSuccess("fail over", errors.New("set Options.Replicas"))
	}
	old.Kill()
	c.FindMaster(tenant)
	old.Start()
	old.waitUntil("the old master to step down", func() bool { return !old.isMaster() })
	c.waitUntilStable()
}

// MigrateSlot moves a tenant's slot to another master.
func (c *Cluster) MigrateSlot(tenant string) {
	masters := c.Masters()
	c.MigrateSlotTo(tenant, masters[(slices.Index(masters, c.FindMaster(tenant))+1)%len(masters)], func() {})
}

// MigrateSlotTo moves a tenant's slot one key at a time, and calls afterStep before each key and after the last.
func (c *Cluster) MigrateSlotTo(tenant string, to *Server, afterStep func()) {
	from := c.FindMaster(tenant)
	slot := int(from.admin.ClusterKeySlot(background, tenantKey(tenant)).Val())
	to.runCommand("CLUSTER", "SETSLOT", slot, "IMPORTING", from.getNodeID())
	from.runCommand("CLUSTER", "SETSLOT", slot, "MIGRATING", to.getNodeID())
	for {
		afterStep()
		keys, err := from.admin.ClusterGetKeysInSlot(background, slot, 1).Result()
		from.requireSuccess("list the keys of", err)
		if len(keys) == 0 {
			break
		}
		from.runCommand("MIGRATE", "127.0.0.1", to.port, keys[0], 0, waitTimeout.Milliseconds())
	}
	for _, master := range append([]*Server{to, from}, c.Masters()...) {
		master.runCommand("CLUSTER", "SETSLOT", slot, "NODE", to.getNodeID())
	}
}
