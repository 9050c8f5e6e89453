package diskqueue

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/sluice/sluice/queues"
)

// storeImage is a store's file, with the content that it holds.
type storeImage struct {
	data     []byte
	content  map[string]string
	pageSize int
}

// readContent describes every entry and record by its metadata. The bytes of
// a body, metadata or value have the caller's checksum, which package runtime tests.
func readContent(t *testing.T, s queues.Store) (map[string]string, error) {
	content := map[string]string{}
	usage, err := s.Measure(t.Context(), tenant)
	if err != nil {
		return nil, err
	}
	for _, queue := range usage.Queues {
		page, err := s.Browse(t.Context(), tenant, queues.BrowseRequest{Queue: queue.Queue, Limit: 1 << 20})
		if err != nil {
			return nil, err
		}
		for _, e := range page.Entries {
			content[e.ID.String()] = fmt.Sprint(e.Queue, e.Key, e.Priority, e.Added.UnixMilli(), len(e.Body), len(e.Metadata))
		}
	}
	records, err := s.Scan(t.Context(), tenant, queues.ScanRequest{Limit: 1 << 20})
	for _, r := range records {
		content[r.Key] = fmt.Sprint(r.Version, len(r.Value))
	}
	return content, err
}

// createImages returns one store as a crash leaves it, with no freelist, and as Close does.
func createImages(t *testing.T) (crashed, closed storeImage) {
	dir := t.TempDir()
	s := openStore(t, dir)
	var previous []queues.Item
	for round := range 6 {
		commit := &queues.Commit{Puts: newItems(60)}
		for i := range commit.Puts {
			commit.Puts[i].Body, commit.Puts[i].Key = body[:20+3*i], fmt.Sprint("key-", i%7)
			commit.Sets = append(commit.Sets, queues.Record{Key: fmt.Sprintf("record-%d %d", round%3, i), Value: body[:round+i]})
		}
		for i := 0; i < len(previous); i += 4 {
			commit.Removes = append(commit.Removes, previous[i].ID)
			commit.Moves = append(commit.Moves, queues.Item{ID: previous[i+1].ID, Queue: listQueue, Body: body[:50], Metadata: body[:9]})
		}
		requireNoError(t, s.Commit(t.Context(), tenant, commit))
		previous = commit.Puts
	}
	content := must(readContent(t, s))
	readImage := func() storeImage {
		file := must(os.Open(filepath.Join(dir, fileName)))
		defer file.Close()
		meta := must(readLatestMeta(file))
		data := make([]byte, int64(meta.pageCount)*meta.pageSize)
		must(file.ReadAt(data, 0))
		return storeImage{data, content, int(meta.pageSize)}
	}
	crashed = readImage()
	requireNoError(t, s.Close())
	return crashed, readImage()
}

// corrupt returns a damaged copy of the file, and a description of the damage.
func (image storeImage) corrupt(random *rand.Rand) ([]byte, string) {
	data := bytes.Clone(image.data)
	pages := slices.Collect(slices.Chunk(data, image.pageSize))
	idsByFlags := map[uint16][]int{}
	for id, page := range pages {
		if header := decodePageHeader(page); header.id == uint64(id) {
			idsByFlags[header.flags] = append(idsByFlags[header.flags], id)
		}
	}
	// Choosing the kind of page first makes damage to the few meta, branch and freelist pages likely.
	flags := []uint16{leafPageFlag, leafPageFlag, leafPageFlag, branchPageFlag, branchPageFlag, metaPageFlag, freelistPageFlag}[random.IntN(7)]
	id, other := random.IntN(len(pages)), random.IntN(len(pages))
	if ids := idsByFlags[flags]; len(ids) > 0 {
		id = ids[random.IntN(len(ids))]
	}
	switch random.IntN(8) {
	case 0:
		clear(pages[id])
		return data, fmt.Sprintf("page %d zeroed", id)
	case 1:
		copy(pages[id], pages[other])
		copy(pages[other], image.data[id*image.pageSize:])
		return data, fmt.Sprintf("pages %d and %d swapped", id, other)
	case 2:
		length := random.IntN(len(data))
		return data[:length], fmt.Sprintf("truncated to %d bytes", length)
	default:
		usedBytes := max(len(bytes.TrimRight(pages[id], "\x00")), 1)
		offset, bit := random.IntN([]int{usedBytes, min(usedBytes, 80)}[random.IntN(2)]), random.IntN(8)
		pages[id][offset] ^= 1 << bit
		return data, fmt.Sprintf("bit %d of byte %d of page %d flipped", bit, offset, id)
	}
}

