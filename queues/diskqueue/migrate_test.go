package diskqueue

import (
	"bytes"
	"compress/gzip"
	"io"
	"maps"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sluice/sluice/queues"
)

func TestInterruptedMigrationResumes(t *testing.T) {
	t.Parallel()
	compressed := must(os.ReadFile("../../runtime/testdata/formats/1/sluice.db.gz"))
	dir := t.TempDir()
	writeStoreFile(t, dir, must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(compressed))))))
	expected, report := salvageContent(t, dir)
	if len(expected) == 0 || report != "" {
		t.Fatalf("format 1 has %d values and the damage %q, expected some values and no damage", len(expected), report)
	}
	stepCount := 0
	for migrating := true; migrating; stepCount++ {
		// One transaction, and then a stop with no clean shutdown.
		s := &Store{path: filepath.Join(dir, fileName), writeLock: make(fifoLock, 1), options: Options{Now: time.Now}}
		requireNoError(t, s.openFile())
		requireNoError(t, s.update(func(tx *writeTx) {
			tx.loadState()
			tx.migrateBatch(600)
			migrating = tx.overlay.state.isMigrating()
		}))
		requireNoError(t, s.closeFile())
		if actual, report := salvageContent(t, dir); !maps.Equal(actual, expected) || report != "" {
			t.Fatalf("after step %d: content = %v and damage = %q, expected %v", stepCount, actual, report, expected)
		}
		if stepCount == 3 {
			copyDir := t.TempDir()
			writeStoreFile(t, copyDir, must(os.ReadFile(s.path)))
			if actual := must(readContent(t, openStore(t, copyDir))); !maps.Equal(actual, expected) {
				t.Fatalf("after Open finished the migration: content = %v, expected %v", actual, expected)
			}
		}
	}
	if stepCount < 5 {
		t.Errorf("the migration took %d steps, expected at least 5", stepCount)
	}
}

func TestEraseDeletedLeavesNoOldValue(t *testing.T) {
	t.Parallel()
	s, ctx := openStore(t, t.TempDir()), t.Context()
	secret := []byte("plaintext-secret")
	for _, repeatCount := range []int{1, 70, 20_000} {
		value := bytes.Repeat(secret, repeatCount)
		requireNoError(t, s.Commit(ctx, tenant, &queues.Commit{Puts: newItems(50), Sets: []queues.Record{{Key: "replaced", Value: value}, {Key: "deleted", Value: value}}}))
	}
	requireNoError(t, s.Commit(ctx, tenant, &queues.Commit{Deletes: []string{"deleted"}, Sets: []queues.Record{{Key: "replaced", Value: body}}}))
	must(s.file.WriteAt(secret, 4<<20)) // as a failed write leaves it
	expected := must(readContent(t, s))
	requireNoError(t, s.EraseDeleted(ctx))
	if count := bytes.Count(must(os.ReadFile(s.path)), secret); count != 0 {
		t.Errorf("the file has %d copies of the secret, expected 0", count)
	}
	requireNoError(t, s.Close())
	if actual := must(readContent(t, openStore(t, filepath.Dir(s.path)))); !maps.Equal(actual, expected) {
		t.Errorf("content = %v, expected %v", actual, expected)
	}
}
