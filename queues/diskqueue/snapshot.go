package diskqueue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/queues"
)

var errReadOnly = fmt.Errorf("%w: a snapshot is read-only", errors.ErrUnsupported)

// Snapshot is a read-only queues.Store over whatever is readable in a store's file. It
// holds the file's index in memory, and keeps a Store from opening the file until it is closed.
type Snapshot struct {
	directory string
	source    *salvager
	tenants   map[string]*snapshotTenant
	openedAt  time.Time
	closeOnce func() error
}

var (
	_ queues.Store           = (*Snapshot)(nil)
	_ queues.DamageReporter  = (*Snapshot)(nil)
	_ queues.KeyFileProvider = (*Snapshot)(nil)
)

type snapshotTenant struct {
	name    string
	rows    map[queues.ID]*row
	queues  map[queues.Queue][]*row
	records []keyedRecord // sorted by key
}

type keyedRecord struct {
	key string
	record
}

func newSnapshotTenant(name string) *snapshotTenant {
	return &snapshotTenant{name: name, rows: map[queues.ID]*row{}, queues: map[queues.Queue][]*row{}}
}

func (t *snapshotTenant) addRow(r *row) {
	queue := queues.Queue{Kind: r.kind, Name: string(r.queue)}
	t.rows[r.id], t.queues[queue] = r, append(t.queues[queue], r)
}

// OpenSnapshot opens the store in dir for runtime.CheckStore or runtime.Backup. It never
// changes or migrates the file, and succeeds however damaged that is: see ListDamage.
func OpenSnapshot(dir string) (*Snapshot, error) {
	file, release, err := openReadOnly(filepath.Join(dir, fileName))
	if err != nil {
		return nil, fmt.Errorf("open the store in %s: %w", dir, err)
	}
	source := newSalvager()
	if err := source.verifyFile(file); err != nil {
		return nil, errors.Join(fmt.Errorf("open the store in %s: %w", dir, err), release())
	}
	source.scanUnreferencedPages()
	source.applyLog(dir)
	s := &Snapshot{directory: dir, source: source, tenants: source.buildTenants(), openedAt: time.Now(), closeOnce: sync.OnceValue(release)}
	for _, t := range s.tenants {
		for _, rows := range t.queues {
			// Only an entry with an ordering key has a keySequence.
			slices.SortFunc(rows, func(a, b *row) int {
				return cmp.Compare(cmp.Or(a.keySequence, a.position.sequence), cmp.Or(b.keySequence, b.position.sequence))
			})
		}
	}
	return s, nil
}

// ListDamage implements queues.DamageReporter.
func (s *Snapshot) ListDamage() (damage []string) {
	for _, problem := range s.source.problems {
		damage = append(damage, problem.Error())
	}
	return damage
}

// ListTenants implements queues.DamageReporter.
func (s *Snapshot) ListTenants() []string { return slices.Sorted(maps.Keys(s.tenants)) }

// SecretKeyPath implements queues.KeyFileProvider.
func (s *Snapshot) SecretKeyPath() string { return filepath.Join(s.directory, secretKeyName) }

func (s *Snapshot) getTenant(name string) *snapshotTenant {
	return cmp.Or(s.tenants[name], &snapshotTenant{})
}

func (s *Snapshot) readEntry(r *row, cache *blobCache) (e queues.Entry, err error) {
	e = r.toEntry()
	e.Body, err = s.source.readPayload(r.body, cache)
	return e, translateError(err)
}

// Find implements queues.Store, but sets neither Leased nor BlockedBy.
func (s *Snapshot) Find(_ context.Context, tenant string, id queues.ID) (queues.Entry, error) {
	if r := s.getTenant(tenant).rows[id]; r != nil {
		return s.readEntry(r, new(blobCache))
	}
	return queues.Entry{}, queues.ErrNotFound
}

// Browse implements queues.Store.
func (s *Snapshot) Browse(ctx context.Context, tenant string, browse queues.BrowseRequest) (page queues.Page, err error) {
	rows := s.getTenant(tenant).queues[browse.Queue]
	index, err := strconv.Atoi(cmp.Or(browse.Cursor, "0"))
	if err != nil || index < 0 {
		return page, queues.ErrBadCursor
	}
	var cache blobCache
	for bodyBytes := 0; index < len(rows); index++ {
		if len(page.Entries) >= max(browse.Limit, 1) || bodyBytes >= queues.MaxPageBytes {
			page.Next = strconv.Itoa(index)
			break
		}
		if browse.Key == "" || browse.Key == string(rows[index].key) {
			e, err := s.readEntry(rows[index], &cache)
			if err != nil {
				return queues.Page{}, err
			}
			page.Entries, bodyBytes = append(page.Entries, e), bodyBytes+len(e.Body)
		}
	}
	return page, ctx.Err()
}

// Measure implements queues.Store, but fills in only each queue's Entries.
func (s *Snapshot) Measure(_ context.Context, tenant string, selected ...queues.Queue) (usage queues.Usage, err error) {
	stats := s.getTenant(tenant)
	if len(selected) == 0 {
		selected = slices.SortedFunc(maps.Keys(stats.queues), func(a, b queues.Queue) int { return cmp.Compare(a.Name, b.Name) })
	}
	for _, queue := range selected {
		usage.Queues = append(usage.Queues, queues.QueueUsage{Queue: queue, Entries: int64(len(stats.queues[queue]))})
	}
	return usage, nil
}

// Get implements queues.Store.
func (s *Snapshot) Get(ctx context.Context, tenant string, keys ...string) ([]queues.Record, error) {
	records := make([]queues.Record, len(keys))
	for i, key := range keys {
		first, err := s.Scan(ctx, tenant, queues.ScanRequest{Prefix: key, Limit: 1})
		if err != nil {
			return nil, err
		}
		records[i].Key = key
		if len(first) == 1 && first[0].Key == key {
			records[i] = first[0]
		}
	}
	return records, nil
}

// Scan implements queues.Store.
func (s *Snapshot) Scan(ctx context.Context, tenant string, scan queues.ScanRequest) (records []queues.Record, err error) {
	stored := s.getTenant(tenant).records
	start, _ := slices.BinarySearchFunc(stored, getScanStart(scan), func(r keyedRecord, key string) int { return cmp.Compare(r.key, key) })
	for _, r := range stored[start:] {
		if len(records) >= scan.Limit || !strings.HasPrefix(r.key, scan.Prefix) {
			break
		}
		if !r.isExpired(s.openedAt.UnixMilli()) {
			value, err := s.source.readPayload(r.value, new(blobCache))
			if err != nil {
				return nil, translateError(err)
			}
			records = append(records, queues.Record{Key: r.key, Value: value, Version: r.version, Expires: fromMillis(r.expires)})
		}
	}
	return records, ctx.Err()
}

// Commit returns an error that wraps errors.ErrUnsupported.
func (*Snapshot) Commit(context.Context, string, *queues.Commit) error { return errReadOnly }

// Claim returns an error that wraps errors.ErrUnsupported.
func (*Snapshot) Claim(context.Context, string, queues.Claim) (queues.ClaimResponse, error) {
	return queues.ClaimResponse{}, errReadOnly
}

// Watch implements queues.Store. A snapshot never changes, so it delivers nothing.
func (*Snapshot) Watch(func(queues.Wakeup)) (stop func()) { return func() {} }

// Health implements queues.Store.
func (*Snapshot) Health(context.Context) (queues.Health, error) {
	return queues.Health{Now: time.Now(), WriteRejection: errReadOnly.Error()}, nil
}

// Close releases the file. It may be called more than once.
func (s *Snapshot) Close() error { return s.closeOnce() }
