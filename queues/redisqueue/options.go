package redisqueue

import (
	"errors"
	"fmt"
)

// Durability is the guarantee that a commit must meet before it is acknowledged.
type Durability string

// The durability levels. A Store does not open on a master whose settings are below its level. If a master falls
// below it later, only the commits that finish or delete work are applied.
const (
	// Synced requires appendonly yes with appendfsync always, or Options.Fsync. Where a replica could be
	// promoted, it also requires the confirmation of every replica, unless Options.Replicas is set.
	Synced Durability = "synced"
	// Replicated requires a replica's confirmation, and no persistence.
	Replicated Durability = "replicated"
	// Relaxed requires neither, so a restart or failover of Redis can lose commits. It is for development.
	Relaxed Durability = "relaxed"
)

// Options configures a Store.
type Options struct {
	// Durability defaults to Replicated if Replicas is positive, and otherwise to Synced.
	Durability Durability
	// Replicas is how many replicas must have a commit. Nil means all that are online, which must be as many as Durability requires.
	Replicas *int
	// Fsync, if true, makes each commit wait for a sync of the append-only file, also under appendfsync everysec
	// or where CONFIG is denied. That needs Redis 7.2 or Valkey, and takes up to a second under everysec.
	Fsync *bool
	// HistoryFile, if set, is a local file in which the Store records its last commit to each tenant.
	// The next Store to open with it detects commits that Redis has lost in between.
	HistoryFile string
	// ReadOnly is for runtime.Backup and runtime.CheckStore. The Store opens at any durability, changes no key,
	// and does not migrate an older format. Commit and Claim return an error that wraps errors.ErrUnsupported.
	ReadOnly bool

	// storeName identifies the Redis that HistoryFile describes.
	storeName string
}

func (o Options) getDurability() Durability {
	switch {
	case o.Durability != "":
		return o.Durability
	case o.Replicas != nil && *o.Replicas > 0:
		return Replicated
	default:
		return Synced
	}
}

func (o Options) validate() error {
	switch level := o.getDurability(); {
	case level != Synced && level != Replicated && level != Relaxed:
		return fmt.Errorf("durability %q is not valid: use synced, replicated or relaxed", level)
	case o.Replicas != nil && *o.Replicas < 0:
		return errors.New("the number of replicas is negative: leave Options.Replicas nil for the default")
	case o.Replicas != nil && *o.Replicas == 0 && level == Replicated:
		return errors.New("durability=replicated is not valid with replicas=0: remove one of them")
	}
	return nil
}
