package memimage

import (
	"encoding/binary"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// From the kernel's include/uapi/linux/fs.h and admin-guide/mm/pagemap.rst.
const (
	ioctlPagemapScan = 0xC0606610

	categoryFile    = 1 << 2
	categoryPresent = 1 << 3
	categorySwapped = 1 << 4

	entryFile    = 1 << 61
	entrySwapped = 1 << 62
	entryPresent = 1 << 63
	entryBytes   = 8
)

// pagemapScan is struct pm_scan_arg, followed by its result buffer. It
// lives on the heap, where the address in vec stays valid.
type pagemapScan struct {
	request struct {
		size, flags, start, end, walkEnd, vec, vecLen, maxPages uint64
		inverted, allOf, anyOf, returned                        uint64
	}
	found [64]struct{ start, end, categories uint64 }
}

// pagemap stays open for the lifetime of the process.
var pagemap = sync.OnceValues(func() (*os.File, error) { return os.Open("/proc/self/pagemap") })

// findPrivateSpans appends to spans the pages below extent that are swapped, or present and not backed by the image file. It returns
// false if the kernel cannot provide them.
func (r *region) findPrivateSpans(spans []span, extent int) ([]span, bool) {
	if !r.isTrackingEnabled() {
		return spans, false
	}
	file, err := pagemap()
	if err != nil {
		return spans, false
	}
	base := uint64(uintptr(unsafe.Pointer(&r.data[0]))) //nolint:gosec // The kernel takes a raw address.
	if r.tracking == ReadPagemap {
		return readPagemap(file, spans, base, extent)
	}
	if r.scan == nil {
		r.scan = new(pagemapScan)
	}
	return r.scan.run(file, spans, base, extent)
}

//nolint:gosec // The kernel takes raw addresses, and returns only ones inside the requested range.
func (s *pagemapScan) run(file *os.File, spans []span, base uint64, extent int) ([]span, bool) {
	request := &s.request
	request.size = uint64(unsafe.Sizeof(*request))
	request.vec, request.vecLen = uint64(uintptr(unsafe.Pointer(&s.found))), uint64(len(s.found))
	request.inverted, request.allOf, request.anyOf, request.returned = categoryFile, categoryFile, categoryPresent|categorySwapped, categoryFile
	for request.start, request.end = base, base+uint64(extent); request.start < request.end; request.start = request.walkEnd {
		n, _, errno := unix.Syscall(unix.SYS_IOCTL, file.Fd(), ioctlPagemapScan, uintptr(unsafe.Pointer(request)))
		if errno != 0 || request.walkEnd <= request.start {
			return spans, false
		}
		for _, found := range s.found[:n] {
			spans = append(spans, span{int(found.start - base), int(found.end - base)})
		}
	}
	return spans, true
}

func readPagemap(file *os.File, spans []span, base uint64, extent int) ([]span, bool) {
	var buffer [1024 * entryBytes]byte
	for offset := 0; offset < extent; {
		entries := buffer[:min(len(buffer), (extent-offset)/pageSize*entryBytes)]
		if _, err := file.ReadAt(entries, (int64(base)+int64(offset))/int64(pageSize)*entryBytes); err != nil { //nolint:gosec // User addresses fit.
			return spans, false
		}
		for ; len(entries) > 0; entries, offset = entries[entryBytes:], offset+pageSize {
			if entry := binary.NativeEndian.Uint64(entries); entry&entrySwapped != 0 || entry&(entryPresent|entryFile) == entryPresent {
				spans = appendPage(spans, offset)
			}
		}
	}
	return spans, true
}
