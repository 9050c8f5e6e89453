package redisqueue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// serverInfo is the result of inspecting a master.
type serverInfo struct {
	// runID changes when the server restarts or is replaced.
	runID string
	// channel carries the wake-ups of this master's tenants.
	channel string
	// These bound the master's clock minus the local clock.
	minClockOffset, maxClockOffset time.Duration
	// writeRejection is why new messages are rejected, by Redis or because of durabilityError.
	writeRejection string
	durabilityState
	// unsupportedError is why the server must not be used.
	unsupportedError error
}

// unsupportedServerError reports a server version, role or setting that Sluice cannot use.
type unsupportedServerError struct{ error }

var errReplica = unsupportedServerError{errors.New("it is not a master: name the master, or its sentinels with redis+sentinel://")}

// inspect returns m.info, which it first refreshes if force or m.needsInspection is true.
func (s *Store) inspect(ctx context.Context, m *master, force bool) (*serverInfo, error) {
	if force || m.needsInspection.Load() {
		select {
		case m.inspectLock <- struct{}{}:
			defer func() { <-m.inspectLock }()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if force || m.needsInspection.Load() {
			if err := s.refreshInfo(ctx, m); err != nil {
				return nil, err
			}
		}
	}
	current := m.info.Load()
	return current, current.unsupportedError
}

// refreshInfo relies on INFO where it can, since hosted services often deny CONFIG.
func (s *Store) refreshInfo(ctx context.Context, m *master) error {
	pipe := m.client.Pipeline()
	info := redis.NewInfoCmd(ctx, "info", "server", "memory", "persistence", "replication", "cluster")
	settings := redis.NewMapStringStringCmd(ctx, "config", "get", "appendfsync", "save", skipsSyncSetting)
	_ = pipe.BatchProcess(ctx, info, settings) // It only queues the commands.
	writeProbe := pipe.Eval(ctx, writeProbeScript, nil)
	sentAt := time.Now()
	_, err := pipe.Exec(ctx)
	if redis.HasErrorPrefix(info.Err(), "syntax error") {
		err = unsupportedServerError{errTooOld} // Before 7.0, INFO took one section.
	}
	if len(info.Val()) == 0 || (err != nil && !isServerReply(err)) {
		m.needsInspection.Store(true)
		return cmp.Or(err, errors.New("its INFO is empty"))
	}
	// While it loads the append-only file, Redis reports that it has none.
	if info.Item("Persistence", "loading") == "1" {
		m.needsInspection.Store(true)
		return errLoading
	}

	previous := m.info.Load()
	next := &serverInfo{runID: info.Item("Server", "run_id"), channel: s.channel, unsupportedError: s.checkServer(info)}
	if s.cluster != nil {
		next.channel += ":" + next.runID
	}
	if micros, err := strconv.ParseInt(info.Item("Server", "server_time_usec"), 10, 64); err == nil {
		next.minClockOffset, next.maxClockOffset = time.Until(time.UnixMicro(micros)), time.UnixMicro(micros).Sub(sentAt)
	}
	next.durabilityState = s.assessDurability(ctx, m, info, settings.Val(), previous)
	next.writeRejection = explainWriteRejection(writeProbe.Err())
	if next.writeRejection == "" && next.durabilityError != nil {
		next.writeRejection = next.durabilityError.Error()
	}
	if previous == nil || previous.runID != next.runID {
		s.history.requestVerification()
	}
	if previous != nil && previous.describeGuarantee() != next.describeGuarantee() && next.unsupportedError == nil {
		slog.WarnContext(ctx, "what Redis guarantees has changed", "master", m.describeAddress(), "durability", next.describeGuarantee())
	}
	m.info.Store(next)
	// A replica may be promoted, or replaced by the master, before the next inspection.
	m.needsInspection.Store(errors.Is(next.unsupportedError, errReplica))
	return nil
}

// writeProbeScript writes nothing. Its header makes Redis apply the checks for a write before it runs.
const writeProbeScript = "#!lua\nreturn 1"

// explainWriteRejection returns "" unless err means that Redis rejects all writes that add data.
func explainWriteRejection(err error) string {
	switch {
	case err == nil:
		return ""
	case isOutOfMemory(err):
		return "Redis has reached its maxmemory: raise it, or remove messages"
	case redis.HasErrorPrefix(err, "MISCONF"):
		return "Redis cannot write to its disk (MISCONF): read its log, and free space or correct the directory's permissions"
	case redis.HasErrorPrefix(err, "NOREPLICAS"):
		return "Redis has fewer replicas than its min-replicas-to-write (NOREPLICAS): start a replica"
	default:
		return ""
	}
}

var errLoading = errors.New("it is loading its data")

var errTooOld = errors.New("it is too old: upgrade to Redis 7.0 or later, or Valkey")

func (s *Store) checkServer(info *redis.InfoCmd) error {
	switch policy := info.Item("Memory", "maxmemory_policy"); {
	case !isVersionAtLeast(info, 7, 0):
		return unsupportedServerError{errTooOld}
	case info.Item("Replication", "role") != "master":
		return errReplica
	case info.Item("Cluster", "cluster_enabled") == "1" && s.cluster == nil:
		return unsupportedServerError{errors.New("it is part of a Cluster: use redis+cluster://, or a ClusterClient")}
	case strings.HasPrefix(policy, "allkeys-"):
		return unsupportedServerError{fmt.Errorf("its maxmemory-policy is %s, which may evict accepted messages: set it to noeviction", policy)}
	}
	return nil
}

// isVersionAtLeast returns true for a server that reports no version.
func isVersionAtLeast(info *redis.InfoCmd, major, minor int) bool {
	var hasMajor, hasMinor int
	_, err := fmt.Sscanf(info.Item("Server", "redis_version"), "%d.%d", &hasMajor, &hasMinor)
	return err != nil || hasMajor > major || (hasMajor == major && hasMinor >= minor)
}
