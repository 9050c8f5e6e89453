package storage

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"hash/fnv"
)

// Every stored entry body, entry metadata and record value starts with checksumMarker and a CRC-32C of the rest.
// Format 1 stored neither, so a value in which neither matches is returned unchanged.
const (
	// checksumMarker is not valid UTF-8, and does not start any body or metadata of format 1.
	checksumMarker     = "\xc5\xff\x9cSLC\x02\xf7"
	checksumHeaderSize = len(checksumMarker) + 4
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	errChecksumMismatch = errors.New("its checksum does not match, so the stored data is damaged")
)

// computeChecksum is seeded with owner, an entry's id or a record's key, so that a value is valid only for its owner.
func computeChecksum(owner, content []byte) uint32 {
	seed := fnv.New32a()
	seed.Write(owner)
	return crc32.Update(seed.Sum32(), castagnoli, content)
}

// fillChecksum writes the header into the first checksumHeaderSize bytes of stored, and returns stored.
func fillChecksum(owner, stored []byte) []byte {
	binary.BigEndian.PutUint32(stored[copy(stored, checksumMarker):], computeChecksum(owner, stored[checksumHeaderSize:]))
	return stored
}

// addChecksum returns a copy of content with the header.
func addChecksum(owner, content []byte) []byte {
	return fillChecksum(owner, append(make([]byte, checksumHeaderSize, checksumHeaderSize+len(content)), content...))
}

// verifyChecksum returns stored without its header, or stored itself and errChecksumMismatch.
func verifyChecksum(owner, stored []byte) (content []byte, err error) {
	if len(stored) < checksumHeaderSize {
		return stored, nil
	}
	hasMarker := string(stored[:len(checksumMarker)]) == checksumMarker
	hasChecksum := binary.BigEndian.Uint32(stored[len(checksumMarker):]) == computeChecksum(owner, stored[checksumHeaderSize:])
	switch {
	case hasMarker && hasChecksum:
		return stored[checksumHeaderSize:], nil
	case hasMarker || hasChecksum:
		return stored, errChecksumMismatch
	default:
		return stored, nil
	}
}

// addRecordChecksum is addChecksum with checksumMarker repeated at the end. A record's value may be any
// bytes, so without that, one whose whole header was overwritten would be read as a format 1 value.
func addRecordChecksum(key, value []byte) []byte {
	stored := make([]byte, checksumHeaderSize, checksumHeaderSize+len(value)+len(checksumMarker))
	return fillChecksum(key, append(append(stored, value...), checksumMarker...))
}

// verifyRecordChecksum reverses addRecordChecksum, and returns a format 1 value unchanged.
func verifyRecordChecksum(key, stored []byte) (value []byte, err error) {
	content, err := verifyChecksum(key, stored)
	value, hasTrailer := bytes.CutSuffix(content, []byte(checksumMarker))
	if hasHeader := len(content) < len(stored); err != nil || hasHeader != hasTrailer {
		return nil, errChecksumMismatch
	}
	return value, nil
}

// addMetadataChecksum is addChecksum, except that empty metadata stays empty.
func addMetadataChecksum(id ID, metadata []byte) []byte {
	if len(metadata) == 0 {
		return nil
	}
	return addChecksum(id[:], metadata)
}
