package redisqueue

import (
	"crypto/sha256"
	"net/url"
	"strconv"

	"github.com/sluice/sluice/queues"
)

const (
	formatKey = "sluice:format"
	// replicatedKey holds the most replicas that a master outside a Cluster has had online simultaneously.
	replicatedKey = "sluice:replicated"
)

// tenantKey returns KEYS[1] of every function; lua/keys.lua derives the rest from it.
// The hash tag is never empty and never contains a brace.
func tenantKey(tenant string) string { return "sluice:{t:" + url.QueryEscape(tenant) + "}" }

// absentSuffix turns a tenant's key into one that is never written; see Store.buildCommand.
const absentSuffix = ":absent"

// stagingKey holds a run's bodies within the transaction that commits them.
func stagingKey(tenant string, index int) string {
	return tenantKey(tenant) + ":staged:" + strconv.Itoa(index)
}

// wakeupChannel includes the database index, because a server's databases share their channels.
func wakeupChannel(database int) string { return "sluice:wakes:" + strconv.Itoa(database) }

const workPrefix, listPrefix = "w:", "s:"

func encodeQueueName(queue queues.Queue) string {
	if queue.Kind == queues.Work {
		return workPrefix + queue.Name
	}
	return listPrefix + queue.Name
}

func parseQueueName(name string) queues.Queue {
	if name[:len(workPrefix)] == workPrefix {
		return queues.Queue{Kind: queues.Work, Name: name[len(workPrefix):]}
	}
	return queues.Queue{Kind: queues.List, Name: name[len(listPrefix):]}
}

// keyDigest hashes an ordering key, so that index members have a fixed size.
func keyDigest(key string) string {
	if key == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(key))
	return string(sum[:16])
}

// prefixBounds returns the ZRANGEBYLEX bounds of the keys that start with prefix.
func prefixBounds(prefix string) (from, to string) {
	end := []byte(prefix)
	for len(end) > 0 && end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	if len(end) == 0 {
		return "[" + prefix, "+"
	}
	end[len(end)-1]++
	return "[" + prefix, "(" + string(end)
}
