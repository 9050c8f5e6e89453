package guest

import (
	"math/rand/v2"
	"unsafe"
)

// generator mirrors the chacha8 and cheaprand fields of the Go runtime's only
// thread. The first feeds math/rand, math/rand/v2, maps and hash/maphash; the
// second orders select. crypto/rand asks the host every time.
type generator struct {
	buffer             [32]uint64
	seed               [4]uint64
	next, end, counter uint32
	_                  uint32
	cheap              uint64
}

// runtimeGenerator is nil if this Go version uses a different layout.
var runtimeGenerator = findRuntimeGenerator()

//go:wasmimport wasi_snapshot_preview1 random_get
//go:noescape
func randomGet(buf unsafe.Pointer, size uint32) uint32

// reseed fails without a generator, and the host then initialises the module for each message.
//
//go:wasmexport reseed
func reseed() int32 {
	g := runtimeGenerator
	if g == nil {
		return 1
	}
	errno := randomGet(unsafe.Pointer(&g.seed), uint32(unsafe.Sizeof(*g)-unsafe.Offsetof(g.seed)))
	g.discardBuffer()
	for _, hook := range reseedHooks {
		hook()
	}
	return int32(errno)
}

// getGeneratorAddress implements abi.ExportGoGenerator. It must return 0 if generator ever differs from the layout in abi/SPEC.md.
//
//go:wasmexport __go_generator
func getGeneratorAddress() uint32 {
	if len(reseedHooks) > 0 {
		return 0
	}
	return uint32(uintptr(unsafe.Pointer(runtimeGenerator)))
}

// discardBuffer makes the next draw refill the buffer from the seed, so a message
// that draws nothing pays nothing.
func (g *generator) discardBuffer() { g.next, g.end, g.counter = 0, 0, 0 }

// findRuntimeGenerator searches static data, which lies below the heap, for a buffer
// that has just produced two known values.
func findRuntimeGenerator() *generator {
	const staticStart = 4096
	if !isSnapshotUsed() {
		return nil
	}
	heap := unsafe.Pointer(currentStep)
	// A second try covers a refill between the two draws.
	for range 2 {
		first, second := rand.Uint64(), rand.Uint64()
		for address := unsafe.Add(heap, staticStart-int(uintptr(heap))); uintptr(address) < uintptr(heap); address = unsafe.Add(address, 8) {
			if pair := (*[2]uint64)(address); pair[0] != first || pair[1] != second {
				continue
			}
			for index := range 31 {
				g := (*generator)(unsafe.Add(address, -8*index))
				if int(g.next) == index+2 && (g.end == 28 || g.end == 32) && g.counter < 16 && g.isRuntimeGenerator() {
					return g
				}
			}
		}
	}
	return nil
}

// isRuntimeGenerator verifies that g.seed alone determines the next draw, and that
// select uses g.cheap. It restores g afterwards.
func (g *generator) isRuntimeGenerator() bool {
	saved := *g
	defer func() { *g = saved }()
	draw := func(seed uint64) uint64 {
		g.seed = [4]uint64{seed}
		g.discardBuffer()
		return rand.Uint64()
	}
	if first, other, repeated := draw(1), draw(2), draw(1); first != repeated || first == other {
		return false
	}
	left, right := make(chan struct{}), make(chan struct{})
	close(left)
	cheap := g.cheap
	select {
	case <-left:
	case <-right:
	}
	return g.cheap != cheap
}
