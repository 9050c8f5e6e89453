package redisqueue

import (
	"context"
	"net"
	"slices"
	"strconv"
	"sync"

	"github.com/redis/go-redis/v9"
)

// refreshMasters registers the Cluster's masters, and removes those that it no longer lists or that have failed and have no slots.
func (s *Store) refreshMasters(ctx context.Context) error {
	known := s.masters.list()
	var shards []redis.ClusterShard
	if client, err := s.cluster.MasterForKey(ctx, formatKey); err == nil {
		shards = client.ClusterShards(ctx).Val() // After an error, every listed master is kept.
	}
	var listed sync.Map
	err := s.cluster.ForEachMaster(ctx, func(_ context.Context, client *redis.Client) error {
		if isStaleMaster(shards, client) {
			return nil
		}
		listed.Store(client, true)
		_, err := s.registerMaster(client)
		return err
	})
	if err != nil {
		return err
	}
	s.masters.mu.Lock()
	defer s.masters.mu.Unlock()
	for _, m := range known {
		if _, ok := listed.Load(m.client); !ok {
			delete(s.masters.byClient, m.client)
			m.cancel()
		}
	}
	if len(s.masters.byClient) == 0 {
		return errNoMaster
	}
	return nil
}

// isFailedWithoutSlots is true for a master that was failed over, which Redis 7.0 keeps listing in a shard of its own.
func isFailedWithoutSlots(shard redis.ClusterShard, node redis.Node) bool {
	return len(shard.Slots) == 0 && node.Health != "online"
}

// isStaleMaster reports whether shards has only failed nodes without slots at client's address, which a new node may have reused.
func isStaleMaster(shards []redis.ClusterShard, client *redis.Client) bool {
	isListed := false
	for _, shard := range shards {
		for _, node := range shard.Nodes {
			if !hasClientAddress(node, client) {
				continue
			}
			if !isFailedWithoutSlots(shard, node) {
				return false
			}
			isListed = true
		}
	}
	return isListed
}

func hasClientAddress(node redis.Node, client *redis.Client) bool {
	host, port, _ := net.SplitHostPort(client.Options().Addr) // go-redis has joined it.
	hosts, ports := []string{node.Endpoint, node.IP}, []string{strconv.FormatInt(node.Port, 10), strconv.FormatInt(node.TLSPort, 10)}
	return slices.Contains(hosts, host) && slices.Contains(ports, port)
}

// countClusterReplicas counts the replicas in the shard of client's master. It returns at least 1 if the Cluster lists any
// replica or a failed node without slots, or does not reply.
func countClusterReplicas(ctx context.Context, client *redis.Client) (count int) {
	shards, err := client.ClusterShards(ctx).Result()
	if err != nil {
		return 1
	}
	for _, shard := range shards {
		for _, node := range shard.Nodes {
			if len(shard.Nodes) > 1 || isFailedWithoutSlots(shard, node) {
				count = max(count, 1)
			}
			if hasClientAddress(node, client) {
				count = max(count, len(shard.Nodes)-1)
			}
		}
	}
	return count
}
