package queues

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"sync"
	"time"
)

// ID identifies an entry: 6 bytes of Unix milliseconds, 6 that are random for
// the process, a 3-byte block number and a slot. Ids sort roughly by time, and
// up to 128 successive ones share their first 15 bytes, which lets a driver
// index them in small, dense buckets.
type ID [16]byte

const (
	slotsPerBlock = 128
	blockLifetime = time.Second
)

var idGenerator struct {
	sync.Mutex
	next    ID
	blocks  uint32
	started time.Time
}

// NewID returns an id that no process has used.
func NewID() ID {
	idGenerator.Lock()
	defer idGenerator.Unlock()
	if idGenerator.next[15] == slotsPerBlock || time.Since(idGenerator.started) > blockLifetime {
		if idGenerator.started.IsZero() {
			rand.Read(idGenerator.next[6:12])
		}
		idGenerator.started = time.Now()
		idGenerator.blocks++
		var millis [8]byte
		binary.BigEndian.PutUint64(millis[:], uint64(idGenerator.started.UnixMilli()))
		copy(idGenerator.next[:6], millis[2:])
		binary.BigEndian.PutUint32(idGenerator.next[12:], idGenerator.blocks<<8)
	}
	id := idGenerator.next
	idGenerator.next[15]++
	return id
}

// CompanionID returns a second id that is derived from id, and that NewID never returns. The companion of a
// companion is the original id.
func (id ID) CompanionID() ID {
	id[15] ^= slotsPerBlock
	return id
}

// IsZero reports whether id is unset.
func (id ID) IsZero() bool { return id == ID{} }

// Compare returns -1, 0 or 1 as id sorts before, with or after other.
func (id ID) Compare(other ID) int { return bytes.Compare(id[:], other[:]) }

// AttachmentPrefix returns the key prefix of the records that the entry owns.
func (id ID) AttachmentPrefix() string { return "@" + id.String() + "/" }

func (id ID) String() string { return hex.EncodeToString(id[:]) }

// ParseID is the inverse of ID.String.
func ParseID(text string) (ID, error) {
	raw, err := hex.DecodeString(text)
	if err != nil || len(raw) != len(ID{}) {
		return ID{}, fmt.Errorf("%.64q is not an id: an id is 32 hexadecimal digits", text)
	}
	return ID(raw), nil
}
