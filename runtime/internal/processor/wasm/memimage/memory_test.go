package memimage

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"testing"

	"pgregory.net/rapid"
)

const wasmPageSize = 1 << 16

// newMemoryWithImage returns a memory with an image whose first half is non-zero, and that image's content.
func newMemoryWithImage(tb testing.TB, tracking Tracking, size, limit int) (*Memory, []byte) {
	tb.Helper()
	m, err := New(limit, tracking)
	if err != nil {
		tb.Fatal(err)
	}
	m.Grow(size)
	for i := range size / 2 {
		m.Bytes()[i] = byte(i%251 + 1)
	}
	expected := bytes.Clone(m.Bytes())
	image, err := m.CaptureImage()
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { m.Close(); image.Close() })
	if err := m.SetImage(image); err != nil {
		tb.Fatal(err)
	}
	return m, expected
}

func TestResetRestoresImageAfterAnyWrites(t *testing.T) {
	const limit = 8 * wasmPageSize
	for _, tracking := range Supported() {
		t.Run(tracking.String(), func(t *testing.T) {
			rapid.Check(t, func(rt *rapid.T) {
				size := rapid.IntRange(0, 4).Draw(rt, "pages") * wasmPageSize
				m, expected := newMemoryWithImage(t, tracking, size, limit)
				expected = append(expected, make([]byte, limit-size)...)
				for range rapid.IntRange(1, 3*reclaimInterval).Draw(rt, "messages") {
					m.Watch()
					m.Grow(size + rapid.IntRange(0, 4).Draw(rt, "growth")*wasmPageSize)
					data := m.Bytes()
					if !bytes.Equal(data, expected[:len(data)]) {
						m.Unwatch()
						rt.Fatalf("got memory with SHA-256 %x after a reset, expected %x", sha256.Sum256(data), sha256.Sum256(expected[:len(data)]))
					}
					for range min(len(data), rapid.IntRange(0, 3).Draw(rt, "writes")) {
						data[rapid.IntRange(0, len(data)/512-1).Draw(rt, "at")*512] ^= 0xff
					}
					if rapid.IntRange(0, 5).Draw(rt, "yield") == 0 {
						m.Unwatch()
					}
					m.Reset()
					if len(m.Bytes()) != size {
						rt.Fatalf("the size is %d after a reset, expected %d", len(m.Bytes()), size)
					}
				}
			})
		})
	}
}

func TestPagesOfOneLargeMessageAreReclaimed(t *testing.T) {
	for _, tracking := range Supported() {
		m, expected := newMemoryWithImage(t, tracking, 32*wasmPageSize, 64*wasmPageSize)
		m.Grow(64 * wasmPageSize)
		// Alternate pages make more ranges than one scan returns.
		for offset := 0; offset < 64*wasmPageSize; offset += 2 * pageSize {
			m.Bytes()[offset] ^= 0xff
		}
		m.Reset()
		if !bytes.Equal(m.Bytes(), expected) || m.MaxResidentBytes() != 64*wasmPageSize {
			t.Fatalf("%v: got extent %d and SHA-256 %x, expected %d and %x", tracking, m.MaxResidentBytes(), sha256.Sum256(m.Bytes()), 64*wasmPageSize, sha256.Sum256(expected))
		}
		for range 2 * reclaimInterval {
			m.Watch()
			m.Bytes()[0] ^= 0xff
			m.Reset()
		}
		if m.MaxResidentBytes() != len(expected) {
			t.Errorf("%v: got extent %d, expected %d", tracking, m.MaxResidentBytes(), len(expected))
		}
		if tracking != CopyAll && (len(m.privateSpans) != 1 || m.privateSpans[0] != span{0, pageSize}) {
			t.Errorf("%v: the private pages are %v, expected only the first", tracking, m.privateSpans)
		}
	}
}

func BenchmarkReset(b *testing.B) {
	for _, tracking := range Supported() {
		for _, watched := range []bool{false, true} {
			b.Run(fmt.Sprintf("%v/watched=%t", tracking, watched), func(b *testing.B) {
				m, _ := newMemoryWithImage(b, tracking, 64*wasmPageSize, 128*wasmPageSize)
				for b.Loop() {
					if watched {
						m.Watch()
					}
					for page := range 16 {
						m.Bytes()[page*4*wasmPageSize]++
					}
					m.Reset()
				}
			})
		}
	}
}
