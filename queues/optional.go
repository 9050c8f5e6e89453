package queues

import "context"

// TenantRemover is an optional interface for a Store that keeps bookkeeping for each tenant that it has written.
type TenantRemover interface {
	// RemoveEmptyTenant deletes that bookkeeping. It does nothing if the tenant has an entry or a record.
	RemoveEmptyTenant(ctx context.Context, tenant string) error
}

// SnapshotReader is an optional interface for a Store that can be read at one instant while commits continue.
type SnapshotReader interface {
	// ReadSnapshot calls read with a read-only Store that has every commit acknowledged before the call, and never
	// changes. That Store is valid only during read and on its goroutine. read must not wait for a client.
	ReadSnapshot(ctx context.Context, read func(Store) error) error
}

// TagFinder is an optional interface for a Store that indexes Item.Tags. A search by key needs it.
type TagFinder interface {
	// FindTagged returns, in descending order, up to limit ids of the entries that have tag, at a cost that does not
	// depend on the number of entries. Unless before is zero, it returns only smaller ids. limit must be positive.
	FindTagged(ctx context.Context, tenant string, tag Tag, before ID, limit int) ([]ID, error)
}
