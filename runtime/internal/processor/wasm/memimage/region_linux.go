package memimage

import (
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// imageStorage holds an image's bytes outside Go's heap. file is set if memories map the image instead of copying it.
type imageStorage struct {
	data []byte
	file *os.File
}

// store copies the nonZeroSpans of data to a memfd if mappable is true, and otherwise to anonymous memory.
func (storage *imageStorage) store(data []byte, nonZeroSpans []span, mappable bool) (err error) {
	if len(data) == 0 {
		return nil
	}
	if !mappable {
		storage.data, err = mapAnonymous(len(data))
		if err != nil {
			return err
		}
		for _, s := range nonZeroSpans {
			copy(storage.data[s.start:s.end], data[s.start:s.end])
		}
		return nil
	}
	fd, err := unix.MemfdCreate("sluice-image", unix.MFD_CLOEXEC)
	if err != nil {
		return fmt.Errorf("create a memory image: %w", err)
	}
	storage.file = os.NewFile(uintptr(fd), "sluice-image")
	if err := storage.writeFile(data, nonZeroSpans); err != nil {
		storage.Close()
		return fmt.Errorf("write a memory image: %w", err)
	}
	return nil
}

func (storage *imageStorage) writeFile(data []byte, nonZeroSpans []span) (err error) {
	if err := storage.file.Truncate(int64(len(data))); err != nil {
		return err
	}
	for _, s := range nonZeroSpans {
		if _, err := storage.file.WriteAt(data[s.start:s.end], int64(s.start)); err != nil {
			return err
		}
	}
	storage.data, err = unix.Mmap(int(storage.file.Fd()), 0, len(data), unix.PROT_READ, unix.MAP_SHARED)
	return err
}

// Close frees the image.
func (storage *imageStorage) Close() {
	if storage.data != nil {
		_ = unix.Munmap(storage.data) // fails only for a range that is not mapped
	}
	if storage.file != nil {
		_ = storage.file.Close() // nothing was buffered
	}
	*storage = imageStorage{}
}

// region reserves address space for a memory's limit, so that the memory never moves. The image's file is mapped copy-on-write at its
// start, and tracking detects the pages that the kernel has copied.
type region struct {
	data     []byte
	tracking Tracking
	scan     *pagemapScan
	faultWatch
}

func mapAnonymous(size int) ([]byte, error) {
	data, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	if err != nil {
		return nil, fmt.Errorf("reserve %d bytes of address space: %w", size, err)
	}
	return data, nil
}

func (r *region) reserve(limit int, tracking Tracking) (err error) {
	r.tracking = tracking
	r.data, err = mapAnonymous(max(limit, pageSize))
	if err != nil {
		return err
	}
	if err := disableHugePages(r.data); err != nil {
		r.Close()
		return err
	}
	return nil
}

// disableHugePages keeps one write from dirtying 2 MiB, and keeps the kernel from
// making pages writable in the background, which a Watch would miss.
func disableHugePages(data []byte) error {
	// EINVAL comes from a kernel built without huge pages.
	if err := unix.Madvise(data, unix.MADV_NOHUGEPAGE); err != nil && !errors.Is(err, unix.EINVAL) {
		return fmt.Errorf("turn huge pages off: %w", err)
	}
	return nil
}

func (r *region) isTrackingEnabled() bool { return r.tracking != CopyAll }

func (*region) commit(int) {}

func (r *region) load(image *Image, extent int) error {
	if err := unix.Madvise(r.data[:extent], unix.MADV_DONTNEED); err != nil {
		clear(r.data[:extent])
	}
	if image.file == nil {
		copy(r.data, image.data)
		return nil
	}
	_, err := unix.MmapPtr(int(image.file.Fd()), 0, unsafe.Pointer(&r.data[0]), uintptr(image.Size()), //nolint:gosec // The address is that of our own mapping.
		unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_FIXED|unix.MAP_NORESERVE)
	if err != nil {
		return fmt.Errorf("map a memory image: %w", err)
	}
	return disableHugePages(r.data[:image.Size()])
}

func (r *region) truncate(size, extent int) bool {
	return unix.Madvise(r.data[size:extent], unix.MADV_DONTNEED) == nil
}

// discard drops the private copies of the pages in s, which are then shared with the image again.
func (r *region) discard(s span) {
	_ = unix.Madvise(r.data[s.start:s.end], unix.MADV_DONTNEED) // on failure they stay private, which is only slower
}

// Close frees the memory, and ends any Watch.
func (r *region) Close() {
	r.Unwatch()
	if r.data != nil {
		_ = unix.Munmap(r.data) // fails only for a range that is not mapped
		r.data = nil
	}
}
