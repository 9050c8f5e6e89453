package memimage

import (
	"bytes"
	"iter"
	"slices"
)

// Image is a read-only snapshot of a Memory. Any number of memories can share it.
type Image struct {
	imageStorage
	// pageRuns has an entry for each page, which describes the run of consecutive zero or non-zero pages that contains it. Zero pages are
	// restored without being read, and are not stored.
	pageRuns []pageRun
}

type pageRun struct {
	end    int
	isZero bool
}

// CaptureImage returns a snapshot of the memory's current content.
func (m *Memory) CaptureImage() (*Image, error) {
	data := m.Bytes()
	image := &Image{pageRuns: make([]pageRun, len(data)/pageSize)}
	for i := range slices.Backward(image.pageRuns) {
		end := (i + 1) * pageSize
		image.pageRuns[i] = pageRun{end, bytes.Equal(data[end-pageSize:end], zeroPage)}
		if end < len(data) && image.pageRuns[i+1].isZero == image.pageRuns[i].isZero {
			image.pageRuns[i].end = image.pageRuns[i+1].end
		}
	}
	var nonZeroSpans []span
	for i, r := range image.pageRuns {
		if !r.isZero {
			nonZeroSpans = appendPage(nonZeroSpans, i*pageSize)
		}
	}
	return image, image.store(data, nonZeroSpans, m.isTrackingEnabled())
}

// Size returns the image's length in bytes.
func (i *Image) Size() int { return len(i.pageRuns) * pageSize }

// Pages yields each page, read-only, with its offset. It does not read zero pages, which would make them resident.
func (i *Image) Pages() iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for offset := 0; offset < i.Size() && yield(offset, i.getPage(offset)); {
			offset += pageSize
		}
	}
}

// getPage returns the content of the page at offset after a reset.
func (i *Image) getPage(offset int) []byte {
	if offset >= i.Size() || i.pageRuns[offset/pageSize].isZero {
		return zeroPage
	}
	return i.data[offset : offset+pageSize]
}

// restore copies the image to memory[start:end], and clears any part of that range past the image's end.
func (i *Image) restore(memory []byte, start, end int) {
	for start < min(end, i.Size()) {
		r := i.pageRuns[start/pageSize]
		stop := min(r.end, end)
		if r.isZero {
			clear(memory[start:stop])
		} else {
			copy(memory[start:stop], i.data[start:stop])
		}
		start = stop
	}
	clear(memory[start:end])
}
