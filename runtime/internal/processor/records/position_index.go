package records

import "unicode/utf8"

// positionIndex maps the zero-based positions of a fixed-length record, in characters or in bytes of the file's
// encoding, to offsets in its decoded text.
type positionIndex struct {
	record string
	// length is the record's number of positions.
	length int
	// offsets is nil for an ASCII record. Otherwise it has length+1 entries, and all bytes of a character have its offset.
	offsets []int32
	buffer  []int32
}

// build indexes record. Positions are bytes as counter counts them, or characters if counter is nil.
func (x *positionIndex) build(record string, counter *positionCounter) {
	x.record, x.length, x.offsets = record, len(record), nil
	if isASCII(record) {
		return
	}
	x.buffer = x.buffer[:0]
	for offset, character := range record {
		for range counter.getWidth(character) {
			x.buffer = append(x.buffer, int32(offset))
		}
	}
	x.buffer = append(x.buffer, int32(len(record)))
	x.length, x.offsets = len(x.buffer)-1, x.buffer
}

// slice returns the text of up to length positions from start. isAligned is false if either end is inside a character.
func (x *positionIndex) slice(start, length int) (text string, isAligned bool) {
	start, end := min(start, x.length), min(start+length, x.length)
	if x.offsets == nil {
		return x.record[start:end], true
	}
	return x.record[x.offsets[start]:x.offsets[end]], x.isBoundary(start) && x.isBoundary(end)
}

func (x *positionIndex) isBoundary(position int) bool {
	return position == 0 || x.offsets[position] != x.offsets[position-1]
}

// hasDataFrom reports whether the record has anything but padding at or after position.
func (x *positionIndex) hasDataFrom(position int) bool {
	rest, _ := x.slice(position, x.length)
	return !isBlank(rest)
}

// measurePrefix returns the size and the number of positions of the shortest prefix of text that has minLength
// positions, or those of all of text if it has fewer. counter is as for positionIndex.build.
func measurePrefix(text string, minLength int, counter *positionCounter) (size, length int) {
	if minLength <= len(text) && isASCII(text[:minLength]) {
		return minLength, minLength
	}
	for offset, character := range text {
		if length >= minLength {
			return offset, length
		}
		length += counter.getWidth(character)
	}
	return len(text), length
}

func isASCII(text string) bool {
	var union byte
	for i := range len(text) {
		union |= text[i]
	}
	return union < utf8.RuneSelf
}
