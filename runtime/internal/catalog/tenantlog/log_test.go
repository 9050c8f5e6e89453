package tenantlog_test

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice/sluice/runtime/internal/catalog/catalogtest"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// However far a follower falls behind, it gets each line once and in order, or a LogDropped entry that counts it.
func TestFollowerAccountsForEveryLineWithinTheSizeLimit(t *testing.T) {
	const quota = 256 << 10
	f, random := catalogtest.New(t), rand.New(rand.NewPCG(1, 2))
	f.Store.SetQuota(quota)
	log, ctx := f.Catalog.Log, t.Context()
	cursor, writtenCount, nextLine, gapCount := "0", 0, 0, 0
	for round := range 60 {
		for range 1 + random.IntN(40) {
			log.AddGuestLine("talk", storage.NewID(), true, "info", strconv.Itoa(writtenCount)+" "+strings.Repeat("x", random.IntN(1000)))
			writtenCount++
		}
		if err := log.Flush(ctx); err != nil {
			t.Fatal(err)
		}
		if storedBytes := f.Must(f.Store.MeasureChannelBytes(ctx))[""]; storedBytes > quota/16+1024 {
			t.Fatalf("got %d stored bytes, expected at most a 16th of %d", storedBytes, quota)
		}
		for round%3 == 2 && nextLine < writtenCount {
			page := f.Must(log.Read(ctx, ctx, model.LogOptions{Cursor: cursor, Limit: 1 + random.IntN(20)}))
			if len(page.Items) == 0 {
				t.Fatalf("got no entries after line %d, expected %d lines", nextLine, writtenCount)
			}
			for _, entry := range page.Items {
				if entry.Kind == model.LogDropped {
					gapCount++
				} else if !strings.HasPrefix(entry.Text, strconv.Itoa(nextLine)+" ") {
					t.Fatalf("got the line %.10q, expected %d", entry.Text, nextLine)
				}
				nextLine += int(max(entry.Dropped, 1))
			}
			cursor = page.Next
		}
	}
	if nextLine != writtenCount || gapCount == 0 {
		t.Fatalf("accounted for %d lines with %d gaps, expected %d with some", nextLine, gapCount, writtenCount)
	}
}
