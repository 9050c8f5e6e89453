package diskqueue

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
)

// trailerSize is the length of the suffix of every stored value: a content length and a checksum.
const trailerSize = 8

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksummer computes and verifies trailers. It is not safe for concurrent use.
type checksummer struct {
	// input joins a key and a value: one CRC call costs much less than two, and the key can stay on the stack.
	input [160]byte
}

// computeChecksum covers the bucket index and the key, so that a value is valid in one location only.
func (c *checksummer) computeChecksum(bucket int, key, value []byte) uint32 {
	return crc32.Update(uint32(bucket)+1, castagnoli, append(append(c.input[:0], key...), value...))
}

// appendTrailer completes a value. Its last contentLength bytes are the caller's opaque
// content, which the checksum excludes: damage there must fail one message, not the store.
func (c *checksummer) appendTrailer(value []byte, bucket int, key []byte, contentLength int) []byte {
	checksum := c.computeChecksum(bucket, key, value[:len(value)-contentLength])
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(value, uint32(contentLength)), checksum)
}

// verifyTrailer returns a stored value without its trailer, and whether the checksum matches.
func (c *checksummer) verifyTrailer(bucket int, key, stored []byte) (value []byte, valid bool) {
	end := len(stored) - trailerSize
	if end < 0 {
		return nil, false
	}
	contentLength := binary.BigEndian.Uint32(stored[end:])
	if uint64(contentLength) > uint64(end) {
		return nil, false
	}
	return stored[:end], c.computeChecksum(bucket, key, stored[:end-int(contentLength)]) == getChecksum(stored[:end])
}

// getChecksum reads the trailer that follows a value from verifyTrailer. It returns 0 for nil.
func getChecksum(value []byte) uint32 {
	if value == nil {
		return 0
	}
	return binary.BigEndian.Uint32(value[len(value)+4 : len(value)+trailerSize])
}

// fileState is the value of stateKey, which every transaction rewrites.
type fileState struct {
	format, transactionID uint64
	// counter is the last value allocated as a tenant, queue or blob id, a sequence number or a record version.
	counter uint64
	// digest is the sum of the checksums of all other values. It detects a missing or outdated page.
	digest uint64
	// Keys from migrationKey in migrationBucket onward, and in later buckets, are still in format 1.
	migrationBucket int
	migrationKey    []byte
}

func (s *fileState) appendTo(buf []byte) []byte {
	return appendField(appendUvarints(buf, s.format, s.transactionID, s.counter, s.digest, uint64(s.migrationBucket)), s.migrationKey)
}

func (c *checksummer) decodeFileState(stored []byte) (state fileState, valid bool) {
	value, valid := c.verifyTrailer(metaBucket, stateKey, stored)
	d := decoder{rest: value}
	state = fileState{d.readUint(), d.readUint(), d.readUint(), d.readUint(), int(d.readUint()), bytes.Clone(d.readField())}
	return state, valid && d.isComplete() && uint(state.migrationBucket) <= uint(len(bucketNames))
}

// isExemptFromDigest reports whether the key is formatKey, which has no trailer so that every release can read it, or stateKey.
func isExemptFromDigest(bucket int, key []byte) bool {
	return bucket == metaBucket && (bytes.Equal(key, formatKey) || bytes.Equal(key, stateKey))
}
