package redisqueue

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/queues"
)

const (
	// eraseTimeout bounds the wait for each master's background processes, which EraseDeleted polls every erasePollInterval.
	eraseTimeout      = 10 * time.Minute
	erasePollInterval = 20 * time.Millisecond
)

var _ queues.Eraser = (*Store)(nil)

// EraseDeleted implements queues.Eraser. On each master it rewrites the append-only file and the
// snapshot, if the master has them, and waits for both. It cannot reach the files of replicas.
func (s *Store) EraseDeleted(ctx context.Context) (err error) {
	for _, m := range s.masters.list() {
		failure := rewriteFiles(ctx, m.client)
		if isCommandUnavailable(failure) {
			failure = fmt.Errorf("run BGREWRITEAOF and BGSAVE on Redis at %s, which does not let Sluice do so (%w): %w", m.describeAddress(), failure, errors.ErrUnsupported)
		} else if failure != nil {
			return fmt.Errorf("%w: rewrite the files of Redis at %s: %w", queues.ErrUnavailable, m.describeAddress(), failure)
		}
		err = errors.Join(err, failure)
	}
	return err
}

// isCommandUnavailable detects an ACL denial, or a command that a managed service has removed.
func isCommandUnavailable(err error) bool {
	return redis.HasErrorPrefix(err, "NOPERM") || redis.HasErrorPrefix(err, "unknown command")
}

func rewriteFiles(ctx context.Context, client *redis.Client) error {
	ctx, cancel := context.WithTimeout(ctx, eraseTimeout)
	defer cancel()
	status, err := waitForPersistence(ctx, client)
	if err != nil {
		return err
	}
	if status["aof_enabled"] == "1" {
		if err := runBackgroundCommand(ctx, client, "bgrewriteaof", "aof_last_bgrewrite_status"); err != nil {
			return err
		}
	}
	// BGSAVE on a server without a snapshot would create one. Without an append-only file, loaded keys came from a snapshot.
	savePoints := client.ConfigGet(ctx, "save").Val()["save"]
	if savePoints != "" || status["rdb_saves"] != "0" || status["aof_enabled"] != "1" && status["rdb_last_load_keys_loaded"] != "0" {
		return runBackgroundCommand(ctx, client, "bgsave", "rdb_last_bgsave_status")
	}
	return nil
}

// runBackgroundCommand runs command once no other background process is running, and checks statusField of INFO afterwards.
func runBackgroundCommand(ctx context.Context, client *redis.Client, command, statusField string) error {
	for {
		err := client.Do(ctx, command).Err()
		isBusy := redis.HasErrorPrefix(err, "Background") || redis.HasErrorPrefix(err, "Another child process")
		if err != nil && !isBusy {
			return err
		}
		if !backoff.Sleep(ctx, erasePollInterval) {
			return ctx.Err()
		}
		status, err := waitForPersistence(ctx, client)
		switch {
		case err != nil:
			return err
		case isBusy:
		case status[statusField] == "err":
			return fmt.Errorf("%s failed: see the Redis log", command)
		default:
			return nil
		}
	}
}

// waitForPersistence returns the persistence section of INFO, once no rewrite or snapshot is running or scheduled.
func waitForPersistence(ctx context.Context, client *redis.Client) (map[string]string, error) {
	for {
		info, err := client.InfoMap(ctx, "persistence").Result()
		status := info["Persistence"]
		if err != nil || status["aof_rewrite_in_progress"] != "1" && status["aof_rewrite_scheduled"] != "1" && status["rdb_bgsave_in_progress"] != "1" {
			return status, err
		}
		if !backoff.Sleep(ctx, erasePollInterval) {
			return nil, ctx.Err()
		}
	}
}
