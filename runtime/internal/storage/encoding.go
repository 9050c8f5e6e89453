package storage

import (
	"errors"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/sluice/sluice/abi"
)

// Entry bodies use the protobuf wire format, so that a later release can add fields. Zero values are omitted.

var errMalformed = errors.New("its stored encoding is malformed")

// encoder is a buffer to which protobuf fields are appended.
type encoder []byte

func (e *encoder) writeInt(field protowire.Number, value int64) {
	if value != 0 {
		*e = protowire.AppendVarint(protowire.AppendTag(*e, field, protowire.VarintType), uint64(value))
	}
}

func (e *encoder) writeTime(field protowire.Number, value time.Time) {
	if !value.IsZero() {
		e.writeInt(field, value.UnixMilli())
	}
}

func (e *encoder) writeBool(field protowire.Number, value bool) {
	if value {
		e.writeInt(field, 1)
	}
}

func (e *encoder) writeBytes(field protowire.Number, value []byte) {
	if len(value) > 0 {
		*e = protowire.AppendBytes(protowire.AppendTag(*e, field, protowire.BytesType), value)
	}
}

func (e *encoder) writeString(field protowire.Number, value string) {
	if value != "" {
		*e = protowire.AppendString(protowire.AppendTag(*e, field, protowire.BytesType), value)
	}
}

func (e *encoder) writeID(field protowire.Number, id ID) {
	if !id.IsZero() {
		e.writeBytes(field, id[:])
	}
}

// writeRegisters writes each register as "name=value". A register's name cannot contain '='.
func (e *encoder) writeRegisters(field protowire.Number, registers abi.Registers) {
	for name, value := range registers {
		e.writePair(field, name, "=", value)
	}
}

// writePair writes name+separator+value without allocating that string.
func (e *encoder) writePair(field protowire.Number, name, separator, value string) {
	*e = protowire.AppendVarint(protowire.AppendTag(*e, field, protowire.BytesType), uint64(len(name)+len(separator)+len(value)))
	*e = append(append(append(*e, name...), separator...), value...)
}

// A Payload takes three consecutive field numbers. These are the offsets of the second and the third.
const (
	payloadPrefixOffset protowire.Number = 1
	payloadSizeOffset   protowire.Number = 2
)

func (e *encoder) writePayload(firstField protowire.Number, payload Payload) {
	e.writeBytes(firstField, payload.Inline)
	e.writeString(firstField+payloadPrefixOffset, payload.Prefix)
	e.writeInt(firstField+payloadSizeOffset, payload.ChunkedBytes)
}

// decoder iterates over protobuf fields. nextField sets field, and either intValue or bytesValue.
type decoder struct {
	remaining  []byte
	field      protowire.Number
	intValue   int64
	bytesValue []byte
	err        error
}

// nextField returns false at the end of the input, or when d.err is set.
func (d *decoder) nextField() bool {
	if len(d.remaining) == 0 || d.err != nil {
		return false
	}
	field, wireType, tagSize := protowire.ConsumeTag(d.remaining)
	d.field, d.intValue, d.bytesValue = field, 0, nil
	valueSize := -1
	switch {
	case tagSize < 0:
	case wireType == protowire.VarintType:
		var value uint64
		value, valueSize = protowire.ConsumeVarint(d.remaining[tagSize:])
		d.intValue = int64(value)
	case wireType == protowire.BytesType:
		d.bytesValue, valueSize = protowire.ConsumeBytes(d.remaining[tagSize:])
	}
	if valueSize < 0 || d.intValue < 0 {
		d.err = errMalformed
		return false
	}
	d.bytesValue = slices.Clip(d.bytesValue)
	d.remaining = d.remaining[tagSize+valueSize:]
	return true
}

func (d *decoder) readString() string { return string(d.bytesValue) }

func (d *decoder) readTime() time.Time { return time.UnixMilli(d.intValue) }

func (d *decoder) readID() (id ID) {
	if copy(id[:], d.bytesValue) != len(id) {
		d.err = errMalformed
	}
	return id
}

func (d *decoder) readRegister(registers *abi.Registers) {
	name, value, _ := strings.Cut(d.readString(), "=")
	if *registers == nil {
		*registers = abi.Registers{}
	}
	(*registers)[name] = value
}

// readPayloadField sets the field of payload that the current field number selects.
func (d *decoder) readPayloadField(firstField protowire.Number, payload *Payload) {
	switch d.field - firstField {
	case payloadPrefixOffset:
		payload.Prefix = d.readString()
	case payloadSizeOffset:
		payload.ChunkedBytes = d.intValue
	default:
		payload.Inline = d.bytesValue
	}
}
