package memimage

import (
	"slices"
	"sync"
)

type kernelSupport struct {
	trackings    []Tracking
	countsFaults bool
}

// detectSupport tests each mechanism on a real memory, because an emulated kernel can return success with no data.
var detectSupport = sync.OnceValue(func() kernelSupport {
	found := kernelSupport{trackings: []Tracking{CopyAll}}
	for _, tracking := range []Tracking{ReadPagemap, ScanPagemap} {
		if detectsWrites, countsFaults := probe(tracking); detectsWrites {
			found.trackings, found.countsFaults = append(found.trackings, tracking), countsFaults
		}
	}
	return found
})

// Supported lists the kinds of tracking that work here, fastest last.
func Supported() []Tracking { return slices.Clone(detectSupport().trackings) }

// probe reads one page of an image, and writes to another, to a hole in it and to grown memory.
func probe(tracking Tracking) (detectsWrites, countsFaults bool) {
	m, err := New(8*pageSize, tracking)
	if err != nil {
		return false, false
	}
	defer m.Close()
	m.Grow(5 * pageSize)
	m.data[0], m.data[pageSize] = 1, 1
	image, err := m.CaptureImage()
	if err != nil {
		return false, false
	}
	defer image.Close()
	if m.SetImage(image) != nil {
		return false, false
	}
	m.Grow(8 * pageSize)

	countsFaults = true
	var written []span
	for _, page := range []int{1, 3, 6} {
		m.startWatch()
		m.data[page*pageSize] = m.data[0] + 1
		countsFaults = !m.endWatch() && countsFaults
		written = appendPage(written, page*pageSize)
	}
	privateSpans, ok := m.findPrivateSpans(nil, m.extent)
	return ok && slices.Equal(privateSpans, written), countsFaults
}
