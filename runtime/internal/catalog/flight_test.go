package catalog

import (
	"testing"

	"github.com/sluice/sluice/runtime/model"
)

func TestOnlyFormat1RecordGetsExplicitConcurrency(t *testing.T) {
	for _, test := range []struct {
		revision         string
		stored, expected int
	}{{"", 0, getDefaultSlotCount()}, {"", 3, 3}, {"revision", 0, 0}} {
		record := channelRecord{Revision: test.revision, Settings: model.Settings{Concurrency: test.stored}}
		if record.keepFormat1Concurrency(); record.Settings.Concurrency != test.expected {
			t.Errorf("%+v: got the concurrency %d", test, record.Settings.Concurrency)
		}
	}
}
