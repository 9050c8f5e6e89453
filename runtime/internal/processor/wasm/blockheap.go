package wasm

import (
	"cmp"
	"context"
	"fmt"
	"math/bits"
	"slices"

	"github.com/tetratelabs/wazero/api"

	"github.com/sluice/sluice/runtime/internal/processor/wasm/rewrite"
)

const (
	// blockGap is the padding before each block. It reserves offset 0 to mean "none", and makes the host's record of a block
	// count toward the memory limit.
	blockGap = 32
	// sizeClassBits rounds capacities up by at most an eighth, so that freed blocks can be reused.
	sizeClassBits = 4
	// An instance is replaced after maxOversizedMessages consecutive messages that use less than a quarter of a heap larger
	// than minOversizedBytes.
	maxOversizedMessages = 32
	minOversizedBytes    = 1 << 20
)

type block struct {
	offset, length uint32
	// nextFree is the index plus one of the next free block of this capacity, or 0.
	nextFree uint32
	isFree   bool
}

// blockHeap is an Extism plug-in's second memory, which it accesses only through imports. The block records are on the host,
// where the plug-in cannot corrupt them.
type blockHeap struct {
	owner                  *instance
	kernel                 api.Module
	topGlobal, inputGlobal api.MutableGlobal
	data                   []byte

	// top is the end of the last block. All bytes after it are zero.
	top uint64
	// records is sorted by offset.
	records []block
	// firstFree maps a capacity to the head of its free list, encoded like block.nextFree.
	firstFree      map[uint64]uint32
	oversizedCount int
}

func newBlockHeap(inst *instance) (*blockHeap, error) {
	code := inst.pool.code
	kernel, err := code.runtime.InstantiateModule(context.Background(), code.kernel, anonymousModuleConfig)
	if err != nil {
		return nil, err
	}
	b := &blockHeap{
		owner: inst, kernel: kernel, firstFree: map[uint64]uint32{},
		topGlobal:   kernel.ExportedGlobal(rewrite.KernelTop).(api.MutableGlobal),
		inputGlobal: kernel.ExportedGlobal(rewrite.KernelInput).(api.MutableGlobal),
	}
	b.data, _ = kernel.Memory().Read(0, pageBytes)
	b.clear()
	return b, nil
}

// clear frees and zeroes every block.
func (b *blockHeap) clear() {
	clear(b.data[:b.top])
	clear(b.firstFree)
	b.records = b.records[:0]
	b.setTop(blockGap)
	b.inputGlobal.Set(0)
}

func (b *blockHeap) setTop(top uint64) {
	b.top = top
	b.topGlobal.Set(top)
}

// usedBytes returns the size that counts toward the memory limit. It does not depend on earlier messages.
func (b *blockHeap) usedBytes() int64 {
	if b == nil {
		return 0
	}
	return int64(b.top)
}

// reservedBytes returns the size that counts toward the budget.
func (b *blockHeap) reservedBytes() int64 {
	if b == nil {
		return 0
	}
	return int64(len(b.data))
}

// shouldReuse is called after each message, and returns false once the heap, which cannot shrink, has stayed oversized.
func (b *blockHeap) shouldReuse() bool {
	b.oversizedCount++
	if b.reservedBytes() <= max(minOversizedBytes, 4*b.usedBytes()) {
		b.oversizedCount = 0
	}
	return b.oversizedCount < maxOversizedMessages
}

func roundUpCapacity(length uint64) uint64 {
	step := uint64(1) << max(3, bits.Len64(length)-sizeClassBits)
	return (length + step - 1) &^ (step - 1)
}

// alloc returns the offset of a new block, or 0 for an empty one.
func (b *blockHeap) alloc(length uint64) (uint64, error) {
	if length == 0 {
		return 0, nil
	}
	length = min(length, 1<<40) // exceeds any memory limit, and cannot overflow below
	capacity := roundUpCapacity(length)
	if first := b.firstFree[capacity]; first != 0 {
		reused := &b.records[first-1]
		b.firstFree[capacity] = reused.nextFree
		*reused = block{offset: reused.offset, length: uint32(length)}
		return uint64(reused.offset), nil
	}
	offset := b.top + blockGap
	if err := b.growTo(offset + capacity); err != nil {
		return 0, err
	}
	b.records = append(b.records, block{offset: uint32(offset), length: uint32(length)})
	return offset, nil
}

// growTo raises b.top to top, growing the kernel's memory if necessary.
func (b *blockHeap) growTo(top uint64) error {
	memory, limit := &b.owner.memory, b.owner.pool.memoryLimit
	if requestedBytes := int64(len(memory.Bytes())) + int64(top); requestedBytes > limit {
		return guestFault{newMemoryLimitError(requestedBytes, limit)}
	}
	if missing := int64(top) - b.reservedBytes(); missing > 0 {
		pages := (missing + pageBytes - 1) / pageBytes
		if err := memory.reserveBudget(int64(memory.MaxResidentBytes()) + pages*pageBytes); err != nil {
			return err
		}
		kernelMemory := b.kernel.Memory()
		if _, ok := kernelMemory.Grow(uint32(pages)); !ok {
			return fmt.Errorf("wazero did not grow the plug-in's blocks to %d bytes", top)
		}
		b.data, _ = kernelMemory.Read(0, kernelMemory.Size())
	}
	b.setTop(top)
	return nil
}

// find returns the index in b.records of the allocated block that starts at offset.
func (b *blockHeap) find(offset uint64) (index int, ok bool) {
	index, ok = slices.BinarySearchFunc(b.records, offset, func(record block, offset uint64) int { return cmp.Compare(uint64(record.offset), offset) })
	return index, ok && !b.records[index].isFree
}

// getLength returns the length of the block at offset, or 0 if there is none.
func (b *blockHeap) getLength(offset uint64) uint64 {
	if index, ok := b.find(offset); ok {
		return uint64(b.records[index].length)
	}
	return 0
}

// free frees the block at offset. It ignores any other offset, because PDKs differ on whether they or the host free an
// argument.
func (b *blockHeap) free(offset uint64) {
	if index, ok := b.find(offset); ok {
		freed := &b.records[index]
		capacity := roundUpCapacity(uint64(freed.length))
		freed.isFree, freed.nextFree, b.firstFree[capacity] = true, b.firstFree[capacity], uint32(index+1)
	}
}

func newBadOffsetError(offset uint64) error {
	return fmt.Errorf("the plug-in used the offset %d, which is outside the blocks that it allocated", offset)
}

// The methods below trap on errors, so only an import may call them.

// slice returns a range of the heap, which is valid until the next alloc.
func (b *blockHeap) slice(offset, length uint64) []byte {
	if offset > b.top || length > b.top-offset {
		b.owner.trap(newBadOffsetError(offset))
	}
	b.owner.chargeWork(int(length))
	return b.data[offset : offset+length]
}

// read returns the content of the block at offset. As in Extism, it is empty if offset is in the heap but starts no block.
func (b *blockHeap) read(offset uint64) []byte { return b.slice(offset, b.getLength(offset)) }

// write copies data to a new block and returns its offset.
func (b *blockHeap) write(data []byte) uint64 {
	offset, err := b.alloc(uint64(len(data)))
	b.owner.abortOnError(err)
	copy(b.slice(offset, uint64(len(data))), data)
	return offset
}