func writeStoreFile(t *testing.T, dir string, data []byte) {
	t.Helper()
	requireNoError(t, os.WriteFile(filepath.Join(dir, fileName), data, 0o600))
}

func requireDamageError(t *testing.T, action string, err error) {
	t.Helper()
	if !errors.Is(err, queues.ErrDamaged) || !strings.Contains(err.Error(), "sluice store check") {
		t.Fatalf("%s: error = %v, expected ErrDamaged that names sluice store check", action, err)
	}
}

func salvageContent(t *testing.T, dir string) (content map[string]string, report string) {
	snapshot := must(OpenSnapshot(dir))
	defer snapshot.Close()
	return must(readContent(t, snapshot)), strings.Join(snapshot.ListDamage(), "\n")
}

// TestRandomDamageIsDetected covers the index. TestRandomStoreDamage in package runtime adds the content.
func TestRandomDamageIsDetected(t *testing.T) {
	t.Parallel()
	crashed, closed := createImages(t)
	dir, rejectedCount := t.TempDir(), 0
	for seed := range uint64(200) {
		image := []storeImage{crashed, closed}[seed%2]
		data, description := image.corrupt(rand.New(rand.NewPCG(seed, 1)))
		writeStoreFile(t, dir, data)
		salvaged, report := salvageContent(t, dir)
		for key, actual := range salvaged {
			if actual != image.content[key] && !strings.Contains(report, key) && !strings.Contains(report, "last commit") {
				t.Fatalf("seed %d, %s: salvaged %s = %q, expected %q or a report\n%s", seed, description, key, actual, image.content[key], report)
			}
		}
		if report == "" && len(salvaged) != len(image.content) {
			t.Fatalf("seed %d, %s: salvaged %d values with no report, expected %d", seed, description, len(salvaged), len(image.content))
		}
		if report != "" {
			_, err := Open(dir)
			if err != nil || !strings.Contains(report, "too short") {
				requireDamageError(t, description, err)
			}
			rejectedCount++
			continue
		}
		s := openStore(t, dir)
		if actual := must(readContent(t, s)); !maps.Equal(actual, image.content) {
			t.Fatalf("seed %d, %s: content = %v, expected %v", seed, description, actual, image.content)
		}
		// Reusing the free pages must not overwrite live ones.
		requireNoError(t, s.Commit(t.Context(), tenant, &queues.Commit{Puts: newItems(100)}))
		must(s.verify())
		requireNoError(t, s.Close())
	}
	if rejectedCount < 80 {
		t.Errorf("%d of 200 files were rejected, expected at least 80: the damage misses the live pages", rejectedCount)
	}
}

func TestOpenRejectsTruncatedFile(t *testing.T) {
	t.Parallel()
	_, image := createImages(t)
	for _, length := range []int{0, 100, image.pageSize, 2 * image.pageSize, len(image.data) / 2} {
		dir := t.TempDir()
		writeStoreFile(t, dir, image.data[:length])
		for range 2 {
			_, err := Open(dir)
			requireDamageError(t, fmt.Sprint("Open at length ", length), err)
		}
	}
}

func TestOpenFinishesInterruptedCreation(t *testing.T) {
	dir := t.TempDir()
	writeStoreFile(t, dir, nil)
	requireNoError(t, os.WriteFile(filepath.Join(dir, creationMarkerName), nil, 0o600))
	requireNoError(t, openStore(t, dir).Commit(t.Context(), tenant, &queues.Commit{Puts: newItems(1)}))
}

func TestOpenDetectsOutdatedPage(t *testing.T) {
	dir := t.TempDir()
	s := openStore(t, dir)
	for _, value := range []string{"outdated", "current!"} {
		requireNoError(t, s.Commit(t.Context(), tenant, &queues.Commit{Sets: []queues.Record{{Key: "k", Value: append([]byte(value), body[:1000]...)}}}))
	}
	requireNoError(t, s.db.View(func(tx *bolt.Tx) error {
		// Replace the live leaf with the freed one, as if the disk had lost a write.
		data := make([]byte, tx.Size())
		must(s.file.ReadAt(data, 0))
		outdated := int64(bytes.Index(data, []byte("outdated"))) / s.pageSize * s.pageSize
		current := int64(tx.Bucket([]byte("records")).Root()) * s.pageSize
		copy(data[current+8:current+s.pageSize], data[outdated+8:])
		dir = t.TempDir()
		writeStoreFile(t, dir, data)
		return nil
	}))
	_, err := Open(dir)
	requireDamageError(t, "Open", err)
	if !strings.Contains(err.Error(), "sum of all checksums") {
		t.Errorf("error = %v, expected a digest mismatch", err)
	}
}

