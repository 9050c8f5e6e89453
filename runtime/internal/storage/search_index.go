package storage

import (
	"context"
	"crypto/sha256"
	"encoding/binary"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/internal/jsonpointer"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime/model"
)

// indexedValueSeparator follows the field of an encoded IndexedValue. A field cannot contain a control character.
const indexedValueSeparator = "\x00"

// IndexedValue is the value that a field of a channel's index setting had in a message.
type IndexedValue struct{ Field, Value string }

// ExtractIndexedValues returns the values of fields in a message. It omits those that are absent, empty or too long.
func ExtractIndexedValues(fields []string, document []byte, registers abi.Registers) (values []IndexedValue) {
	for _, field := range fields {
		value := registers[field]
		if model.IsJSONPointer(field) {
			value, _ = jsonpointer.FindText(document, field)
		}
		if value != "" && len(value) <= model.MaxIndexedValueBytes {
			values = append(values, IndexedValue{field, value})
		}
	}
	return values
}

// computeTag returns the tag of a channel's messages that have an indexed value. Stores keep it, so it must never change.
func computeTag(channel, value string) queues.Tag {
	sum := sha256.Sum256(append(append(append(make([]byte, 0, 128), channel...), 0), value...))
	return queues.Tag(binary.BigEndian.Uint64(sum[:]))
}

// appendTags appends a tag for each indexed value of a message of channel.
func (e *Envelope) appendTags(tags []queues.Tag, channel string) []queues.Tag {
	for _, indexed := range e.IndexedValues {
		tags = append(tags, computeTag(channel, indexed.Value))
	}
	return tags
}

// LookupIndex returns, in descending order, up to limit ids of the channel's messages that may have the indexed value.
// Unless before is zero, it returns only smaller ids.
func (s *TenantStore) LookupIndex(ctx context.Context, channel, value string, before ID, limit int) ([]ID, error) {
	finder, isFinder := s.rawDriver.(queues.TagFinder)
	if !isFinder {
		return nil, model.ErrInvalid.Errorf("key needs a store that implements queues.TagFinder, and this one does not: search by text")
	}
	ids, err := finder.FindTagged(ctx, s.tenant, computeTag(channel, value), before, limit)
	return ids, translateError(err)
}
