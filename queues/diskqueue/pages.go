package diskqueue

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"math"
	"os"
	"slices"
)

// bbolt trusts its file: on a corrupt page it panics, faults, loops or returns the wrong keys.
// This file reads its page format (version 2) through system calls, with every field checked.
const (
	pageHeaderSize   = 16
	elementSize      = 16
	bucketHeaderSize = 16
	metaPageSize     = pageHeaderSize + 64

	branchPageFlag   = 0x01
	leafPageFlag     = 0x02
	metaPageFlag     = 0x04
	freelistPageFlag = 0x10

	firstDataPage = 2
	noFreelist    = math.MaxUint64
)

var byteOrder = binary.NativeEndian

type pageHeader struct {
	id       uint64
	flags    uint16
	count    int
	overflow uint64
}

func decodePageHeader(page []byte) pageHeader {
	return pageHeader{byteOrder.Uint64(page), byteOrder.Uint16(page[8:]), int(byteOrder.Uint16(page[10:])), uint64(byteOrder.Uint32(page[12:]))}
}

// metaPage locates one transaction's tree.
type metaPage struct {
	pageSize                                 int64
	root, freelist, pageCount, transactionID uint64
}

// readMetaPage reads meta page 0 or 1 at offset.
func readMetaPage(file *os.File, id uint64, offset int64) (meta metaPage, valid bool) {
	var page [metaPageSize]byte
	if _, err := file.ReadAt(page[:], offset); err != nil {
		return meta, false
	}
	fields, hash := page[pageHeaderSize:], fnv.New64a()
	hash.Write(fields[:56])
	meta = metaPage{
		pageSize: int64(byteOrder.Uint32(fields[8:])), root: byteOrder.Uint64(fields[16:]), freelist: byteOrder.Uint64(fields[32:]),
		pageCount: byteOrder.Uint64(fields[40:]), transactionID: byteOrder.Uint64(fields[48:]),
	}
	return meta, hash.Sum64() == byteOrder.Uint64(fields[56:]) && decodePageHeader(page[:]).flags == metaPageFlag && int64(id)*meta.pageSize == offset
}

// readLatestMeta returns the valid meta page with the higher transaction id, or a zero one. Where bbolt
// would silently use the remaining page, and so could undo an acknowledged commit, it also returns an error.
func readLatestMeta(file *os.File) (metaPage, error) {
	first, firstValid := readMetaPage(file, 0, 0)
	var second metaPage
	secondValid := false
	for offset := int64(1 << 10); offset <= 1<<16 && !secondValid; offset *= 2 {
		second, secondValid = readMetaPage(file, 1, offset)
	}
	const oneInvalid = "meta page %d is invalid, so the last commit may be missing"
	switch {
	case !firstValid && !secondValid:
		return metaPage{}, errors.New("both meta pages are invalid")
	case !firstValid:
		return second, fmt.Errorf(oneInvalid, 0)
	case !secondValid:
		return first, fmt.Errorf(oneInvalid, 1)
	}
	latest := first
	if second.transactionID > first.transactionID {
		latest = second
	}
	if first.transactionID+second.transactionID+1 != 2*latest.transactionID {
		return latest, fmt.Errorf("the meta pages have transaction ids %d and %d, which are not consecutive", first.transactionID, second.transactionID)
	}
	return latest, nil
}

// element is one key of a page. A branch element has a childPage; a leaf element has a value.
type element struct {
	key, value []byte
	childPage  uint64
	isBucket   bool
}

// treePage is a branch or leaf page. Reading another page into it reuses its memory.
type treePage struct {
	pageHeader
	data     []byte
	elements []element
}

// measureElements returns the length of the page that starts with data, and whether its element table is valid.
// bbolt stores the keys and values contiguously after the table, so a change to any count, offset or length shows.
func measureElements(data []byte) (length int64, valid bool) {
	if len(data) < pageHeaderSize {
		return 0, false
	}
	header := decodePageHeader(data)
	length = int64(pageHeaderSize + header.count*elementSize)
	if length > int64(len(data)) || (header.flags != leafPageFlag && (header.flags != branchPageFlag || header.count == 0)) {
		return 0, false
	}
	for index := range header.count {
		start := pageHeaderSize + index*elementSize
		fields, flags, valueLength := data[start:], uint32(0), uint32(0)
		if header.flags == leafPageFlag {
			flags, valueLength = byteOrder.Uint32(fields), byteOrder.Uint32(fields[12:])
			fields = fields[4:]
		}
		keyLength := byteOrder.Uint32(fields[4:])
		if flags > 1 || keyLength == 0 || int64(start)+int64(byteOrder.Uint32(fields)) != length {
			return 0, false
		}
		length += int64(keyLength) + int64(valueLength)
	}
	return length, true
}

