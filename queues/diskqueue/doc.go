// Package diskqueue is the default [queues.Store]: a bbolt file and a write-ahead log,
// synced before a commit is acknowledged, for one process at a time.
//
// # Layout, format 2
//
// The file is sluice.db. T and Q are the 8-byte ids of a tenant and of a queue.
// Integers in keys are big-endian, and times are Unix milliseconds. One counter
// allocates T, Q, blob ids, sequence numbers and record versions.
//
//	bucket   key                      value
//	meta     "format"                 the format version, as text
//	         "state"                  the counter, the digest and a migration's progress
//	         "open"                   present until a clean shutdown
//	         "log"                    the log's generation, present while the log may hold commits
//	         "index"                  the two bounds of the tag index, once there has been a tag
//	         't' name                 T and the tenant's bytes
//	         'q' T kind name          Q and the queue's counters
//	entries  T id                     a row: an entry, except for a large body
//	order    Q band time sequence     id and body length
//	lines    Q length key sequence    id: the index of ordering keys; a key over 64 bytes is hashed
//	         T tag id                 empty: the older part of the tag index
//	records  T key                    version, expiry and the value or its blob
//	expiry   time T key               empty
//	leases   T id                     expiry and token of a renewed lease
//	blobs    id                       a bucket that holds the bytes
//	         id 'n'                   the reference count
//	damaged  T id                     a row that format 1 could not read
//
// The order index of a queue is divided into bands. A work queue has a band for
// each priority, sorted by the time at which an entry is ready, so a delayed entry
// needs no write to become due. One more band holds the entries that are blocked
// by an older entry with the same key. A list has one band, sorted by sequence.
//
// The bodies that one transaction puts in one queue share blobs of about 64 KiB,
// each freed with its last entry. A blob is a nested bucket because bbolt rewrites
// a whole page when any value in it changes, and a bucket has its own pages.
//
// # The log
//
// A bbolt transaction takes two syncs and rewrites every page that it touches. A
// batch of commits is therefore appended to sluice.log, with one sync, and kept in
// an overlay in memory, through which all reads go. A checkpoint writes the overlay
// to the file in one transaction: each second, and when the log is full. A message
// that finishes in between never has its work entry written there. Large batches,
// and all batches on a nearly full disk or under Options.MaxBytes, are checkpointed
// directly. The log is used on Linux, and deleted by a clean shutdown.
//
// The log has a fixed size, and each record starts on a 4 KiB boundary:
//
//	CRC-32C, length (4 bytes each); generation, counter, digest (8 bytes each)
//	for each change: bucket index, key, and stored value, which is empty for a deletion
//
// Each checkpoint starts a new generation at the log's second page. Open replays
// the records of the file's generation, and reports a gap among them as damage. A
// corrupt last record looks like a write that a crash interrupted, and is dropped.
//
// # Tags
//
// An entry's tags are in its row. Tags are random, so each would rewrite a page of
// a sorted index. The index of the newest entries is therefore only in memory, and
// Open rebuilds it from their rows. Past 262,144 tags, the older half is spilled
// to the file in key order, a part with each batch of commits.
//
// # Checksums
//
// Every value but "format" and a blob ends with the length of its opaque content
// and a CRC-32C of its bucket, its key and the rest of it. Bodies, metadata and
// record values are opaque: their checksums are the caller's, so that a changed
// byte there fails one message. The digest is the sum of all the checksums.
//
// Open verifies every page of the tree, every checksum and the digest before
// bbolt reads them, and a background scrub repeats that. Operations verify what
// they read. After any failure the store returns [queues.ErrDamaged] and writes
// nothing more; [OpenSnapshot] reads the intact parts.
//
// Format 1 had no checksums. Open converts it in place, in resumable transactions.
//
// # Leases
//
// A lease exists only in memory until it is renewed. Claims start at the front of a
// band, so each queue needs to store only an upper bound of its leased entries.
// Commits keep that bound above the actual count, and a claim that would exceed
// it waits for one sync. After an unclean shutdown, that many due entries at the
// front of each band are marked Reclaimed. A clean shutdown marks only those
// that are leased.
//
// # A full disk
//
// sluice.reserve holds no data. It is deleted when the disk fills, to make room
// for the commits that drain the store. Others are rejected unless they leave as
// much available, in free pages and on the disk. A draining commit that grows
// the store must leave 2 MiB, so that deletions and small changes always fit.
// sluice.log.reserve is deleted with it, to make room for the pending checkpoint.
//
// # Limits
//
// A tenant name, queue name or record key holds at most 32,000 bytes. Freed
// pages are reused, but the file does not shrink. Opening reads the file's
// tree, and of each blob only the first page.
package diskqueue
