package diskqueue

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/sluice/sluice/queues"
)

const tenant = "default"

var (
	workQueue = queues.Queue{Name: "orders"}
	listQueue = queues.Queue{Kind: queues.List, Name: "orders/success"}
	body      = bytes.Repeat([]byte("0123456789"), 110)
)

func TestMain(m *testing.M) {
	if dir := os.Getenv(childEnv); dir != "" {
		runLoadUntilKilled(dir)
	}
	goleak.VerifyTestMain(m)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func requireNoError(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func openStore(tb testing.TB, dir string, options ...Options) *Store {
	tb.Helper()
	s, err := Open(dir, options...)
	requireNoError(tb, err)
	tb.Cleanup(func() {
		if s.checkUsable(context.Background()) == nil {
			_, err := s.verify()
			requireNoError(tb, err)
		}
		requireNoError(tb, s.Close())
	})
	return s
}

type offsetClock struct{ offset atomic.Int64 }

func (c *offsetClock) now() time.Time          { return time.Now().Add(time.Duration(c.offset.Load())) }
func (c *offsetClock) advance(d time.Duration) { c.offset.Add(int64(d)) }

func newItems(n int) []queues.Item {
	all := make([]queues.Item, n)
	for i := range all {
		all[i] = queues.Item{ID: queues.NewID(), Queue: workQueue, Body: body, Priority: 4}
	}
	return all
}

func newClaim(n int) queues.Claim {
	return queues.Claim{Requests: []queues.ClaimRequest{{Queue: workQueue.Name, MaxEntries: n}}, LeaseDuration: time.Hour}
}

func TestReopenKeepsDataAndRenewedLeases(t *testing.T) {
	dir, ctx, puts := t.TempDir(), t.Context(), newItems(3)
	var c offsetClock
	s := openStore(t, dir)
	requireNoError(t, s.Commit(ctx, tenant, &queues.Commit{Puts: puts, Sets: []queues.Record{{Key: "k", Value: body}}}))
	renewed := must(s.Claim(ctx, tenant, newClaim(1))).Token
	lost := must(s.Claim(ctx, tenant, newClaim(1))).Token
	requireNoError(t, s.Commit(ctx, tenant, &queues.Commit{Renewals: []queues.Renewal{{Token: renewed, LeaseDuration: time.Minute}}}))
	requireNoError(t, s.Close())

	s = openStore(t, dir, Options{Now: c.now})
	if got := must(s.Get(ctx, tenant, "k"))[0]; !bytes.Equal(got.Value, body) {
		t.Errorf("record = %q, expected %q", got.Value, body)
	}
	guarded := &queues.Commit{LeaseGuards: []queues.LeaseGuard{{ID: puts[0].ID, Token: renewed}}}
	requireNoError(t, s.Commit(ctx, tenant, guarded))
	repeated := must(s.Claim(ctx, tenant, newClaim(9)))
	if got := repeated.Results[0].Entries; len(got) != 2 || !got[0].Reclaimed || got[1].Reclaimed || repeated.Token == renewed || repeated.Token == lost {
		t.Fatalf("claim after a clean restart = %+v, expected a new token and 2 entries, only the first Reclaimed", repeated)
	}
	c.advance(2 * time.Minute)
	if got := must(s.Claim(ctx, tenant, newClaim(9))).Results[0].Entries; len(got) != 1 || !got[0].Reclaimed {
		t.Fatalf("claim after expiry = %+v, expected 1 Reclaimed entry", got)
	}
	requireNoError(t, s.Close())
	if err := openStore(t, dir).Commit(ctx, tenant, guarded); queues.AsConflict(err) == nil {
		t.Errorf("commit under a superseded lease: error = %v, expected a conflict", err)
	}
}

func TestOpenRejectsLockedFileAndNewerFormat(t *testing.T) {
	dir := t.TempDir()
	s := openStore(t, dir)
	if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), "already in use") {
		t.Errorf("second Open: error = %v, expected already in use", err)
	}
	requireNoError(t, s.update(func(tx *writeTx) {
		tx.changed, tx.overlay.state.format = true, formatVersion+1
		tx.setFormat(formatVersion + 1)
	}))
	requireNoError(t, s.Close())
	if _, err := Open(dir); !errors.Is(err, queues.ErrNewerFormat) {
		t.Errorf("newer format: error = %v, expected ErrNewerFormat", err)
	}
}

// fillStore puts batchSize entries at a time until s is full, which must be before maxCount. It returns a commit that removes them.
func fillStore(t *testing.T, s *Store, batchSize, maxCount int) *queues.Commit {
	drain := &queues.Commit{Draining: true}
	for len(drain.Removes) <= maxCount {
		puts := newItems(batchSize)
		err := s.Commit(t.Context(), tenant, &queues.Commit{Puts: puts})
		if errors.Is(err, queues.ErrFull) {
			return drain
		}
		requireNoError(t, err)
		for _, put := range puts {
			drain.Removes = append(drain.Removes, put.ID)
		}
	}
	t.Fatalf("the store accepted %d entries, expected at most %d", len(drain.Removes), maxCount)
	return nil
}

func TestFullStoreDrainsAndRecovers(t *testing.T) {
	s, ctx := openStore(t, t.TempDir(), Options{MaxBytes: 1 << 20}), t.Context()
	drain := fillStore(t, s, 50, 1000)
	requireNoError(t, s.Commit(ctx, tenant, drain))
	requireNoError(t, s.Commit(ctx, tenant, &queues.Commit{Puts: newItems(500)}))
}