func TestSalvageRecoversLeavesOfZeroedParent(t *testing.T) {
	t.Parallel()
	crashed, closed := createImages(t)
	for _, image := range []storeImage{crashed, closed} {
		dir := t.TempDir()
		writeStoreFile(t, dir, image.data)
		db := must(bolt.Open(filepath.Join(dir, fileName), 0, &bolt.Options{ReadOnly: true}))
		tx := must(db.Begin(false))
		parents := []int{int(tx.Cursor().Bucket().Root()), int(tx.Bucket([]byte("entries")).Root()), int(tx.Bucket([]byte("records")).Root())}
		requireNoError(t, errors.Join(tx.Rollback(), db.Close()))
		for _, id := range parents {
			data := bytes.Clone(image.data)
			clear(data[id*image.pageSize:][:image.pageSize])
			writeStoreFile(t, dir, data)
			salvaged, report := salvageContent(t, dir)
			for key, expected := range image.content {
				if salvaged[key] != expected {
					t.Fatalf("page %d zeroed: salvaged %s = %q, expected %q\n%.1000s", id, key, salvaged[key], expected, report)
				}
			}
		}
	}
}

func TestDamageWhileRunning(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("Windows does not let a mapped file be truncated")
	}
	_, image := createImages(t)
	zeroPage := func(s *Store, id uint64) error {
		_, err := s.file.WriteAt(make([]byte, s.pageSize), int64(id)*s.pageSize)
		return err
	}
	for name, damage := range map[string]func(s *Store) error{
		"truncated to nothing": func(s *Store) error { return s.file.Truncate(0) },
		"truncated to half":    func(s *Store) error { return s.file.Truncate(int64(len(image.data) / 2)) },
		"root page zeroed":     func(s *Store) error { return zeroPage(s, must(readLatestMeta(s.file)).root) },
		"meta page zeroed":     func(s *Store) error { return zeroPage(s, uint64(s.overlay.Load().fileTransactionID%2)) },
		"meta pages zeroed":    func(s *Store) error { return errors.Join(zeroPage(s, 0), zeroPage(s, 1)) },
		"deleted": func(s *Store) error {
			defer s.checkFile()
			return os.Remove(s.path)
		},
		"key changed": func(s *Store) error {
			_, err := s.file.WriteAt(bytes.ReplaceAll(must(os.ReadFile(s.path))[:len(image.data)], []byte("record-1 30"), []byte("record-1 3!")), 0)
			if err == nil {
				_, err = s.Get(t.Context(), tenant, "record-1 30")
				requireDamageError(t, "Get", err)
			}
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			writeStoreFile(t, dir, image.data)
			s := openStore(t, dir)
			requireNoError(t, damage(s))
			var readers sync.WaitGroup
			errs := make([]error, 4)
			for i := range errs {
				readers.Go(func() { _, errs[i] = readContent(t, s) })
			}
			readers.Wait()
			_, claimErr := s.Claim(t.Context(), tenant, newClaim(1))
			_, healthErr := s.Health(t.Context())
			for _, err := range append(errs, claimErr, healthErr, s.Commit(t.Context(), tenant, &queues.Commit{Puts: newItems(1)})) {
				requireDamageError(t, "an operation", err)
			}
			requireNoError(t, s.Close())
		})
	}
}

func TestWriterSurvivesTruncation(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows does not let a mapped file be truncated")
	}
	s := openStore(t, t.TempDir())
	requireNoError(t, s.file.Truncate(0))
	requireDamageError(t, "Commit", s.Commit(t.Context(), tenant, &queues.Commit{Puts: newItems(1)}))
	requireNoError(t, s.Close())
}

func FuzzDecodePage(f *testing.F) {
	f.Add(append(make([]byte, bucketHeaderSize+8), leafPageFlag, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 16, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 'k', 'v'))
	f.Fuzz(func(t *testing.T, value []byte) {
		rootPage, page, err := decodeBucket(value)
		if err != nil || rootPage != 0 {
			return
		}
		length := bucketHeaderSize + pageHeaderSize
		for _, e := range page.elements {
			length += elementSize + len(e.key) + len(e.value)
		}
		if length != len(value) {
			t.Errorf("the elements cover %d bytes, expected %d", length, len(value))
		}
	})
}
