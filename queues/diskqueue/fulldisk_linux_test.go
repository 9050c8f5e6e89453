package diskqueue

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/smalldisk"
	"github.com/sluice/sluice/queues"
)

func TestFullDisk(t *testing.T) {
	t.Parallel()
	smalldisk.Run(t, 48<<20, func(dir string) { fillAndDrain(t, dir) })
}

// TestFileSizeLimit uses the small disk only for its child process, since the limit applies to a whole process.
func TestFileSizeLimit(t *testing.T) {
	t.Parallel()
	smalldisk.Run(t, 128<<20, func(dir string) {
		requireNoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 30 << 20, Max: 30 << 20}))
		s, ctx := openStore(t, dir), t.Context()
		oversized := &queues.Commit{Sets: []queues.Record{{Key: "k", Value: make([]byte, 32<<20)}}}
		if err := s.Commit(ctx, tenant, oversized); !errors.Is(err, queues.ErrFull) {
			t.Fatalf("a commit past the limit: error = %v, expected ErrFull", err)
		}
		drain := fillStore(t, s, 200, 30_000)
		if rejection := must(s.Health(ctx)).WriteRejection; !strings.Contains(rejection, "cannot grow") {
			t.Errorf("WriteRejection = %q, expected it to say that the file cannot grow", rejection)
		}
		requireNoError(t, s.Commit(ctx, tenant, drain))
		if rejection := must(s.Health(ctx)).WriteRejection; rejection != "" {
			t.Errorf("WriteRejection after draining = %q, expected none", rejection)
		}
		requireNoError(t, s.Commit(ctx, tenant, &queues.Commit{Puts: newItems(200)}))
	})
}

func fillAndDrain(t *testing.T, dir string) {
	s, ctx, accepted := openStore(t, dir), t.Context(), 0
	fill := func() {
		for _, n := range []int{500, 1} {
			for {
				err := s.Commit(ctx, tenant, &queues.Commit{Puts: newItems(n)})
				if errors.Is(err, queues.ErrFull) {
					break
				}
				requireNoError(t, err)
				accepted += n
			}
		}
	}
	other := filepath.Join(dir, "other")
	requireNoError(t, os.WriteFile(other, make([]byte, 16<<20), 0o600))
	s.checkFile()
	fill()
	requireNoError(t, s.Close())
	s = openStore(t, dir)
	fill()

	for remaining := accepted; remaining > 0; {
		claimed := must(s.Claim(ctx, tenant, newClaim(1000)))
		finish := &queues.Commit{Draining: true}
		for _, e := range claimed.Results[0].Entries {
			if !bytes.Equal(e.Body, body) {
				t.Fatalf("entry = %+v", e)
			}
			finish.Moves = append(finish.Moves, queues.Item{ID: e.ID, Queue: listQueue, Body: e.Body[:200]})
		}
		if len(finish.Moves) == 0 {
			t.Fatalf("%d of %d accepted entries are lost", remaining, accepted)
		}
		requireNoError(t, s.Commit(ctx, tenant, finish))
		remaining -= len(finish.Moves)
	}
	if remaining := must(s.Measure(ctx, tenant, workQueue)).Queues[0].Entries; remaining != 0 {
		t.Fatalf("%d rejected entries were stored", remaining)
	}

	// Draining freed pages in the file, and deleting the other file frees disk space.
	requireNoError(t, s.Commit(ctx, tenant, &queues.Commit{Puts: newItems(500)}))
	fill()
	requireNoError(t, os.Remove(other))
	s.checkFile()
	requireNoError(t, s.Commit(ctx, tenant, &queues.Commit{Puts: newItems(500)}))
	must(os.Stat(filepath.Join(dir, reserveName)))
	must(s.Health(ctx))
}