// decodeElements requires that measureElements accepted p.data, and that p.data has that length.
func (p *treePage) decodeElements() {
	p.pageHeader = decodePageHeader(p.data)
	p.elements = p.elements[:0]
	d := decoder{rest: p.data[pageHeaderSize+p.count*elementSize:]}
	for fields := range slices.Chunk(p.data[pageHeaderSize:][:p.count*elementSize], elementSize) {
		var e element
		if p.flags == leafPageFlag {
			e.isBucket = byteOrder.Uint32(fields) == 1
			e.key = d.readBytes(uint64(byteOrder.Uint32(fields[8:])))
			e.value = d.readBytes(uint64(byteOrder.Uint32(fields[12:])))
		} else {
			e.key, e.childPage = d.readBytes(uint64(byteOrder.Uint32(fields[4:]))), byteOrder.Uint64(fields[8:])
		}
		p.elements = append(p.elements, e)
	}
}

// decodeBucket reads the value of an element that isBucket. It returns the bucket's root page id, or 0 and its inline page.
func decodeBucket(value []byte) (rootPage uint64, inline treePage, err error) {
	if len(value) == bucketHeaderSize && byteOrder.Uint64(value) != 0 {
		return byteOrder.Uint64(value), inline, nil
	}
	if len(value) > bucketHeaderSize && byteOrder.Uint64(value) == 0 {
		inline.data = value[bucketHeaderSize:]
		if length, valid := measureElements(inline.data); valid && length == int64(len(inline.data)) {
			inline.decodeElements()
			if inline.flags == leafPageFlag {
				return 0, inline, nil
			}
		}
	}
	return 0, inline, errors.New("a bucket header is invalid")
}

// pageFile reads the pages of one transaction.
type pageFile struct {
	file *os.File
	metaPage
}

func (f *pageFile) readAt(buffer []byte, id uint64, offset int64) error {
	_, err := f.file.ReadAt(buffer, int64(id)*f.pageSize+offset)
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("page %d is past the end of the file", id)
	}
	return err
}

// readFirstPage reads page id, without its overflow pages, into p.
func (f *pageFile) readFirstPage(id uint64, p *treePage) error {
	if id < firstDataPage || id >= f.pageCount {
		return fmt.Errorf("page id %d is out of range", id)
	}
	p.data = slices.Grow(p.data[:0], int(f.pageSize))[:f.pageSize]
	if err := f.readAt(p.data, id, 0); err != nil {
		return err
	}
	p.pageHeader = decodePageHeader(p.data)
	if p.id != id || id+p.overflow >= f.pageCount {
		return fmt.Errorf("page %d has an invalid header", id)
	}
	return nil
}

// readTreeHeader is readFirstPage for a branch or leaf. It returns the length of the page's content.
func (f *pageFile) readTreeHeader(id uint64, p *treePage) (length int64, err error) {
	if err := f.readFirstPage(id, p); err != nil {
		return 0, err
	}
	length, valid := measureElements(p.data)
	if !valid || uint64((length-1)/f.pageSize) != p.overflow {
		return 0, fmt.Errorf("page %d has an invalid element table", id)
	}
	return length, nil
}

// readOverflow extends or truncates p.data to length.
func (f *pageFile) readOverflow(p *treePage, length int64) error {
	p.data = slices.Grow(p.data, int(max(length-f.pageSize, 0)))[:length]
	if length <= f.pageSize {
		return nil
	}
	return f.readAt(p.data[f.pageSize:], p.id, f.pageSize)
}

func (f *pageFile) readTreePage(id uint64, p *treePage) error {
	length, err := f.readTreeHeader(id, p)
	if err == nil {
		err = f.readOverflow(p, length)
	}
	if err == nil {
		p.decodeElements()
	}
	return err
}

// readFreelist returns the header of the stored freelist, and the page ids in it.
func (f *pageFile) readFreelist() (header pageHeader, ids []uint64, err error) {
	var p treePage
	if err := f.readFirstPage(f.freelist, &p); err != nil {
		return header, nil, err
	}
	start, count := uint64(pageHeaderSize), uint64(p.count)
	if count == math.MaxUint16 {
		start, count = start+8, byteOrder.Uint64(p.data[start:])
	}
	if p.flags != freelistPageFlag || count > f.pageCount || start+8*count > (p.overflow+1)*uint64(f.pageSize) {
		return header, nil, fmt.Errorf("page %d is not a valid freelist", p.id)
	}
	if err := f.readOverflow(&p, int64(start+8*count)); err != nil {
		return header, nil, err
	}
	for id := range slices.Chunk(p.data[start:], 8) {
		ids = append(ids, byteOrder.Uint64(id))
	}
	return p.pageHeader, ids, nil
}