func TestFailedTransactionChangesNothing(t *testing.T) {
	dir := t.TempDir()
	s, ctx, puts := openStore(t, dir), t.Context(), newItems(1)
	requireNoError(t, s.Commit(ctx, tenant, &queues.Commit{Puts: puts}))
	token := must(s.Claim(ctx, tenant, newClaim(1))).Token
	finish := &queues.Commit{
		LeaseGuards: []queues.LeaseGuard{{ID: puts[0].ID, Token: token}}, Removes: []queues.ID{puts[0].ID},
		Sets: []queues.Record{{Key: "large", Value: make([]byte, 32<<20)}},
	}
	limitGrowth := func(size int) { requireNoError(t, s.update(func(*writeTx) { s.db.MaxSize = size })) }
	limitGrowth(int(must(os.Stat(filepath.Join(dir, fileName))).Size()))
	if err := s.Commit(ctx, tenant, finish); !errors.Is(err, queues.ErrFull) {
		t.Fatalf("commit to a file that cannot grow: error = %v, expected ErrFull", err)
	}
	if e := must(s.Find(ctx, tenant, puts[0].ID)); !e.Leased {
		t.Error("Leased = false after a failed commit, expected true")
	}
	limitGrowth(0)
	finish.Sets = nil
	requireNoError(t, s.Commit(ctx, tenant, finish))
}

func TestSpaceReturnsToBaseline(t *testing.T) {
	var c offsetClock
	s, ctx, puts := openStore(t, t.TempDir(), Options{Now: c.now}), t.Context(), newItems(300)
	fill := &queues.Commit{Puts: puts}
	for i := range puts {
		puts[i].Queue, puts[i].Key, puts[i].AttachedBytes = listQueue, "key", 1
		fill.Sets = append(fill.Sets, queues.Record{Key: puts[i].ID.AttachmentPrefix() + "a", Value: body},
			queues.Record{Key: puts[i].ID.String(), Value: body, Expires: c.now().Add(time.Hour)})
	}
	requireNoError(t, s.Commit(ctx, tenant, fill))
	c.advance(48 * time.Hour)
	requireNoError(t, s.Commit(ctx, tenant, &queues.Commit{Trims: []queues.Trim{{Queue: listQueue, AddedBefore: c.now()}}}))
	requireNoError(t, s.update(func(tx *writeTx) { tx.deleteExpired() }))
	requireNoError(t, s.readTenant(ctx, tenant, func(tx *readTx, _ uint64) {
		for bucket := entriesBucket; bucket < len(bucketNames); bucket++ {
			for key := range tx.scanPrefix(bucket, nil) {
				t.Errorf("%s still holds %x", bucketNames[bucket], key)
				break
			}
		}
	}))
	if usage := must(s.Measure(ctx, tenant)); usage.Bytes != 0 || len(usage.Queues) != 0 {
		t.Errorf("usage = %+v, expected none", usage)
	}
}

// A put of an existing id must replace the entry, or the digest would not match and the next Open would report damage.
func TestPutOfExistingIDKeepsDigestValid(t *testing.T) {
	s, ctx, puts := openStore(t, t.TempDir()), t.Context(), newItems(300)
	requireNoError(t, s.Commit(ctx, "first", &queues.Commit{Puts: newItems(1)}))
	requireNoError(t, s.Commit(ctx, tenant, &queues.Commit{Puts: puts}))
	added := newItems(1)[0]
	requireNoError(t, s.Commit(ctx, tenant, &queues.Commit{Puts: []queues.Item{puts[299], added, added, puts[0]}}))
	// Removing the highest ids empties the last leaves before the puts search for the maximum.
	commit := &queues.Commit{Removes: []queues.ID{added.ID}, Puts: puts[:100]}
	for _, item := range puts[100:] {
		commit.Removes = append(commit.Removes, item.ID)
	}
	requireNoError(t, s.Commit(ctx, tenant, commit))
	if count := must(s.Measure(ctx, tenant, workQueue)).Queues[0].Entries; count != 100 {
		t.Errorf("the queue has %d entries, expected 100", count)
	}
	must(s.verify())
}

func FuzzDecodeRow(f *testing.F) {
	f.Add((&row{queue: []byte("q"), key: []byte("k"), body: payload{size: 1, inline: []byte("b")}}).appendTo(nil))
	f.Add((&row{kind: queues.List, body: payload{size: 900, blobID: 7, offset: 12}}).appendTo(nil))
	f.Fuzz(func(t *testing.T, raw []byte) {
		r, isValid := decodeRow(queues.ID{}, raw)
		if !isValid {
			return
		}
		encoded := r.appendTo(nil)
		if repeated, isValid := decodeRow(queues.ID{}, encoded); !isValid || !bytes.Equal(repeated.appendTo(nil), encoded) {
			t.Errorf("%x does not survive a round trip", raw)
		}
	})
}

func TestMeasureCountsDueEntriesOnce(t *testing.T) {
	var c offsetClock
	s, ctx, puts := openStore(t, t.TempDir(), Options{Now: c.now}), t.Context(), newItems(maxRecount+1)
	for i := range puts {
		puts[i].NotBefore = c.now().Add(time.Hour)
	}
	requireNoError(t, s.Commit(ctx, tenant, &queues.Commit{Puts: puts}))
	c.advance(2 * time.Hour)
	if got := must(s.Measure(ctx, tenant, workQueue)).Queues[0]; got.Delayed != 0 {
		t.Errorf("Delayed = %d, expected 0", got.Delayed)
	}
	requireNoError(t, s.readTenant(ctx, tenant, func(tx *readTx, number uint64) {
		if remaining := tx.readQueueStats(number, workQueue).delayedCount; remaining != 0 {
			t.Errorf("%d entries would be counted again", remaining)
		}
	}))
}
