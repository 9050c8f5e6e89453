package storage

import (
	"bytes"
	"testing"
)

func TestEveryChangedByteIsDetected(t *testing.T) {
	owner := []byte("key")
	for _, content := range []string{"", "a", "a document of several words"} {
		stored := addChecksum(owner, []byte(content))
		if actual, err := verifyChecksum(owner, stored); err != nil || string(actual) != content {
			t.Errorf("verifyChecksum = %q, %v; expected %q", actual, err, content)
		}
		if actual, err := verifyChecksum([]byte("other"), stored); err == nil {
			t.Errorf("another key read %q, expected an error", actual)
		}
		for index := range stored {
			for change := 1; change < 256; change++ {
				changed := bytes.Clone(stored)
				changed[index] ^= byte(change)
				if actual, err := verifyChecksum(owner, changed); err == nil {
					t.Fatalf("byte %d xor %d read as %q, expected an error", index, change, actual)
				}
			}
		}
	}
}

func TestOverwrittenRangeOfRecordIsDetected(t *testing.T) {
	key, value := []byte("key"), []byte("a document of several words")
	stored := addRecordChecksum(key, value)
	for _, intact := range [][]byte{stored, value} {
		if actual, err := verifyRecordChecksum(key, intact); err != nil || !bytes.Equal(actual, value) {
			t.Errorf("verifyRecordChecksum = %q, %v; expected %q", actual, err, value)
		}
	}
	for start := range stored {
		for end := start + 1; end <= len(stored); end++ {
			if start < len(checksumMarker) && end > len(stored)-len(checksumMarker) {
				continue // With both markers overwritten, it cannot be distinguished from a format 1 value.
			}
			changed := bytes.Clone(stored)
			clear(changed[start:end])
			if actual, err := verifyRecordChecksum(key, changed); err == nil && !bytes.Equal(changed, stored) {
				t.Fatalf("with bytes %d to %d zeroed, read %q; expected an error", start, end, actual)
			}
		}
	}
}

func TestFormat1ValueIsReadUnchanged(t *testing.T) {
	for _, stored := range [][]byte{nil, {1}, []byte(`{"generation":1,"changed":""}`), make([]byte, checksumHeaderSize)} {
		if actual, err := verifyChecksum([]byte("key"), stored); err != nil || !bytes.Equal(actual, stored) {
			t.Errorf("verifyChecksum = %q, %v; expected %q", actual, err, stored)
		}
	}
}

func TestEntryChecksumDoesNotAllocate(t *testing.T) {
	id, stored := NewID(), make([]byte, 1024)
	if count := testing.AllocsPerRun(100, func() { copied := id; _, _ = verifyChecksum(copied[:], fillChecksum(copied[:], stored)) }); count != 0 {
		t.Errorf("%v allocations, expected 0", count)
	}
}
