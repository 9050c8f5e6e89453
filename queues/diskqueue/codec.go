package diskqueue

import (
	"bytes"
	"encoding/binary"

	"github.com/sluice/sluice/queues"
)

func appendUvarints(buf []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		buf = binary.AppendUvarint(buf, n)
	}
	return buf
}

func appendField[T string | []byte](buf []byte, field T) []byte {
	return append(binary.AppendUvarint(buf, uint64(len(field))), field...)
}

// decoder reads fields from rest. After the first error it sets failed and returns zero values.
type decoder struct {
	rest   []byte
	failed bool
}

func (d *decoder) readUint() uint64 {
	n, size := binary.Uvarint(d.rest)
	if size <= 0 {
		*d = decoder{failed: true}
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

func (d *decoder) readInt() int64 { return int64(d.readUint()) }

// readUints fills values, faster than a call of readUint for each.
func (d *decoder) readUints(values []uint64) {
	rest := d.rest
	for i := range values {
		n, size := binary.Uvarint(rest)
		if size <= 0 {
			*d = decoder{failed: true}
			return
		}
		values[i], rest = n, rest[size:]
	}
	d.rest = rest
}

func (d *decoder) readBytes(size uint64) []byte {
	if size > uint64(len(d.rest)) {
		*d = decoder{failed: true}
		return nil
	}
	field := d.rest[:size:size]
	d.rest = d.rest[size:]
	return field
}

func (d *decoder) readField() []byte { return d.readBytes(d.readUint()) }

func (d *decoder) isComplete() bool { return !d.failed && len(d.rest) == 0 }

// payload is a body or a record's value: inline, or part of a blob.
type payload struct {
	size, blobID, offset uint64
	inline               []byte
}

func (p *payload) appendTo(buf []byte) []byte {
	return append(appendUvarints(buf, p.size, p.blobID, p.offset), p.inline...)
}

// sliceBlob returns p's part of its blob's content, and whether that is in range.
func (p *payload) sliceBlob(content []byte) (part []byte, valid bool) {
	d := decoder{rest: content}
	d.readBytes(p.offset)
	part = d.readBytes(p.size)
	return part, !d.failed
}

func (d *decoder) readPayload() payload {
	p := payload{size: d.readUint(), blobID: d.readUint(), offset: d.readUint()}
	if p.blobID == 0 {
		p.inline = d.readBytes(p.size)
	}
	return p
}

// The flags of a stored row.
const flagMaybeLeased, flagHasTags = 1, 2

// row is a stored entry. Its slices are valid only during the transaction that read it.
type row struct {
	id                   queues.ID
	kind                 queues.Kind
	priority, band       uint8
	maybeLeased          uint8 // 1 if it may have been leased when the store stopped
	position             position
	keySequence          uint64
	added, notBefore     int64
	attachedBytes        int64
	queue, key, metadata []byte
	body                 payload
	// tags holds tagBytes for each tag.
	tags []byte
	// checksum is that of the stored row with this id, or 0 if there is none.
	checksum uint32
}

// accountedBytes is what the entry adds to its queue's size.
func (r *row) accountedBytes() int64 { return int64(r.body.size) + r.attachedBytes }

func (r *row) appendTo(buf []byte) []byte {
	flags := uint64(r.maybeLeased)
	if len(r.tags) > 0 {
		flags |= flagHasTags
	}
	buf = appendUvarints(buf, uint64(r.kind), uint64(r.priority), uint64(r.band), flags,
		uint64(r.position.readyAt), r.position.sequence, r.keySequence, uint64(r.added), uint64(r.notBefore), uint64(r.attachedBytes))
	buf = appendField(appendField(buf, r.queue), r.key)
	if len(r.tags) > 0 {
		buf = appendField(buf, r.tags)
	}
	return append(r.body.appendTo(appendUvarints(buf, uint64(len(r.metadata)))), r.metadata...)
}

// contentLength is the length of the inline body and the metadata, which end the encoded row.
func (r *row) contentLength() int { return len(r.body.inline) + len(r.metadata) }

// readRowHeader reads the fields that formats 1 and 2 store alike.
func (d *decoder) readRowHeader(id queues.ID) row {
	var n [10]uint64
	d.readUints(n[:])
	d.failed = d.failed || n[0] > uint64(queues.List) || n[1] > queues.MaxPriority || n[2] > blockedBand || n[3] > flagMaybeLeased|flagHasTags
	r := row{
		id: id, kind: queues.Kind(n[0]), priority: uint8(n[1]), band: uint8(n[2]), maybeLeased: uint8(n[3] & flagMaybeLeased),
		position: position{int64(n[4]), n[5]}, keySequence: n[6],
		added: int64(n[7]), notBefore: int64(n[8]), attachedBytes: int64(n[9]),
		queue: d.readField(), key: d.readField(),
	}
	if n[3]&flagHasTags != 0 {
		r.tags = d.readField()
	}
	return r
}

func decodeRow(id queues.ID, raw []byte) (row, bool) {
	d := decoder{rest: raw}
	r := d.readRowHeader(id)
	metadataLength := d.readUint()
	r.body = d.readPayload()
	r.metadata = d.readBytes(metadataLength)
	return r, d.isComplete()
}

// toEntry copies r, except for its body.
func (r *row) toEntry() queues.Entry {
	e := queues.Entry{
		Added: fromMillis(r.added),
		ID:    r.id, Queue: queues.Queue{Kind: r.kind, Name: string(r.queue)}, Key: string(r.key),
		Priority: r.priority, NotBefore: fromMillis(r.notBefore), AttachedBytes: r.attachedBytes,
	}
	if len(r.metadata) > 0 {
		e.Metadata = bytes.Clone(r.metadata)
	}
	return e
}

// record is a stored record.
type record struct {
	version uint64
	expires int64
	value   payload
}

func (r *record) isExpired(now int64) bool { return r.expires != 0 && r.expires <= now }

func (r *record) appendTo(buf []byte) []byte {
	return r.value.appendTo(appendUvarints(buf, r.version, uint64(r.expires)))
}

func decodeRecord(raw []byte) (record, bool) {
	d := decoder{rest: raw}
	r := record{version: d.readUint(), expires: d.readInt(), value: d.readPayload()}
	return r, d.isComplete()
}

// queueStats is the stored id and counters of a queue.
type queueStats struct {
	id                uint64
	entryCount, bytes int64
	// delayedCount is the number of entries that become ready after countedAt. None is ready before nextDue.
	delayedCount, countedAt, nextDue int64
	// leaseBound is an upper bound of the number of leased entries.
	leaseBound int64
}

func (t *queueStats) encode() []byte {
	return appendUvarints(nil, t.id, uint64(t.entryCount), uint64(t.bytes),
		uint64(t.delayedCount), uint64(t.countedAt), uint64(t.nextDue), uint64(t.leaseBound))
}

func decodeQueueStats(raw []byte) (queueStats, bool) {
	d := decoder{rest: raw}
	t := queueStats{d.readUint(), d.readInt(), d.readInt(), d.readInt(), d.readInt(), d.readInt(), d.readInt()}
	return t, d.isComplete()
}
