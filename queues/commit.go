package queues

import (
	"errors"
	"fmt"
	"time"
)

// Commit is an atomic set of guards (preconditions) and writes. Every guard is checked against the state before
// the commit. The writes are then applied in the order of these fields. A write to an absent entry, record or
// lease does nothing.
type Commit struct {
	LeaseGuards    []LeaseGuard
	PresenceGuards []PresenceGuard
	VersionGuards  []VersionGuard
	EmptyGuards    []EmptyGuard
	DepthGuards    []DepthGuard
	// MaxBytes, when positive, requires the tenant's Usage.Bytes to be below it.
	MaxBytes int64

	// Removes deletes entries, with their attachments.
	Removes []ID
	// Deletes deletes records.
	Deletes []string
	// Clears deletes the records under each prefix.
	Clears []string
	// Sets stores records. Their Version is ignored.
	Sets []Record
	// Persists removes the expiry of the unexpired records under each prefix.
	Persists []string
	// Puts adds entries whose ids are not in the store. The caller ensures that, with new ids or a guard, so a driver
	// need not check.
	Puts []Item
	// Moves replaces entries: each ends its entry's lease, releases its ordering key, and appends the item to the
	// item's queue. The caller guards each with a LeaseGuard or a PresenceGuard.
	Moves           []Item
	MetadataUpdates []MetadataUpdate
	Reschedules     []Reschedule
	// Expedites makes delayed work entries due now. Leased entries are unchanged.
	Expedites []ID
	Renewals  []Renewal
	Trims     []Trim
	// WakeupTopics are published to the watchers of every node.
	WakeupTopics []string

	// Draining marks a commit that finishes or deletes work. A full store must still attempt it, since it frees space.
	Draining bool
}

// LeaseGuard requires that the lease still holds the entry.
type LeaseGuard struct {
	ID    ID
	Token LeaseToken
}

// PresenceGuard requires that the entry is in the queue.
type PresenceGuard struct {
	ID    ID
	Queue Queue
}

// VersionGuard requires that the record has this Version. Version 0 requires that it is absent.
type VersionGuard struct {
	Key     string
	Version uint64
}

// EmptyGuard requires that Queue has no entry or, if Key is set, no entry with that ordering key.
type EmptyGuard struct {
	Queue Queue
	Key   string
}

// DepthGuard requires that Queues together hold at most MaxEntries entries.
type DepthGuard struct {
	Queues     []Queue
	MaxEntries int64
}

// MetadataUpdate replaces a work entry's Metadata without changing its lease. AttachedBytes replaces the entry's
// value only if it is larger.
type MetadataUpdate struct {
	ID            ID
	Metadata      []byte
	AttachedBytes int64
}

// Reschedule ends a work entry's lease, if it has one, and makes the entry due
// at NotBefore (zero means now). The entry keeps its position among those with its ordering key.
type Reschedule struct {
	ID        ID
	NotBefore time.Time
}

// Renewal makes a lease expire LeaseDuration from now, for the entries that it still holds.
type Renewal struct {
	Token         LeaseToken
	LeaseDuration time.Duration
}

// Trim removes the oldest entries of a List queue while it exceeds a limit. Zero means no limit. One Trim removes
// at most about MaxTrimEntries entries, so callers repeat it.
type Trim struct {
	Queue      Queue
	MaxEntries int64
	MaxBytes   int64
	// AddedBefore removes the entries added before it.
	AddedBefore time.Time
}

// MaxTrimEntries bounds one Trim, so that it does not stall other commits.
const MaxTrimEntries = 4096

// GuardKind identifies a type of guard.
type GuardKind uint8

// The guards, in the order in which they are checked.
const (
	GuardLease GuardKind = iota
	GuardPresence
	GuardVersion
	GuardEmpty
	GuardDepth
	GuardBytes
)

// ConflictError identifies the first guard of a commit that failed. Nothing was written.
type ConflictError struct {
	Guard GuardKind
	// Index is the guard's index in its slice.
	Index int
}

func (c *ConflictError) Error() string {
	reasons := [...]string{
		GuardLease:    "the lease no longer holds the entry",
		GuardPresence: "the entry is not in the queue",
		GuardVersion:  "the record was modified",
		GuardEmpty:    "the queue is not empty",
		GuardDepth:    "the queue is full",
		GuardBytes:    "the tenant's storage is full",
	}
	return fmt.Sprintf("commit conflict: %s (guard %d)", reasons[c.Guard], c.Index)
}

// AsConflict returns the ConflictError that err wraps, or nil.
func AsConflict(err error) *ConflictError {
	conflict, _ := errors.AsType[*ConflictError](err)
	return conflict
}

// Append adds the guards and writes of other to c.
func (c *Commit) Append(other *Commit) {
	c.LeaseGuards = append(c.LeaseGuards, other.LeaseGuards...)
	c.PresenceGuards = append(c.PresenceGuards, other.PresenceGuards...)
	c.VersionGuards = append(c.VersionGuards, other.VersionGuards...)
	c.EmptyGuards = append(c.EmptyGuards, other.EmptyGuards...)
	c.DepthGuards = append(c.DepthGuards, other.DepthGuards...)
	if c.MaxBytes == 0 || (other.MaxBytes > 0 && other.MaxBytes < c.MaxBytes) {
		c.MaxBytes = other.MaxBytes
	}
	c.Removes = append(c.Removes, other.Removes...)
	c.Deletes = append(c.Deletes, other.Deletes...)
	c.Clears = append(c.Clears, other.Clears...)
	c.Sets = append(c.Sets, other.Sets...)
	c.Persists = append(c.Persists, other.Persists...)
	c.Puts = append(c.Puts, other.Puts...)
	c.Moves = append(c.Moves, other.Moves...)
	c.MetadataUpdates = append(c.MetadataUpdates, other.MetadataUpdates...)
	c.Reschedules = append(c.Reschedules, other.Reschedules...)
	c.Expedites = append(c.Expedites, other.Expedites...)
	c.Renewals = append(c.Renewals, other.Renewals...)
	c.Trims = append(c.Trims, other.Trims...)
	c.WakeupTopics = append(c.WakeupTopics, other.WakeupTopics...)
	c.Draining = c.Draining || other.Draining
}
