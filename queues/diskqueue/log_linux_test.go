package diskqueue

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/smalldisk"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/queues/queuetest"
)

// openLoggingStore returns a store that logs from its first commit, and writes a checkpoint only when the log is full or a test asks.
func openLoggingStore(t *testing.T) *Store { return openLoggingStoreIn(t, t.TempDir()) }

func openLoggingStoreIn(t *testing.T, directory string) *Store {
	s := openStore(t, directory)
	close(s.stop)
	s.background.Wait()
	s.stop, s.batchCount = make(chan struct{}), minBatchesForLog
	requireNoError(t, s.Commit(t.Context(), tenant, &queues.Commit{Sets: []queues.Record{{Key: "first", Value: body}}}))
	if s.log == nil {
		t.Fatalf("the store has no log: the test needs %d MiB of free disk space", minFreeBytesForLog>>20)
	}
	return s
}

// copyCrashedStore copies the files of s to a new directory, as a crash would leave them.
func copyCrashedStore(t *testing.T, s *Store) (directory string) {
	directory = t.TempDir()
	requireNoError(t, s.runRead(func(tx *readTx) {
		content := make([]byte, tx.boltTx.Size())
		must(s.file.ReadAt(content, 0))
		writeStoreFile(t, directory, content)
	}))
	requireNoError(t, os.WriteFile(filepath.Join(directory, logName), must(os.ReadFile(s.log.file.Name())), 0o600))
	return directory
}

func TestConformanceWithLog(t *testing.T) {
	queuetest.Run(t, func(t *testing.T) queues.Store { return openLoggingStore(t) })
}

func TestLogAndCheckpointsMatchModel(t *testing.T) {
	t.Parallel()
	s, random, expected := openLoggingStore(t), rand.New(rand.NewPCG(1, 1)), map[string]string{"first": string(body)}
	requireRecords := func(source string, store queues.Store) {
		t.Helper()
		actual := map[string]string{}
		for _, record := range must(store.Scan(t.Context(), tenant, queues.ScanRequest{Limit: 1000})) {
			actual[record.Key] = string(record.Value)
		}
		if !maps.Equal(actual, expected) {
			t.Fatalf("%s has the keys %q, expected %q with the last values", source, slices.Sorted(maps.Keys(actual)), slices.Sorted(maps.Keys(expected)))
		}
	}
	for step := range 600 {
		key, commit := fmt.Sprint(random.IntN(40)), new(queues.Commit)
		switch random.IntN(8) {
		case 0:
			commit.Clears = []string{key}
			maps.DeleteFunc(expected, func(other, _ string) bool { return strings.HasPrefix(other, key) })
		case 1, 2:
			commit.Deletes = []string{key}
			delete(expected, key)
		default:
			expected[key] = strings.Repeat(fmt.Sprint(step), 1+random.IntN(800))
			commit.Sets = []queues.Record{{Key: key, Value: []byte(expected[key])}}
		}
		requireNoError(t, s.Commit(t.Context(), tenant, commit))
		requireRecords("the store", s)
		if random.IntN(30) == 0 {
			requireNoError(t, s.update((*writeTx).requireCheckpoint))
		}
		if step%100 == 99 {
			directory := copyCrashedStore(t, s)
			snapshot := must(OpenSnapshot(directory))
			requireRecords("a snapshot after a crash", snapshot)
			requireNoError(t, snapshot.Close())
			requireRecords("the store after a crash", openStore(t, directory))
		}
	}
}

