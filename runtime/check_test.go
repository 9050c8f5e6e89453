package runtime_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/queues/diskqueue"
	"github.com/sluice/sluice/runtime"
)

// checkStore returns the report and the salvaged backup.
func (s storeFixture) checkStore() (runtime.CheckReport, []byte) {
	s.Helper()
	var store queues.Store
	if s.redis != nil {
		store = s.openStore()
	} else {
		snapshot, err := diskqueue.OpenSnapshot(s.dir)
		s.must(err)
		store = snapshot
	}
	var salvaged bytes.Buffer
	report, err := runtime.CheckStore(s.Context(), store, runtime.CheckOptions{Salvage: &salvaged})
	s.must(err)
	return report, salvaged.Bytes()
}

func TestCheckStoreReportsAndSalvages(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		seen := newSink()
		config := runtime.Config{Functions: functions{"f": seen.newFunction()}, NoWorkers: true}
		n := s.openNode(config)
		n.emit("f", "first")
		damagedID := n.emit("f", "DAMAGED")
		n.emit("f", largeDocument)
		n.closeNow()
		if report, _ := s.checkStore(); len(report.Damage) != 0 || report.Entries != 3 {
			s.Fatalf("report = %+v, expected 3 entries and no damage", report)
		}

		s.changeByte("work/", "DAMAGED")
		s.expectError(errorOf(runtime.Backup(s.Context(), s.openStore(), new(bytes.Buffer))), runtime.ErrDamaged, "sluice store check")
		report, salvaged := s.checkStore()
		if len(report.Damage) != 1 || !strings.Contains(report.Damage[0], damagedID) || report.Entries != 2 {
			s.Fatalf("report = %+v, expected 2 entries and damage to %s", report, damagedID)
		}
		restored := newDiskFixture(s.T)
		s.must(errorOf(runtime.Restore(s.Context(), restored.openStore(), bytes.NewReader(salvaged))))
		config.NoWorkers = false
		seen.expectDocuments(restored.openNode(config), "f", "first", largeDocument)
	})
}

func TestSalvageOfFormat1IsComplete(t *testing.T) {
	t.Parallel()
	original, restored := newDiskFixture(t), newDiskFixture(t)
	original.must(os.WriteFile(filepath.Join(original.dir, diskFile), original.readGzipFile("testdata/formats/1", diskFile), 0o600))
	report, salvaged := original.checkStore()
	expectEqual(t, "the damage", strings.Join(report.Damage, "\n"), "")
	key, err := os.ReadFile(report.KeyFile)
	original.must(err)
	restored.must(errorOf(runtime.Restore(t.Context(), restored.openStore(), bytes.NewReader(salvaged), runtime.RestoreOptions{SecretKey: strings.TrimSpace(string(key))})))
	checkPopulatedStore(restored)
}

// corruptFile returns a damaged copy of a store's file, and a description of the damage.
func corruptFile(original []byte, random *rand.Rand) ([]byte, string) {
	data, pageSize := bytes.Clone(original), os.Getpagesize()
	pages := slices.Collect(slices.Chunk(data, pageSize))
	id, other := random.IntN(len(pages)), random.IntN(len(pages))
	switch random.IntN(6) {
	case 0:
		clear(pages[id])
		return data, fmt.Sprintf("page %d zeroed", id)
	case 1:
		copy(pages[id], pages[other])
		copy(pages[other], original[id*pageSize:])
		return data, fmt.Sprintf("pages %d and %d swapped", id, other)
	case 2:
		length := random.IntN(len(data))
		return data[:length], fmt.Sprintf("truncated to %d bytes", length)
	default:
		offset := random.IntN(max(len(bytes.TrimRight(pages[id], "\x00")), 1))
		pages[id][offset] ^= 1 << random.IntN(8)
		return data, fmt.Sprintf("a bit of byte %d of page %d flipped", offset, id)
	}
}

// TestRandomStoreDamage covers the content. TestRandomDamageIsDetected in package diskqueue targets each kind of page.
func TestRandomStoreDamage(t *testing.T) {
	t.Parallel()
	s := newDiskFixture(t)
	config := runtime.Config{Functions: functions{"f": newSink().newFunction()}, NoWorkers: true}
	n := s.openNode(config)
	documents := map[string]string{}
	for i := range 60 {
		document := strings.Repeat(fmt.Sprint(i, ","), 1+i%2*i*i)
		documents[n.emit("f", document)] = document
	}
	n.closeNow()
	path := filepath.Join(s.dir, diskFile)
	original, err := os.ReadFile(path)
	s.must(err)
	// Leave out the sparse tail.
	original = original[:(len(bytes.TrimRight(original, "\x00"))/os.Getpagesize()+1)*os.Getpagesize()]

	outcomeCounts := map[string]int{}
	for seed := range uint64(200) {
		data, description := corruptFile(original, rand.New(rand.NewPCG(seed, 2)))
		s.must(os.WriteFile(path, data, 0o600))
		report, _ := s.checkStore()
		outcome := readAllDocuments(s, config, documents, fmt.Sprintf("seed %d, %s", seed, description))
		if outcome != "intact" && len(report.Damage) == 0 {
			t.Fatalf("seed %d, %s: the outcome is %q, but CheckStore reports no damage", seed, description, outcome)
		}
		outcomeCounts[outcome]++
	}
	if outcomeCounts["store rejected"] < 20 || outcomeCounts["message rejected"] < 20 {
		t.Errorf("outcomes = %v, expected at least 20 of each rejection", outcomeCounts)
	}
}

// readAllDocuments fails the test unless each document is intact, or has an error that names the damage.
func readAllDocuments(s storeFixture, config runtime.Config, documents map[string]string, description string) (outcome string) {
	store, err := diskqueue.Open(s.dir)
	if errors.Is(err, queues.ErrDamaged) {
		return "store rejected"
	}
	s.must(err)
	config.Store, outcome = store, "intact"
	n := s.openNode(config)
	defer n.closeNow()
	for id, expected := range documents {
		item, err := n.rt.Outcomes().Get(s.Context(), id)
		switch {
		case errors.Is(err, queues.ErrDamaged):
			return "store rejected"
		case errors.Is(err, runtime.ErrDamaged):
			outcome = "message rejected"
		case err != nil || string(item.Input.Document) != expected:
			s.Fatalf("%s: message %s = %.40q, %v; expected %.40q", description, id, item.Input.Document, err, expected)
		}
	}
	return outcome
}
