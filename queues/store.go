// Package queues is the contract between the Sluice runtime and its storage:
// queues of opaque entries, leases, versioned records, one atomic commit and
// wake-ups. Retries, routes, requests and notifications are built above it, so
// a driver has no concept of a message.
//
// Every operation applies to one tenant. Tenant names, queue names, ordering keys and record keys may contain any
// bytes. Times are on the store's clock, to the millisecond. A driver may retain the byte slices that it receives
// and share those that it returns, so neither side may modify them.
package queues

import (
	"context"
	"errors"
	"time"
)

// Store is safe for concurrent use. queuetest.Run checks a driver against it.
type Store interface {
	// Commit applies every write durably, or none. It returns a *ConflictError if a guard fails. A driver that resends
	// a commit applies it once. After ErrUnavailable or a context error the commit may or may not have been applied,
	// and after a context error the driver may still be reading its slices. Concurrent commits share a round trip or a
	// sync, with no added delay on an idle store.
	Commit(ctx context.Context, tenant string, commit *Commit) error

	// Claim leases entries that are due. It never waits for one to arrive.
	Claim(ctx context.Context, tenant string, claim Claim) (ClaimResponse, error)

	// Find returns the entry with this id from whichever queue holds it, or ErrNotFound.
	Find(ctx context.Context, tenant string, id ID) (Entry, error)

	// Browse returns one page of a queue, at a cost that does not depend on its depth.
	Browse(ctx context.Context, tenant string, browse BrowseRequest) (Page, error)

	// Measure returns the size of the tenant and of each queue, at a cost that
	// does not depend on their depths. With no queues given it describes every
	// queue of the tenant that holds an entry.
	Measure(ctx context.Context, tenant string, queues ...Queue) (Usage, error)

	// Get returns one record for each key, read at one instant. An absent or
	// expired record has version 0.
	Get(ctx context.Context, tenant string, keys ...string) ([]Record, error)

	// Scan returns records in key order. It returns fewer than scan.Limit only at the end of the range.
	Scan(ctx context.Context, tenant string, scan ScanRequest) ([]Record, error)

	// Watch delivers the wake-ups of every tenant and node until stop is
	// called. Those of a commit on this Store arrive before the commit returns.
	// notify may be called concurrently, must not block, and must not call the store.
	Watch(notify func(Wakeup)) (stop func())

	// Health reports the store's clock and guarantees, or why it cannot be used.
	Health(ctx context.Context) (Health, error)

	// Close releases the store's goroutines, files and connections.
	Close() error
}

// Errors that a driver wraps with their cause.
var (
	ErrNotFound    = errors.New("no such entry")
	ErrUnavailable = errors.New("the store is unavailable")
	// ErrFull rejects a whole commit for lack of space. A Draining commit is still attempted.
	ErrFull   = errors.New("the store is full")
	ErrClosed = errors.New("the store is closed")
	// ErrBadCursor means that BrowseRequest.Cursor is not the Next of a Page.
	ErrBadCursor = errors.New("the cursor is not valid: pass the one that came with the previous page")
	// ErrNewerFormat means that a later release wrote the store.
	ErrNewerFormat = errors.New("the store was written by a newer release of Sluice")
)

// Health describes a working store.
type Health struct {
	Now time.Time
	// Durability describes, in one sentence, the failures that an acknowledged commit survives.
	Durability string
	// WriteRejection, unless empty, is the reason that new messages are rejected, and the remedy. Store.Health does
	// not return it as an error, because a node must start and stay reachable to drain the store.
	WriteRejection string
	// DataLoss, unless empty, says that the store has lost acknowledged commits, and when that was detected.
	DataLoss string
}

// Wakeup is a best-effort signal that something changed; the store has the authoritative state. The zero Wakeup
// means that signals may have been lost, so the watcher must poll everything.
type Wakeup struct {
	Tenant string
	// Queue names a work queue in which a commit added, rescheduled, expedited
	// or unblocked an entry. It is empty when Topic is set.
	Queue string
	// Topic is one of Commit.WakeupTopics.
	Topic string
}

// Record is a value under a key.
type Record struct {
	Key   string
	Value []byte
	// Version is 0 for an absent record. Each write assigns a version that the key never had.
	Version uint64
	// Expires is zero for a record that never expires.
	Expires time.Time
}

// ScanRequest selects the records whose keys start with Prefix and sort after After.
type ScanRequest struct {
	Prefix string
	After  string
	Limit  int
}

// ErrDamaged means that a store's own structure is corrupt, so that it cannot give reliable answers.
var ErrDamaged = errors.New("the store is damaged")

// DamageReporter is an optional interface for a Store that was opened to read the intact parts of damaged storage.
type DamageReporter interface {
	// ListDamage describes each part of the storage that is unreadable or unreliable.
	ListDamage() []string
	// ListTenants returns the name of every tenant that has readable entries or records.
	ListTenants() []string
}

// KeyFileProvider is an optional interface for a Store that only one process opens at a time.
// The runtime generates and reads the key that encrypts secrets there, so its user need not supply one.
type KeyFileProvider interface {
	// SecretKeyPath returns the path of the key file. Its directory exists; the file may not.
	SecretKeyPath() string
}

// Eraser is an optional interface for a Store whose files keep deleted data. The runtime
// uses it after it has encrypted plaintext secrets or rotated the key, never on a message's path.
type Eraser interface {
	// EraseDeleted removes from the store's files every record value that was deleted or replaced
	// before the call. It is safe to interrupt and to repeat. An error that wraps
	// errors.ErrUnsupported means that a retry cannot succeed, and says what the operator must do.
	EraseDeleted(ctx context.Context) error
}
