package diskqueue

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/sluice/sluice/queues"
)

const childEnv = "DISKQUEUE_TEST_CHILD"

// runLoadUntilKilled prints what the store has acknowledged and leased.
func runLoadUntilKilled(dir string) {
	s, ctx := must(Open(dir)), context.Background()
	put := func(n int) {
		puts := newItems(n)
		must(0, s.Commit(ctx, tenant, &queues.Commit{Puts: puts}))
		for _, item := range puts {
			fmt.Println("put", item.ID)
		}
	}
	put(2000)
	for _, e := range must(s.Claim(ctx, tenant, newClaim(400))).Results[0].Entries {
		fmt.Println("leased", e.ID)
	}
	for range 8 {
		go func() {
			for {
				put(1)
			}
		}()
	}
	_, _ = io.Copy(io.Discard, os.Stdin) // ends if the parent dies first
	os.Exit(1)
}

func TestKillLosesNoAcknowledgedEntry(t *testing.T) {
	dir := t.TempDir()
	child := exec.CommandContext(t.Context(), must(os.Executable()))
	child.Env, child.Stderr = append(os.Environ(), childEnv+"="+dir), os.Stderr
	must(child.StdinPipe())
	lines := bufio.NewScanner(must(child.StdoutPipe()))
	requireNoError(t, child.Start())
	leased := map[queues.ID]bool{}
	for n := 0; lines.Scan(); n++ {
		event, id, _ := strings.Cut(lines.Text(), " ")
		leased[must(queues.ParseID(id))] = event == "leased"
		if n == 2600 {
			requireNoError(t, child.Process.Kill())
		}
	}
	if err := child.Wait(); err == nil || len(leased) < 2200 {
		t.Fatalf("the child ended after %d entries: %v", len(leased), err)
	}

	// Reclaimed must survive a clean restart.
	requireNoError(t, openStore(t, dir).Close())
	reclaimed := 0
	for _, e := range must(openStore(t, dir).Claim(t.Context(), tenant, newClaim(1<<20))).Results[0].Entries {
		if !bytes.Equal(e.Body, body) || (leased[e.ID] && !e.Reclaimed) {
			t.Fatalf("entry = %+v, expected the original body and, if it was leased (%t), Reclaimed", e, leased[e.ID])
		}
		if e.Reclaimed {
			reclaimed++
		}
		delete(leased, e.ID)
	}
	if len(leased) != 0 || reclaimed > 400+maxUnsyncedLeases {
		t.Errorf("%d entries lost and %d reclaimed, expected 0 and at most %d", len(leased), reclaimed, 400+maxUnsyncedLeases)
	}
}
