//go:build !linux

package memimage

import "bytes"

// Supported lists the kinds of tracking that work here, fastest last.
func Supported() []Tracking { return []Tracking{CopyAll} }

type imageStorage struct{ data []byte }

func (storage *imageStorage) store(data []byte, _ []span, _ bool) error {
	storage.data = bytes.Clone(data)
	return nil
}

// Close frees the image.
func (storage *imageStorage) Close() { storage.data = nil }

// region is a memory on Go's heap, which moves as it grows.
type region struct {
	data  []byte
	limit int
}

func (r *region) reserve(limit int, _ Tracking) error {
	r.limit = limit
	return nil
}

func (r *region) commit(size int) {
	if size > len(r.data) {
		r.resize(min(size+size/4, r.limit))
	}
}

func (r *region) resize(size int) {
	data := make([]byte, size)
	copy(data, r.data)
	r.data = data
}

func (r *region) load(image *Image, _ int) error {
	r.data = bytes.Clone(image.data)
	return nil
}

func (r *region) truncate(size, _ int) bool {
	r.resize(size)
	return true
}

func (*region) isTrackingEnabled() bool                             { return false }
func (*region) findPrivateSpans(spans []span, _ int) ([]span, bool) { return spans, false }
func (*region) discard(span)                                        {}
func (*region) endWatch() bool                                      { return false }

// Watch does nothing on this system.
func (*region) Watch() {}

// Unwatch does nothing on this system.
func (*region) Unwatch() {}

// Close frees the memory.
func (r *region) Close() { r.data = nil }