func TestOpenDetectsDamagedLog(t *testing.T) {
	t.Parallel()
	s := openLoggingStore(t)
	olderFile := must(os.ReadFile(filepath.Join(copyCrashedStore(t, s), fileName)))
	for i := range 6 {
		requireNoError(t, s.Commit(t.Context(), tenant, &queues.Commit{Puts: newItems(1)}))
		if i == 1 {
			requireNoError(t, s.update((*writeTx).requireCheckpoint))
		}
	}
	overwrite := func(offset int, content []byte) func(string) error {
		return func(path string) error {
			log := must(os.ReadFile(path))
			copy(log[offset:], content)
			return os.WriteFile(path, log, 0o600)
		}
	}
	for name, damage := range map[string]func(path string) error{
		"deleted":          os.Remove,
		"truncated":        func(path string) error { return os.Truncate(path, 2*logPageBytes) },
		"zeroed":           overwrite(0, make([]byte, logBytes)),
		"record changed":   overwrite(2*logPageBytes+100, []byte("damage")),
		"record zeroed":    overwrite(logPageBytes, make([]byte, logPageBytes)),
		"of another store": overwrite(0, must(os.ReadFile(openLoggingStore(t).log.file.Name()))),
		"newer than a file": func(path string) error {
			return os.WriteFile(filepath.Join(filepath.Dir(path), fileName), olderFile, 0o600)
		},
	} {
		directory := copyCrashedStore(t, s)
		requireNoError(t, damage(filepath.Join(directory, logName)))
		_, err := Open(directory)
		requireDamageError(t, "opening with the log "+name, err)
		if _, report := salvageContent(t, directory); !strings.Contains(report, logName) {
			t.Errorf("with the log %s, the report is %q, expected it to name %s", name, report, logName)
		}
	}

	// A crash can leave the last record incomplete. It was never acknowledged.
	directory := copyCrashedStore(t, s)
	requireNoError(t, overwrite(4*logPageBytes+100, []byte("torn"))(filepath.Join(directory, logName)))
	if count := must(openStore(t, directory).Measure(t.Context(), tenant, workQueue)).Queues[0].Entries; count != 5 {
		t.Errorf("after a torn write there are %d entries, expected 5", count)
	}
}

func TestCommitSurvivesFailedLog(t *testing.T) {
	t.Parallel()
	s := openLoggingStore(t)
	requireNoError(t, s.Commit(t.Context(), tenant, &queues.Commit{Puts: newItems(1)}))
	requireNoError(t, s.log.file.Close())
	requireNoError(t, s.Commit(t.Context(), tenant, &queues.Commit{Puts: newItems(1)}))
	directory := t.TempDir()
	writeStoreFile(t, directory, must(os.ReadFile(s.path)))
	if count := must(openStore(t, directory).Measure(t.Context(), tenant, workQueue)).Queues[0].Entries; count != 2 {
		t.Errorf("the file has %d entries, expected 2", count)
	}
}

func TestEraseAndCloseLeaveNothingInLog(t *testing.T) {
	t.Parallel()
	s, secret := openLoggingStore(t), []byte("a value that must be erased")
	path := s.log.file.Name()
	requireNoError(t, s.Commit(t.Context(), tenant, &queues.Commit{Sets: []queues.Record{{Key: "secret", Value: secret}}}))
	requireNoError(t, s.Commit(t.Context(), tenant, &queues.Commit{Deletes: []string{"secret"}}))
	requireNoError(t, s.EraseDeleted(t.Context()))
	if bytes.Contains(must(os.ReadFile(path)), secret) {
		t.Error("the log still holds a deleted value")
	}
	requireNoError(t, s.Close())
	if remaining := must(filepath.Glob(path + "*")); len(remaining) > 0 {
		t.Errorf("after Close the files %q exist, expected neither the log nor its reserve", remaining)
	}
}

// Logged changes that cancel each other leave the overlay empty.
func TestCrashAfterErasingCanceledChanges(t *testing.T) {
	t.Parallel()
	s := openLoggingStore(t)
	requireNoError(t, s.Commit(t.Context(), tenant, &queues.Commit{Sets: []queues.Record{{Key: "empty"}}}))
	requireNoError(t, s.Commit(t.Context(), tenant, &queues.Commit{Deletes: []string{"empty"}}))
	requireNoError(t, s.EraseDeleted(t.Context()))
	requireNoError(t, s.Commit(t.Context(), tenant, &queues.Commit{Puts: newItems(1)}))
	if count := must(openStore(t, copyCrashedStore(t, s)).Measure(t.Context(), tenant, workQueue)).Queues[0].Entries; count != 1 {
		t.Errorf("after a crash there are %d entries, expected 1", count)
	}
}

