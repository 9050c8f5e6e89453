package rewrite

import (
	"cmp"
	"slices"
)

// maxDataGap is the largest gap between two data segments that is filled with zeros to merge them.
const maxDataGap = 64

type dataSegment struct {
	address uint64
	content []byte
}

// listConstantSegments returns the data segments sorted by address, or nil unless all are active and have constant addresses.
func (m *module) listConstantSegments() (segments []dataSegment) {
	r := reader{data: m.data}
	for range r.readU32() {
		if r.readU32() != dataActive || opcode(r.readByte()) != opI32Const {
			return nil
		}
		address := uint64(uint32(r.readSigned(32)))
		r.readByte()
		segments = append(segments, dataSegment{address, r.readBytes(r.readU32())})
	}
	slices.SortFunc(segments, func(a, b dataSegment) int { return cmp.Compare(a.address, b.address) })
	return segments
}

// mergeDataSegments merges adjacent data segments, if all have constant addresses and none overlap. Go's linker writes tens of
// thousands, not all in order. wazero evaluates each one's address for every instance, and keeps a pointer to it there.
func (m *module) mergeDataSegments() {
	var out, merged buffer
	var start, end uint64
	count := 0
	flush := func() {
		out = out.u32(dataActive).i32(uint32(start)).op(opEnd).lengthPrefixed(merged)
		merged, count = merged[:0], count+1
	}
	segments := m.listConstantSegments()
	for i, segment := range segments {
		switch {
		case segment.address < end:
			return
		case i == 0:
			start = segment.address
		case segment.address-end > maxDataGap:
			flush()
			start = segment.address
		default:
			merged = append(merged, make([]byte, segment.address-end)...)
		}
		merged = append(merged, segment.content...)
		end = start + uint64(len(merged))
	}
	if len(segments) > 0 {
		flush()
		m.dataCount, m.data = count, buffer(nil).count(count).raw(out...)
	}
}
