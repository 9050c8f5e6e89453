package redisqueue

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/queues"
)

// formatVersion equals FORMAT in lua/format.lua.
const formatVersion = 2

// The error codes of lua/format.lua.
const olderFormatCode, newerFormatCode = "OLDERFORMAT", "NEWERFORMAT"

// raiseFormatScript sets KEYS[1] to ARGV[1] if it is missing or 1, and returns its value. It runs even on a
// server that is full, so that a node can start there and drain it.
const raiseFormatScript = `#!lua flags=allow-oom
local found = redis.call('GET', KEYS[1])
if found and found ~= '1' then return found end
redis.call('SET', KEYS[1], ARGV[1])
return ARGV[1]`

// checkFormat writes the version if it is missing or older, unless the Store is read-only. An unsupported version
// fails every request, on every master, until a later check succeeds.
func (s *Store) checkFormat(ctx context.Context) error {
	var found string
	err := s.runWithRetries(ctx, formatKey, func(ctx context.Context, m *master, _ *serverInfo, _ bool) (err error) {
		found, err = m.client.Get(ctx, formatKey).Result()
		if errors.Is(err, redis.Nil) || found == "1" {
			if s.options.ReadOnly {
				found = "1"
				return nil
			}
			s.history.requestVerification() // The database may have been flushed, or restored.
			found, err = m.client.Eval(ctx, raiseFormatScript, []string{formatKey}, formatVersion).Text()
		}
		return err
	})
	if err != nil {
		return err
	}
	if version, invalid := strconv.Atoi(found); invalid != nil || version < 1 {
		err = fmt.Errorf("%s holds %.32q, which is not a format version: use another database", formatKey, found)
	} else if version > formatVersion {
		err = fmt.Errorf("%w: its format is %d and this release reads %d; upgrade", queues.ErrNewerFormat, version, formatVersion)
	}
	s.formatError.Store(&err)
	return err
}

func (s *Store) getFormatError() error {
	if err := s.formatError.Load(); err != nil && *err != nil {
		return fmt.Errorf("%w: %w", queues.ErrUnavailable, *err)
	}
	return nil
}
