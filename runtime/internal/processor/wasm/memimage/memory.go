// Package memimage snapshots a guest's linear memory, and restores the snapshot in time proportional to the number of pages written.
package memimage

import (
	"bytes"
	"os"
)

// Tracking is how the pages that a message wrote are found.
type Tracking int

// The ways to find written pages, slowest first.
const (
	// CopyAll treats every page as written.
	CopyAll Tracking = iota
	// ReadPagemap reads one entry per page from /proc/self/pagemap.
	ReadPagemap
	// ScanPagemap asks the kernel for ranges, with PAGEMAP_SCAN (Linux 6.7).
	ScanPagemap
)

func (t Tracking) String() string { return [...]string{"copy", "pagemap", "pagemap-scan"}[t] }

const (
	// reclaimInterval is the number of resets between searches for unused pages. Releasing a page and faulting it in again costs about as
	// much as restoring it reclaimInterval/2 times.
	reclaimInterval = 32
	// reclaimThresholdPages is the largest number of unused pages that is not worth releasing.
	reclaimThresholdPages = 16
)

var (
	pageSize = os.Getpagesize()
	zeroPage = make([]byte, pageSize)
)

// span is a range of whole pages, in bytes.
type span struct{ start, end int }

// appendPage appends the page at offset to spans, merging it with an adjacent last span. offset must be past every span.
func appendPage(spans []span, offset int) []span {
	if last := len(spans) - 1; last >= 0 && spans[last].end == offset {
		spans[last].end += pageSize
		return spans
	}
	return append(spans, span{offset, offset + pageSize})
}

// Memory is one linear memory, for one goroutine at a time. Its sizes are
// multiples of 64 KiB. Every byte past its size is zero.
type Memory struct {
	region
	image *Image
	size  int
	// extent is the largest size since pages were last released, and
	// recentExtent the largest since the last reclaimUnusedPages.
	extent, recentExtent int
	// privateSpans covers every page that can be written without a page fault.
	privateSpans []span
	// isPrivateComplete reports whether privateSpans was complete when the last Reset returned.
	isPrivateComplete bool
	resetCount        int
}

// New returns an empty memory that can grow to limit bytes.
func New(limit int, tracking Tracking) (*Memory, error) {
	m := &Memory{}
	return m, m.reserve(limit, tracking)
}

// Bytes returns the memory's content. The slice is valid until the next Grow or Reset.
func (m *Memory) Bytes() []byte { return m.data[:m.size:m.size] }

// MaxResidentBytes returns an upper bound on the memory's resident bytes. It can exceed the size, because grown pages are cleared and kept while
// messages continue to use them.
func (m *Memory) MaxResidentBytes() int { return m.extent }

// Grow increases the memory to size bytes, which must not exceed the limit.
func (m *Memory) Grow(size int) {
	m.size = size
	if size > m.extent {
		m.commit(size)
		m.extent, m.isPrivateComplete = size, false
	}
}

// SetImage replaces the content with the image, to which Reset then returns. The
// image must be within the limit, and stay open for as long as the memory.
func (m *Memory) SetImage(image *Image) error {
	if err := m.load(image, m.extent); err != nil {
		return err
	}
	m.image, m.size, m.extent, m.isPrivateComplete = image, image.Size(), image.Size(), false
	return nil
}

// Reset restores the image's content and size, and ends any Watch.
func (m *Memory) Reset() {
	if hadNoFaults := m.endWatch(); !hadNoFaults || !m.isPrivateComplete {
		m.privateSpans, m.isPrivateComplete = m.findPrivateSpans(m.privateSpans[:0], m.extent)
		if !m.isPrivateComplete {
			m.privateSpans = append(m.privateSpans[:0], span{0, m.extent})
		}
	}
	m.recentExtent = max(m.recentExtent, m.size)
	m.resetCount++
	if m.resetCount%reclaimInterval == 0 {
		m.reclaimUnusedPages()
	}
	for _, s := range m.privateSpans {
		if s.start >= m.size {
			break
		}
		m.image.restore(m.data, s.start, min(s.end, m.size))
	}
	m.size = m.image.Size()
}

// reclaimUnusedPages releases the pages that recent messages did not modify. A restored page stays private, so one large message would
// otherwise slow down every later Reset.
func (m *Memory) reclaimUnusedPages() {
	if m.recentExtent < m.extent && m.truncate(m.recentExtent, m.extent) {
		m.extent, m.isPrivateComplete = m.recentExtent, false
	}
	m.recentExtent = 0
	if !m.isPrivateComplete {
		return
	}
	var unused []span
	pages := 0
	for _, s := range m.privateSpans {
		for offset := s.start; offset < min(s.end, m.size); offset += pageSize {
			if bytes.Equal(m.data[offset:offset+pageSize], m.image.getPage(offset)) {
				unused = appendPage(unused, offset)
				pages++
			}
		}
	}
	if pages <= reclaimThresholdPages {
		return
	}
	for _, s := range unused {
		m.discard(s)
	}
	if privateSpans, ok := m.findPrivateSpans(nil, m.extent); ok {
		m.privateSpans = privateSpans
	}
}