func TestEraseClearsLogAfterFailedWrite(t *testing.T) {
	t.Parallel()
	s, secret := openLoggingStore(t), []byte("a value that must be erased")
	requireNoError(t, s.Commit(t.Context(), tenant, &queues.Commit{Sets: []queues.Record{{Key: "secret", Value: secret}}}))
	requireNoError(t, s.Commit(t.Context(), tenant, &queues.Commit{Deletes: []string{"secret"}}))
	requireNoError(t, s.update((*writeTx).requireCheckpoint))
	s.lastWriteError.Store(new(newUnconfirmedError(errors.New("sync failed"))))
	requireNoError(t, s.EraseDeleted(t.Context()))
	if bytes.Contains(must(os.ReadFile(s.log.file.Name())), secret) {
		t.Error("the log still holds a deleted value")
	}
}

func TestValueThatImitatesLogRecordIsNotDamage(t *testing.T) {
	t.Parallel()
	s := openLoggingStore(t)
	// The period is odd, so one copy starts on a page boundary.
	imitation := make(logRecord, logHeaderBytes).finish(s.log.generation+maxGenerations/2, new(fileState))[:logHeaderBytes+1]
	value := bytes.Repeat(imitation, 2*logPageBytes)
	requireNoError(t, s.Commit(t.Context(), tenant, &queues.Commit{Sets: []queues.Record{{Key: "k", Value: value}}}))
	if actual := must(openStore(t, copyCrashedStore(t, s)).Get(t.Context(), tenant, "k"))[0].Value; !bytes.Equal(actual, value) {
		t.Errorf("after a crash the value has %d bytes, expected the %d that were set", len(actual), len(value))
	}
}

func TestLargeCheckpointFitsOnSuddenlyFullDisk(t *testing.T) {
	t.Parallel()
	smalldisk.Run(t, minFreeBytesForLog+144<<20, func(directory string) {
		const recordCount, stride = 24_000, 4
		s, fill, drain := openLoggingStoreIn(t, directory), new(queues.Commit), &queues.Commit{Draining: true}
		for i := range recordCount {
			key := fmt.Sprintf("key%05d", i)
			fill.Sets = append(fill.Sets, queues.Record{Key: key, Value: make([]byte, maxInlineValueBytes)})
			if i%stride == 0 {
				drain.Deletes = append(drain.Deletes, key)
			}
		}
		requireNoError(t, s.Commit(t.Context(), tenant, fill))
		s.checkFile()
		// Each deletion changes another page.
		requireNoError(t, s.Commit(t.Context(), tenant, drain))
		if count := s.overlay.Load().countChanges(); count < len(drain.Deletes) {
			t.Fatalf("the overlay has %d changes, expected at least %d", count, len(drain.Deletes))
		}
		smalldisk.Fill(t, directory)
		requireNoError(t, s.update((*writeTx).requireCheckpoint))
		requireNoError(t, s.Commit(t.Context(), tenant, &queues.Commit{Draining: true, Deletes: []string{"key00001"}}))
		requireNoError(t, s.Close())
		remaining := must(openStore(t, directory).Scan(t.Context(), tenant, queues.ScanRequest{Prefix: "key", Limit: recordCount}))
		if expected := recordCount - len(drain.Deletes) - 1; len(remaining) != expected {
			t.Errorf("%d records remain, expected %d", len(remaining), expected)
		}
	})
}

func FuzzReplayLogRecord(f *testing.F) {
	f.Add([]byte("\x01\x03key\x05value\x04\x01k\x00"))
	f.Fuzz(func(t *testing.T, changes []byte) {
		record := append(make(logRecord, logHeaderBytes), changes[:min(len(changes), maxLogRecordBytes/2)]...)
		decodeLogRecord(record.finish(1, new(fileState))).applyChanges(new(fileState), func(bucket int, _, _ []byte) {
			if bucket >= len(bucketNames) {
				t.Errorf("bucket = %d, expected less than %d", bucket, len(bucketNames))
			}
		})
	})
}
