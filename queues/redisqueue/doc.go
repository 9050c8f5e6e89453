// Package redisqueue is a queues.Store on Redis 7.0 or later, or Valkey: one
// server, a master under Sentinel, or a Cluster.
//
// Each operation is one call of a Lua function that touches one tenant. Concurrent
// commits share a call, and a Store holds a fixed number of connections to each master.
//
// The functions are a library, sluice_DIGEST, which a Store loads whenever Redis
// lacks it, so its user needs FCALL and FUNCTION LOAD. Each release has its own;
// FUNCTION DELETE is safe on any of them.
//
// # Runs
//
// The cost of a function grows with its commands and arguments, so the unit of
// storage is the run: entries with consecutive ids that were written together and
// are in the same state. A run is written as one segment, which is an element of the
// queue's data stream, and one index member. Claiming, moving or trimming it takes
// the same few commands regardless of its length. Acting on part of a run splits
// only its index member. A segment is deleted with its last entry, so one entry can
// pin up to 128 KiB; a rescheduled entry gets its own segment for that reason.
// Callers get long runs by listing a commit's puts and moves in id order.
//
// A marker is a small stream element that refers to a run by its span of ids.
//
// Lua hashes every string that it receives, so a run's bodies bypass it when they reach
// 4 KiB. They are set under a staging key in the commit's transaction and renamed,
// and a claim that takes several of them fetches them in a second round trip.
//
// While a tenant's batches are large, its claim joins the next one, in the same
// transaction. It then needs no round trip or sync of its own.
//
// # Layout, format 2
//
// sluice:format holds the format version, and sluice:replicated the most replicas
// that a master outside a Cluster has had online. Every other key starts with a
// tenant's key, sluice:{t:TENANT}, in which the name is URL-escaped.
// QUEUE is w:NAME for a work queue and s:NAME for a list.
//
//	(itself)       string  the tenant's format version
//	:state         hash    counters of the tenant and of each queue; each Store's last receipt
//	:data:QUEUE    stream  the segments, in insertion order, with their bodies if small
//	:bodies:ID     string  a segment's bodies, if large
//	:staged:N      string  the same, only within the transaction that commits them
//	:laneP:QUEUE   stream  the ready stream of priority P: markers, read by a consumer group;
//	                       a marker is pending until all its entries have been claimed
//	:order:QUEUE   stream  a marker for each segment of a list, so that trimming reads no bodies
//	:delays:QUEUE  zset    delayed entries, by due time
//	:keys:QUEUE    zset    entries that have a key, by its digest and then in order
//	:leases:QUEUE  zset    tokens, by expiry
//	:lease:TOKEN   hash    the spans that the token leased from each queue
//	:index:BLOCK   zset    the runs whose ids start with these 15 bytes, by last slot
//	:tagged:TAG    zset    the ids of the entries that have the tag
//	:tags:BLOCK    hash    the tags of each entry, by slot
//	:departed      hash    the number of deleted entries of each partly deleted segment
//	:notes         hash    entries' metadata
//	:records       string  the format version again
//	:versions      hash    each record's version and expiry, and its value if small
//	:values        hash    large values
//	:names         zset    record keys, for scans
//	:expiries      zset    record keys, by expiry
//	:sessions      zset    the receipts, by age
//
// No key has a TTL, so a volatile-* eviction policy evicts none of them. A tenant
// that holds nothing keeps only its two versions, :state and :sessions, until RemoveEmptyTenant deletes
// them. That first writes the time to the hash sluice:removed, so that its missing receipts are not reported as lost commits.
//
// # Migration from format 1
//
// Format 1 kept :state at the tenant's key, and :versions at :records. The first request
// to a tenant renames both and writes the version in their place, in one function call. From
// then on Redis fails every format 1 function on that tenant with WRONGTYPE before it changes
// or returns anything, even if its node has not read sluice:format.
//
// # Lost replies
//
// A Store numbers its batches, and sends one at a time to each tenant. The tenant
// keeps a receipt, the number and results of the last batch, for at least an hour.
// A retry gets those results, and an earlier batch is rejected. A claim stores a
// nonce in its lease, from which the reply to a retry is rebuilt. If no attempt
// gets a reply, the entries are claimed again when the lease expires.
//
// # Lost commits
//
// A Store remembers its last acknowledged batch for each tenant. A receipt with a lower number
// means that Redis has lost commits. Each commit compares the two, and all tenants are compared
// at start, after a master has restarted or been replaced, and when sluice:format is missing.
//
// # Masters
//
// A master is inspected before its first use, after a broken connection and every
// second: its settings, clock and replicas. A Cluster has one sluice:format.
// While a tenant's slot is migrating, its requests fail as unavailable; MOVED is
// followed, and ASK never is.
//
// # Damage
//
// A deleted consumer group, consumer, marker or ready stream is recreated. Entries whose segment or bodies have
// been deleted are dropped, with a warning, when a claim reaches them.
package redisqueue
