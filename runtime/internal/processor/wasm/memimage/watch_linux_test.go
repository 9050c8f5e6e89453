package memimage

import (
	"bytes"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestReusedFaultCountMissesNoWrite(t *testing.T) {
	for _, tracking := range Supported() {
		m, expected := newMemoryWithImage(t, tracking, 4*wasmPageSize, 4*wasmPageSize)
		for offset := 0; offset < len(expected); offset += pageSize {
			// Watches without a fault let the next one start from the last count.
			for range minRepeatCount {
				m.Watch()
				m.Reset()
			}
			m.Watch()
			m.Bytes()[offset] ^= 0xff
			m.Reset()
			if m.Bytes()[offset] != expected[offset] {
				t.Fatalf("%v: the write at offset %d was not restored by Reset", tracking, offset)
			}
		}
		if !bytes.Equal(m.Bytes(), expected) {
			t.Errorf("%v: the memory differs from its image", tracking)
		}
	}
}

func TestFaultCountOfAnotherThreadIsNotTrusted(t *testing.T) {
	for range 100 {
		w := faultWatch{repeatCount: minRepeatCount, threadID: -1, lastEnd: time.Now().Add(time.Hour)}
		w.startWatch()
		w.faultCount = countThreadFaults() // The other thread had the same count.
		threadID := unix.Gettid()
		if w.endWatch() {
			t.Fatal("got no faults for a watch that started from another thread's count, expected a search")
		}
		if w.threadID != threadID {
			t.Fatalf("got threadID %d after the watch, expected %d", w.threadID, threadID)
		}
	}
}
