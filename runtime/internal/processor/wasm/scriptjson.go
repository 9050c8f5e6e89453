package wasm

import (
	"bytes"
	"encoding/json/jsontext"
	"math"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// The offsets of fields in QuickJS's structures, which are the same in every engine of engineLayouts.
const (
	runtimeAtomArray = 60

	objectFlags, objectClass, objectShape, objectValues = 5, 6, 16, 20
	arrayElements, arrayElementCount                    = 36, 40

	shapePropertyCount, shapePrototype, shapeProperties = 32, 44, 48

	stringLength, stringFlags, stringContent = 4, 8, 20
	sliceParent, sliceStart                  = 20, 24
	ropeLeft, ropeRight                      = 16, 24
)

// The values of those fields.
const (
	classObject, classArray = 1, 2
	flagFastArray           = 1 << 3

	flagEnumerable, propertyKindMask = 1 << 28, 3 << 30
	flagIntegerAtom                  = 1 << 31
	atomTypeString                   = 1

	flagWideString                    = 1 << 31
	stringKindNormal, stringKindSlice = 0, 1
)

// maxEncodedDepth bounds the nesting of values, ropes and prototypes. A cycle reaches it too.
const maxEncodedDepth = 128

// maxEscapeBytes is the most bytes that one byte of a string takes in JSON.
const maxEscapeBytes = int64(len(`\u0000`))

// jsonEncoder is JSON.stringify for plain data, which it reads directly from the engine's memory.
// Its methods return false for a value that only the engine can encode, such as one with a getter or a toJSON method.
type jsonEncoder struct {
	inst      *instance
	atomArray uint32
	maxBytes  int
	output    []byte
	// text holds the last string or property name that was read, as UTF-8.
	text []byte
	// plainPrototypes holds a few prototypes that are known to provide no toJSON.
	plainPrototypes [4]uint32
}

// writeJSON makes its argument's JSON the result document. It returns false, and does nothing, unless that is plain data.
func (c nativeCall) writeJSON() jsValue {
	task := c.inst.task
	// Shared references can make the JSON far larger than the instance's memory. The engine encodes that, within the memory limit.
	maxBytes := min(task.Limits.DocumentBytes, len(c.inst.memory.Bytes()))
	e := jsonEncoder{inst: c.inst, maxBytes: maxBytes, output: make([]byte, 0, min(len(task.Body.Bytes), 64<<10)+256)}
	e.atomArray = e.readUint32(uint32(c.runtime) + runtimeAtomArray)
	isEncoded := e.appendValue(c.getArgument(0), 0) && len(e.output) <= e.maxBytes
	if isEncoded {
		c.inst.abortOnError(task.SetDocument(e.output))
	}
	return c.newValue(isEncoded)
}

func (e *jsonEncoder) viewArray(address, count, elementBytes uint32) []byte {
	return e.inst.sliceMemory(uint64(address), uint64(count)*uint64(elementBytes))
}

func (e *jsonEncoder) readUint32(address uint32) uint32 {
	return littleEndian.Uint32(e.inst.sliceMemory(uint64(address), 4))
}

func (e *jsonEncoder) readValue(address uint32) jsValue {
	return jsValue(littleEndian.Uint64(e.inst.sliceMemory(uint64(address), 8)))
}

func (e *jsonEncoder) readClass(object uint32) uint16 {
	return uint16(e.readUint32(object + objectClass))
}

func (e *jsonEncoder) appendValue(value jsValue, depth int) bool {
	switch value.tag() {
	case tagInt:
		e.output = strconv.AppendInt(e.output, int64(int32(value)), 10)
	case tagFloat:
		return e.appendNumber(value.toNumber())
	case tagBool:
		e.output = strconv.AppendBool(e.output, uint32(value) != 0)
	case tagNull:
		e.output = append(e.output, "null"...)
	case tagString, tagRope:
		e.text = e.text[:0]
		return e.readString(value, 0) && e.appendQuotedText()
	case tagObject:
		return depth < maxEncodedDepth && e.appendObject(uint32(value), depth+1)
	default:
		return false
	}
	return true
}

func (e *jsonEncoder) appendNumber(number float64) bool {
	switch magnitude := math.Abs(number); {
	case math.IsNaN(number) || math.IsInf(number, 0):
		e.output = append(e.output, "null"...)
	case number == 0: // It may be negative.
		e.output = append(e.output, '0')
	case (magnitude <= 0x1p-24 || magnitude >= 0x1p89) && isPowerOfTwo(magnitude):
		return false // For some of these, the engine prints one digit more than the shortest form has.
	default:
		e.output = jsontext.AppendFloat(e.output, number, 64)
	}
	return true
}

func isPowerOfTwo(number float64) bool {
	fraction, _ := math.Frexp(number)
	return fraction == 0.5
}

// appendQuotedText appends e.text as a JSON string. It returns false, and appends nothing, if the output would exceed e.maxBytes.
func (e *jsonEncoder) appendQuotedText() bool {
	// Only a text that might not fit is measured.
	freeBytes := int64(e.maxBytes - len(e.output))
	if maxEscapeBytes*int64(len(e.text))+2 > freeBytes && countQuotedBytes(e.text) > freeBytes {
		return false
	}
	e.output, _ = jsontext.AppendQuote(e.output, e.text) // It fails only for invalid UTF-8.
	return true
}

// countQuotedBytes returns the length of text, which is valid UTF-8, as a JSON string.
func countQuotedBytes(text []byte) int64 {
	count := int64(len(text)) + 2
	for _, b := range text {
		switch {
		case b == '"' || b == '\\' || b == '\b' || b == '\f' || b == '\n' || b == '\r' || b == '\t':
			count++
		case b < ' ':
			count += maxEscapeBytes - 1
		}
	}
	return count
}

func (e *jsonEncoder) appendObject(object uint32, depth int) bool {
	switch {
	case len(e.output) > e.maxBytes || !e.isPlain(object):
		return false
	case e.readClass(object) == classArray:
		return e.appendElements(object, depth)
	default:
		return e.appendProperties(object, depth)
	}
}

// isPlain reports whether object and its prototypes are ordinary objects or arrays, with no property named toJSON.
func (e *jsonEncoder) isPlain(object uint32) bool {
	firstPrototype := e.readUint32(e.readUint32(object+objectShape) + shapePrototype)
	for depth := 0; object != 0 && !slices.Contains(e.plainPrototypes[:], object); depth++ {
		if class := e.readClass(object); depth == maxEncodedDepth || (class != classObject && class != classArray) {
			return false
		}
		shape := e.readUint32(object + objectShape)
		for property := range slices.Chunk(e.viewProperties(shape), 8) {
			if name := e.findName(littleEndian.Uint32(property[4:])); name != 0 && e.isToJSON(name) {
				return false
			}
		}
		object = e.readUint32(shape + shapePrototype)
	}
	if !slices.Contains(e.plainPrototypes[:], firstPrototype) {
		copy(e.plainPrototypes[1:], e.plainPrototypes[:])
		e.plainPrototypes[0] = firstPrototype
	}
	return true
}

func (e *jsonEncoder) isToJSON(name uint32) bool {
	const expected = "toJSON"
	e.text = e.text[:0]
	return e.readUint32(name+stringLength)&^flagWideString == uint32(len(expected)) && (!e.readFlatString(name) || string(e.text) == expected)
}

// viewProperties returns the flags and the atom of each property, in four bytes each.
func (e *jsonEncoder) viewProperties(shape uint32) []byte {
	return e.viewArray(shape+shapeProperties, e.readUint32(shape+shapePropertyCount), 8)
}

// findName returns the address of atom's string, or 0 for an integer, a symbol, or a deleted property.
func (e *jsonEncoder) findName(atom uint32) uint32 {
	if atom == 0 || atom&flagIntegerAtom != 0 {
		return 0
	}
	if name := e.readUint32(e.atomArray + 4*atom); e.readUint32(name+stringFlags)>>30 == atomTypeString {
		return name
	}
	return 0
}

func (e *jsonEncoder) appendElements(array uint32, depth int) bool {
	// The first property is the length, which exceeds the count if the array ends with holes.
	count, length := e.readUint32(array+arrayElementCount), e.readValue(e.readUint32(array+objectValues))
	if e.readUint32(array+objectFlags)&flagFastArray == 0 || length != jsValue(count) {
		return false
	}
	e.output = append(e.output, '[')
	elements := e.viewArray(e.readUint32(array+arrayElements), count, 8)
	for offset := 0; offset < len(elements); offset += 8 {
		if offset > 0 {
			e.output = append(e.output, ',')
		}
		if len(e.output) > e.maxBytes || !e.appendValue(jsValue(littleEndian.Uint64(elements[offset:])), depth) {
			return false
		}
	}
	e.output = append(e.output, ']')
	return true
}

func (e *jsonEncoder) appendProperties(object uint32, depth int) bool {
	e.output = append(e.output, '{')
	start, values, properties := len(e.output), e.readUint32(object+objectValues), e.viewProperties(e.readUint32(object+objectShape))
	for offset := 0; offset < len(properties); offset += 8 {
		flags, atom := littleEndian.Uint32(properties[offset:]), littleEndian.Uint32(properties[offset+4:])
		name, value := e.findName(atom), e.readValue(values+uint32(offset))
		e.text = e.text[:0]
		switch {
		case flags&flagEnumerable == 0 || (name == 0 && atom&flagIntegerAtom == 0):
			continue
		// Array indexes come first in JavaScript's order. Those of ten digits may be stored as strings.
		case name == 0 || flags&propertyKindMask != 0 || !e.readFlatString(name) || (len(e.text) == 10 && len(bytes.TrimLeft(e.text, "0123456789")) == 0):
			return false
		case value == jsUndefined:
			continue
		case len(e.output) > start:
			e.output = append(e.output, ',')
		}
		if !e.appendQuotedText() {
			return false
		}
		e.output = append(e.output, ':')
		if !e.appendValue(value, depth) {
			return false
		}
	}
	e.output = append(e.output, '}')
	return true
}

// readString appends a string or a rope to e.text.
func (e *jsonEncoder) readString(value jsValue, depth int) bool {
	address := uint32(value)
	if value.tag() == tagString {
		return e.readFlatString(address)
	}
	return depth < maxEncodedDepth && e.readString(e.readValue(address+ropeLeft), depth+1) && e.readString(e.readValue(address+ropeRight), depth+1)
}

// readFlatString appends a JSString to e.text. It returns false for one with an unpaired surrogate.
func (e *jsonEncoder) readFlatString(address uint32) bool {
	content, length := address+stringContent, e.readUint32(address+stringLength)
	switch kind := e.readUint32(address+stringFlags) >> 28 & 3; {
	case int64(len(e.text))+int64(length&^flagWideString) > int64(e.maxBytes):
		return false
	case kind == stringKindSlice:
		content = e.readUint32(address+sliceParent) + stringContent + e.readUint32(address+sliceStart)
	case kind != stringKindNormal:
		return false
	}
	if length&flagWideString == 0 {
		for _, latin1 := range e.viewArray(content, length, 1) {
			e.text = utf8.AppendRune(e.text, rune(latin1))
		}
		return true
	}
	for units := e.viewArray(content, length&^flagWideString, 2); len(units) > 0; units = units[2:] {
		r := rune(littleEndian.Uint16(units))
		if utf16.IsSurrogate(r) {
			if units = units[2:]; len(units) == 0 {
				return false
			}
			if r = utf16.DecodeRune(r, rune(littleEndian.Uint16(units))); r == utf8.RuneError {
				return false
			}
		}
		e.text = utf8.AppendRune(e.text, r)
	}
	return true
}
