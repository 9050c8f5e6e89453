package redisqueue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/redis/go-redis/v9"
)

const (
	// maxReplicaLag is the lag, in seconds, from which a connected replica counts as absent.
	maxReplicaLag = 3
	// skipsSyncSetting overrides appendfsync while Redis writes a snapshot or rewrites its append-only file.
	skipsSyncSetting = "no-appendfsync-on-rewrite"
)

// durabilityState is how a master compares with the Store's Options.
type durabilityState struct {
	ackPolicy
	onlineReplicas int
	settings       map[string]string
	aofEnabled     bool
	// aofPending is set from CONFIG SET appendonly yes until the first rewrite ends. A restart would not load that file.
	aofPending bool

	// durabilityError is why the master is below the durability level. startError is set too if the cause is configuration.
	durabilityError, startError error
}

// assessDurability takes a nil previous for the first inspection of a master.
func (s *Store) assessDurability(ctx context.Context, m *master, info *redis.InfoCmd, settings map[string]string, previous *serverInfo) durabilityState {
	d := durabilityState{onlineReplicas: countOnlineReplicas(info), settings: settings, aofEnabled: info.Item("Persistence", "aof_enabled") == "1"}
	if d.aofEnabled && (info.Item("Persistence", "aof_rewrite_in_progress") == "1" || info.Item("Persistence", "aof_rewrite_scheduled") == "1") {
		d.aofPending = info.Item("Persistence", "aof_base_size") == "0"
		if previous != nil {
			d.aofPending = previous.aofPending || !previous.aofEnabled
		}
	}
	if s.options.ReadOnly {
		return d
	}
	level, requiresFsync := s.options.getDurability(), s.options.Fsync != nil && *s.options.Fsync

	var syncError, pendingError error
	if level == Synced || requiresFsync {
		syncError = d.checkSync(requiresFsync, isVersionAtLeast(info, 7, 2))
		if syncError != nil && level == Synced {
			syncError = fmt.Errorf("durability=synced is not met: %w. Or add to the URL durability=replicated, to wait for a replica "+
				"instead, as on most managed services, or durability=relaxed, to accept losing messages, for development", syncError)
		} else if syncError != nil {
			syncError = fmt.Errorf("fsync=true is not met: %w", syncError)
		}
		if d.aofPending {
			pendingError = errors.New("its first append-only file is not complete yet: try again when the rewrite has ended")
		}
		// Under appendfsync always, Redis syncs before it replies.
		d.waitsForSync = requiresFsync && isVersionAtLeast(info, 7, 2) && syncError == nil && !d.aofPending
	}

	replicaError := s.checkReplicas(ctx, m, d.onlineReplicas)
	d.replicaCount = d.onlineReplicas
	if s.options.Replicas != nil {
		d.replicaCount = min(d.replicaCount, *s.options.Replicas)
	}
	d.startError = syncError
	if level == Replicated {
		d.startError = cmp.Or(syncError, replicaError)
	}
	d.durabilityError = cmp.Or(syncError, pendingError, replicaError)
	return d
}

// checkSync returns an error that names the setting that prevents a sync before each acknowledgement.
func (d *durabilityState) checkSync(requiresFsync, hasWaitAOF bool) error {
	policy := d.settings["appendfsync"]
	switch {
	case !d.aofEnabled:
		return errors.New("appendonly is no, so a crash of Redis loses messages: set appendonly yes and appendfsync always in redis.conf")
	case d.settings[skipsSyncSetting] == "yes":
		return errors.New(skipsSyncSetting + " is yes, so Redis does not sync during a rewrite: set " + skipsSyncSetting + " no in redis.conf")
	case policy == "always", requiresFsync && hasWaitAOF && policy != "no":
		return nil
	case policy == "":
		return errors.New("appendfsync cannot be read: allow CONFIG GET or, from Redis 7.2, add fsync=true to the URL")
	default:
		return fmt.Errorf("appendfsync is %s, so Redis replies before it syncs: set appendfsync always in redis.conf "+
			"or, from Redis 7.2, use appendfsync everysec with fsync=true in the URL", policy)
	}
}

