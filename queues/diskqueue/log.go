package diskqueue

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
)

const (
	logName  = "sluice.log"
	logBytes = 4 << 20
	// logReserveName is a file that holds the disk space for one checkpoint, and is deleted when the disk fills.
	// Its size allows a page of the bbolt file for each of maxOverlayChanges, with their branch pages and the log's content.
	logReserveName  = "sluice.log.reserve"
	logReserveBytes = 48 << 20
	// logPageBytes aligns the records, so that a torn write cannot damage an earlier one.
	logPageBytes = 4 << 10
	// maxLogRecordBytes keeps large bodies from being written twice.
	maxLogRecordBytes = 1 << 20
	// logHeaderBytes holds a record's checksum, length and generation, and the state's counter and digest.
	logHeaderBytes = 4 + 4 + 8 + 8 + 8
	// maxGenerations separates the generations of one log from those of another, since each starts at a random number.
	maxGenerations = 1 << 40
)

// writeAheadLog is the file that makes the overlay durable. Each checkpoint starts a new generation, which overwrites the last.
type writeAheadLog struct {
	file       *os.File
	generation uint64
	// offset is where the next record starts. The first page holds an empty record that identifies the file.
	offset int64
}

// logRecord is a header followed by the changes of one transaction. It is nil if they are not being logged.
type logRecord []byte

// appendChange adds a change, in which an empty value is a deletion. It discards a record that becomes too large.
func (r *logRecord) appendChange(bucket int, key, stored []byte) {
	if *r == nil || len(*r)+len(key)+len(stored) > maxLogRecordBytes {
		*r = nil
		return
	}
	*r = appendField(appendField(append(*r, byte(bucket)), key), stored)
}

func (r logRecord) getGeneration() uint64 { return binary.BigEndian.Uint64(r[8:]) }

// finish fills in the header, and pads the record to whole pages, since a partial write to an uncached page would read it first.
func (r logRecord) finish(generation uint64, state *fileState) []byte {
	binary.BigEndian.PutUint32(r[4:], uint32(len(r)))
	binary.BigEndian.PutUint64(r[8:], generation)
	binary.BigEndian.PutUint64(r[16:], state.counter)
	binary.BigEndian.PutUint64(r[24:], state.digest)
	binary.BigEndian.PutUint32(r, crc32.Checksum(r[4:], castagnoli))
	return append(r, make([]byte, alignToLogPage(len(r))-len(r))...)
}

func alignToLogPage(size int) int { return (size + logPageBytes - 1) / logPageBytes * logPageBytes }

// createLog writes the whole file, so that appending a record changes none of the file system's metadata.
func createLog(directory string) (*writeAheadLog, error) {
	file, err := os.OpenFile(filepath.Join(directory, logName), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	var seed [8]byte
	rand.Read(seed[:])
	l := &writeAheadLog{file: file, generation: binary.BigEndian.Uint64(seed[:]), offset: logBytes}
	_, err = file.Write(make(logRecord, logHeaderBytes).finish(l.generation, new(fileState)))
	if err := errors.Join(err, l.erase(), allocateFile(filepath.Join(directory, logReserveName), logReserveBytes), syncDirectory(directory)); err != nil {
		deleteLogFiles(directory)
		return nil, errors.Join(err, file.Close())
	}
	return l, nil
}

// deleteLogFiles ignores errors, since the store does not read these files without logKey.
func deleteLogFiles(directory string) {
	_ = os.Remove(filepath.Join(directory, logReserveName))
	_ = os.Remove(filepath.Join(directory, logName))
}

// erase overwrites every record. The file must have been checkpointed.
func (l *writeAheadLog) erase() error {
	zeros := make([]byte, logPageBytes)
	// Larger writes would make the kernel cache the file in larger units, each of which it writes back as a whole.
	for offset := int64(logPageBytes); offset < logBytes; offset += logPageBytes {
		if _, err := l.file.WriteAt(zeros, offset); err != nil {
			return err
		}
	}
	return l.file.Sync()
}

func (l *writeAheadLog) hasSpaceFor(record logRecord) bool {
	return l.offset+int64(alignToLogPage(len(record))) <= logBytes
}

// appendRecord writes and syncs record, after which the store has state.
func (l *writeAheadLog) appendRecord(record logRecord, state *fileState) error {
	count, err := l.file.WriteAt(record.finish(l.generation, state), l.offset)
	if err != nil {
		return err
	}
	l.offset += int64(count)
	return syncData(l.file)
}

// decodeLogRecord returns the record at the start of content, or nil if there is no valid one.
func decodeLogRecord(content []byte) logRecord {
	length := int(binary.BigEndian.Uint32(content[4:]))
	if length < logHeaderBytes || length > min(len(content), maxLogRecordBytes+logPageBytes) ||
		crc32.Checksum(content[4:length], castagnoli) != binary.BigEndian.Uint32(content) {
		return nil
	}
	return content[:length]
}

// replayLog passes each change of a generation to apply, in order, and updates state. Only the last record can be incomplete
// after a crash, so it returns an error for any other that is invalid, but still applies those after it.
func replayLog(directory string, generation uint64, state *fileState, apply func(bucket int, key, stored []byte)) (problem error) {
	content, err := os.ReadFile(filepath.Join(directory, logName))
	if err != nil {
		return fmt.Errorf("the latest commits are in %s, which cannot be read: %w", logName, err)
	}
	if len(content) != logBytes {
		problem = fmt.Errorf("%s has %d bytes, not %d", logName, len(content), logBytes)
	} else if first := decodeLogRecord(content); first == nil || generation-first.getGeneration() > maxGenerations {
		problem = fmt.Errorf("%s is corrupt, or belongs to another store", logName)
	}
	expectedOffset := logPageBytes
	for offset := logPageBytes; offset+logPageBytes <= len(content); offset += logPageBytes {
		// Users' data can imitate a record on any page but the first, so there only the exact generation, which is random, matches.
		age := logRecord(content[offset:]).getGeneration() - generation
		if age > maxGenerations || (age > 0 && offset > logPageBytes) {
			continue
		}
		switch record := decodeLogRecord(content[offset:]); {
		case record == nil:
		case age > 0:
			return fmt.Errorf("%s is older than %s", fileName, logName)
		default:
			if offset != expectedOffset {
				problem = fmt.Errorf("the record at byte %d of %s is corrupt", expectedOffset, logName)
			}
			record.applyChanges(state, apply)
			expectedOffset = offset + alignToLogPage(len(record))
		}
	}
	return problem
}

func (r logRecord) applyChanges(state *fileState, apply func(bucket int, key, stored []byte)) {
	state.counter, state.digest = binary.BigEndian.Uint64(r[16:]), binary.BigEndian.Uint64(r[24:])
	for d := (decoder{rest: r[logHeaderBytes:]}); len(d.rest) > 0; {
		bucket, key, stored := d.readUint(), d.readField(), d.readField()
		if d.failed || bucket >= uint64(len(bucketNames)) {
			return
		}
		if len(stored) == 0 {
			stored = nil
		}
		apply(int(bucket), key, stored)
	}
}
