package queues

import "time"

// Kind determines how entries leave a queue.
type Kind uint8

const (
	// Work entries are claimed: highest priority first, then in the order in which they became ready. Among entries
	// with the same Key only the oldest can be claimed, regardless of priority and NotBefore.
	Work Kind = iota
	// List entries are never claimed. They remain in insertion order until they are moved, removed or trimmed. Key is
	// only a filter for Browse.
	List
)

// Queue identifies a queue. A queue exists while it holds an entry.
type Queue struct {
	Kind Kind
	Name string
}

// MaxPriority is the priority that is claimed first.
const MaxPriority = 9

// Item is the data that a commit stores as an entry.
type Item struct {
	// ID is unique in the tenant, so an entry is in one queue at a time.
	ID    ID
	Queue Queue
	// Body never changes. Callers keep it under about 3 MiB and attach the rest.
	Body []byte
	// Metadata is small mutable state, which Commit.MetadataUpdates replaces. Most entries have none.
	Metadata []byte
	// Key is the ordering key, or empty for none.
	Key string
	// Priority and NotBefore apply to work queues. A zero NotBefore means now.
	Priority  uint8
	NotBefore time.Time
	// AttachedBytes, if positive, makes the entry own the records under ID.AttachmentPrefix. They are deleted when it
	// is removed or trimmed, but not when it is moved. The value counts toward the queue's size.
	AttachedBytes int64
	// Tags make the entry a result of TagFinder.FindTagged until it is removed or trimmed. A move replaces them, unless
	// its Tags is nil. Reads need not return them, and a store that is not a TagFinder ignores them.
	Tags []Tag
}

// Tag is a hash by which entries are found.
type Tag uint64

// Entry is a stored Item. Its NotBefore may be zero once it is due.
type Entry struct {
	Item
	// Added is when the entry was put in this queue.
	Added time.Time
	// Leased is set by Find while an unexpired lease holds the entry.
	Leased bool
	// BlockedBy is set by Find to the oldest entry of the work queue with the same Key, unless that is this entry.
	BlockedBy ID
	// Reclaimed is set by Claim if an earlier lease on the entry may have been abandoned: its holder crashed or stalled.
	Reclaimed bool
}

// LeaseToken is the fencing token of one claim. It is URL-safe, and unique within a tenant.
type LeaseToken string

// Claim leases entries from several work queues under one LeaseToken.
//
// The lease holds an entry until a commit moves, removes or reschedules it, or
// until it has expired and another claim takes the entry. A lease is only
// certain to outlive a restart of the store once it has been renewed.
type Claim struct {
	Requests      []ClaimRequest
	LeaseDuration time.Duration
	// MaxBytes, if positive, ends the claim once the claimed bodies reach this size. A driver may exceed it by a few entries.
	MaxBytes int
}

// ClaimRequest selects up to MaxEntries entries from one work queue. Requests are served in order.
type ClaimRequest struct {
	Queue      string
	MaxEntries int
	// ExpiredOnly takes only entries whose lease has expired.
	ExpiredOnly bool
}

// ClaimResponse is the result of Store.Claim.
type ClaimResponse struct {
	// Token is empty when nothing was claimed.
	Token LeaseToken
	// Results has one element for each of Claim.Requests.
	Results []ClaimResult
}

// ClaimResult is the result of one ClaimRequest.
type ClaimResult struct {
	Entries []Entry
	// NextPollDelay is how long the caller may wait before it repeats the request, unless a Wakeup names the queue. It
	// is 0 if more entries may be ready, otherwise the time until a delayed entry is due or a lease expires, otherwise
	// NeverPoll. It may be too short, but never too long.
	NextPollDelay time.Duration
}

// NeverPoll is the NextPollDelay of a queue with no delayed or leased entry.
const NeverPoll = time.Duration(1<<63 - 1)

// BrowseRequest selects a page. A List queue is returned oldest first. The order of a Work queue is unspecified,
// except among entries with the same Key; an entry that changes state between pages may be missed or repeated.
type BrowseRequest struct {
	Queue Queue
	// Key, when set, lists only the entries that have it.
	Key string
	// Reverse lists the queue in the opposite order, so a List queue newest first. It requires an empty Key.
	Reverse bool
	// Cursor is a Page.Next or an element of Page.Cursors, from a request with the same Reverse. It is empty for the first page.
	Cursor string
	// Limit is the maximum number of entries. A driver returns fewer, but at least one, to stay near MaxPageBytes.
	Limit int
}

// MaxPageBytes bounds the bodies in one Page.
const MaxPageBytes = 8 << 20

// Page is part of a queue.
type Page struct {
	Entries []Entry
	// Next is URL-safe text, and empty on the last page.
	Next string
	// Cursors has, for a Reverse request, the cursor that continues after each of Entries.
	Cursors []string
}

// Usage is the result of Store.Measure.
type Usage struct {
	// Bytes is the total size of the tenant's entry bodies and record values.
	Bytes  int64
	Queues []QueueUsage
}

// QueueUsage is the size of one queue.
type QueueUsage struct {
	Queue Queue
	// Entries counts all entries, including leased, delayed and blocked ones.
	Entries int64
	Leased  int64
	Delayed int64
	// Bytes is the sum of len(Body) and AttachedBytes.
	Bytes int64
	// Oldest is when the first entry of a List queue was added, or the earliest time at which an unclaimed entry of a
	// Work queue became ready. It is zero if there is no such entry.
	Oldest time.Time
}
