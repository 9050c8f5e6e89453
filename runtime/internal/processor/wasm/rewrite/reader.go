package rewrite

import (
	"fmt"
	"unicode/utf8"
)

const maxNameBytes = 1 << 16

// reader decodes a range of a module. It keeps the first error, after which every read returns zero, so callers check err once
// per item instead of once per field.
type reader struct {
	data []byte // the module, up to the end of the range
	pos  int
	err  error
}

func (r *reader) fail(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
	r.pos = len(r.data)
}

func (r *reader) failMalformed(format string, args ...any) {
	if r.err == nil {
		r.fail("the module is invalid at byte %d: %s; rebuild it and upload the whole file", r.pos, fmt.Sprintf(format, args...))
	}
}

func (r *reader) failUnsupported(feature string) {
	r.fail("the module uses %s (at byte %d), which is not supported: build for WebAssembly 2.0 without that feature", feature, r.pos)
}

// checkLimit returns n, or fails and returns zero if n exceeds limit. itemName is a plural noun for the error message.
func (r *reader) checkLimit(n uint64, limit uint32, itemName string) uint32 {
	if n > uint64(limit) {
		r.fail("the module has too many %s: %d, and the limit is %d; make it smaller or split it", itemName, n, limit)
		return 0
	}
	return uint32(n)
}

func (r *reader) remaining() int { return len(r.data) - r.pos }

func (r *reader) peekByte() byte {
	if r.remaining() == 0 {
		return 0
	}
	return r.data[r.pos]
}

func (r *reader) readByte() byte {
	if r.pos >= len(r.data) {
		r.failMalformed("it is truncated")
		return 0
	}
	r.pos++
	return r.data[r.pos-1]
}

func (r *reader) readBytes(n uint32) []byte {
	if uint64(n) > uint64(r.remaining()) {
		r.failMalformed("it is truncated, with %d of %d bytes left", r.remaining(), n)
		return nil
	}
	r.pos += int(n)
	return r.data[r.pos-int(n) : r.pos]
}

// bytesSince returns the bytes between start and the current position.
func (r *reader) bytesSince(start int) []byte { return r.data[start:r.pos] }

func (r *reader) readU32() uint32 {
	var value uint32
	for shift := 0; ; shift += 7 {
		b := r.readByte()
		if shift == 28 && b > 0x0f {
			r.failMalformed("an integer is too large")
			return 0
		}
		value |= uint32(b&0x7f) << shift
		if b < 0x80 {
			return value
		}
	}
}

// readSigned reads a signed LEB128 integer of at most the given number of bits.
func (r *reader) readSigned(bits int) int64 {
	var value int64
	for shift := 0; shift < bits; shift += 7 {
		b := r.readByte()
		value |= int64(b&0x7f) << shift
		if b >= 0x80 {
			continue
		}
		group := int64(int8(b<<1) >> 1)
		if used := bits - shift; used < 7 && group>>(used-1) != group>>7 {
			break
		}
		return value | group<<shift
	}
	r.failMalformed("an integer is too large")
	return 0
}

// readCount reads the length of a vector whose items take at least one byte each.
func (r *reader) readCount(limit uint32, itemName string) uint32 {
	n := r.checkLimit(uint64(r.readU32()), limit, itemName)
	if int64(n) > int64(r.remaining()) {
		r.failMalformed("it is truncated, with %d bytes left for %d %s", r.remaining(), n, itemName)
		return 0
	}
	return n
}

// readIndex reads an index that must be less than size. Every index is checked here, so that a module cannot refer to the items
// that the rewriter appends to an index space.
func (r *reader) readIndex(size int, itemName string) uint32 {
	index := r.readU32()
	if int64(index) >= int64(size) {
		r.failMalformed("%s %d does not exist", itemName, index)
		return 0
	}
	return index
}

func (r *reader) readName() string {
	name := r.readBytes(r.readCount(maxNameBytes, "bytes in a name"))
	if !utf8.Valid(name) {
		r.failMalformed("a name is not UTF-8")
	}
	return string(name)
}

// readSubsection consumes a length-prefixed range and returns a reader for it.
func (r *reader) readSubsection() reader {
	size := len(r.readBytes(r.readU32()))
	return reader{data: r.data[:r.pos], pos: r.pos - size, err: r.err}
}

// finish returns the first error, or an error if unread bytes remain.
func (r *reader) finish() error {
	if r.remaining() > 0 {
		r.failMalformed("%d bytes are left over", r.remaining())
	}
	return r.err
}

func (r *reader) readValueType() ValueType {
	t := ValueType(r.readByte())
	if !t.isNumber() && !t.isReference() && t != V128 {
		r.failUnsupported(fmt.Sprintf("the value type %#x", byte(t)))
	}
	return t
}

func (r *reader) readReferenceType() ValueType {
	t := r.readValueType()
	if !t.isReference() {
		r.failMalformed("%s is not a reference type", t)
	}
	return t
}