// checkReplicas returns an error if onlineCount replicas are too few for the Store's Options.
func (s *Store) checkReplicas(ctx context.Context, m *master, onlineCount int) error {
	level, explicit := s.options.getDurability(), s.options.Replicas
	requiredCount := int(boolToByte(level == Replicated))
	if explicit != nil {
		requiredCount = *explicit
	}
	if onlineCount < requiredCount {
		return fmt.Errorf("durability=%s is not met: commits wait for %d of the master's replicas, and %d are online: start a replica. "+
			"With no replicas parameter in the URL, durability=synced needs appendfsync always instead, "+
			"and durability=relaxed accepts losing messages, for development", level, requiredCount, onlineCount)
	}
	if level != Synced || explicit != nil {
		return nil
	}
	knownCount, remedy := s.countKnownReplicas(ctx, m, onlineCount)
	switch {
	case onlineCount >= knownCount:
		return nil
	case onlineCount == 0:
		return fmt.Errorf("durability=synced is not met: no replica is online, so a failover would lose new messages: %s. "+
			"With replicas=0 in the URL, commits wait for no replica", remedy)
	default:
		return fmt.Errorf("durability=synced is not met: %d of %d replicas are online, so a failover to an offline one would lose new messages: %s. "+
			"To accept that risk, add durability=synced&replicas=%[1]d to the URL", onlineCount, knownCount, remedy)
	}
}

var onlineLag = regexp.MustCompile(`state=online,.*lag=(\d+)`)

func countOnlineReplicas(info *redis.InfoCmd) (count int) {
	for i := 0; ; i++ {
		line := info.Item("Replication", "slave"+strconv.Itoa(i))
		if line == "" {
			return count
		}
		if match := onlineLag.FindStringSubmatch(line); match != nil {
			lag, _ := strconv.Atoi(match[1])
			count += int(boolToByte(lag < maxReplicaLag))
		}
	}
}

func (d *durabilityState) describeGuarantee() string {
	switch {
	case d.replicaCount > 0:
		return fmt.Sprintf("%s; each commit is on %d of its replicas before it is acknowledged.", d.describePersistence(), d.replicaCount)
	case d.onlineReplicas > 0:
		return d.describePersistence() + "; no replica is waited for, so a failover can lose commits."
	default:
		return d.describePersistence() + "."
	}
}

func (d *durabilityState) describePersistence() string {
	switch policy := d.settings["appendfsync"]; {
	case d.aofEnabled && policy != "no" && d.settings[skipsSyncSetting] == "yes":
		return "A power loss of Redis can lose recent commits, and all those made during a snapshot or rewrite (" + skipsSyncSetting + " yes)"
	case d.aofEnabled && policy == "always":
		return "A commit survives a crash or power loss of Redis (appendfsync always)"
	case d.waitsForSync:
		return "A commit survives a crash or power loss of Redis (WAITAOF)"
	case len(d.settings) == 0:
		return "Redis does not disclose its persistence settings, so a commit is not known to survive its crash"
	case d.aofEnabled && policy == "everysec":
		return "A crash or power loss of Redis can lose the last second or two of commits (appendfsync everysec)"
	case d.aofEnabled:
		return "A commit survives a crash of Redis, but a power loss takes what the system had not yet written (appendfsync no)"
	case d.settings["save"] != "":
		return "A crash of Redis loses every commit since its last snapshot (appendonly yes keeps them)"
	default:
		return "Redis persists nothing, so its restart loses every commit (appendonly yes keeps them)"
	}
}

// countKnownReplicas returns how many replicas a failover could choose from, and the remedy if fewer are online. An offline
// replica lacks what the master acknowledges meanwhile, and if it is promoted, the other servers discard that too.
func (s *Store) countKnownReplicas(ctx context.Context, m *master, onlineCount int) (knownCount int, remedy string) {
	if s.cluster != nil {
		return countClusterReplicas(ctx, m.client), "start each replica, give each master one, or remove replicas and failed nodes with CLUSTER FORGET"
	}
	// A master forgets a replica that has disconnected, so the data set records the highest count.
	knownCount, err := m.client.Get(ctx, replicatedKey).Int()
	if err != nil && !errors.Is(err, redis.Nil) {
		return onlineCount + 1, "the key " + replicatedKey + " cannot be read: " + err.Error()
	}
	if onlineCount > knownCount {
		_ = m.client.Set(ctx, replicatedKey, onlineCount, 0).Err() // The next inspection tries again.
	}
	if m.client.Options().Addr == sentinelAddress && knownCount <= 1 {
		return 1, "start a replica"
	}
	return knownCount, "start each replica or, if one was removed permanently, delete the key " + replicatedKey
}
