package diskqueue

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"

	"github.com/sluice/sluice/queues"
)

// maxTreeDepth is far above the depth of any B+ tree that fits in a file.
const maxTreeDepth = 32

type pageUse uint8

const (
	pageUnreferenced pageUse = iota
	pageInUse
	pageFree
)

// keyRange is the keys from start up to, but not including, end. A nil bound is unlimited.
type keyRange struct{ start, end []byte }

func (r keyRange) contains(key []byte) bool {
	return bytes.Compare(key, r.start) >= 0 && (r.end == nil || bytes.Compare(key, r.end) < 0)
}

// verifier checks every page of a transaction's tree and every checksum. Of a blob it reads only the first page.
type verifier struct {
	checksummer
	pageFile
	// visit, unless nil, receives each valid key with its value in format 2, or with its bucket header for a blob.
	visit func(bucket int, key, value []byte)
	// stop ends the verification early when it is closed.
	stop <-chan struct{}

	state    fileState
	digest   uint64
	pages    []pageUse
	problems []error
	// unreadable lists the key ranges of the pages that could not be read.
	unreadable [len(bucketNames)][]keyRange
	// hasFreelist is true if the file has a valid freelist, so that pageUnreferenced excludes free pages.
	hasFreelist bool
	blobPage    treePage
}

// verifyFile checks the latest transaction of a file that nothing is writing.
// It returns an error only for a file that is not in a readable format; v.problems lists the damage.
func (v *verifier) verifyFile(file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if info.Size() == 0 {
		v.report(errors.New("the file is empty"))
		return nil
	}
	meta, err := readLatestMeta(file)
	v.report(err)
	v.pageFile = (pageFile{file, meta})
	if meta.pageCount == 0 {
		return nil
	}
	if expected := int64(meta.pageCount) * meta.pageSize; info.Size() < expected {
		v.report(fmt.Errorf("the file is truncated to %d bytes, from at least %d", info.Size(), expected))
	}
	if meta.transactionID <= 1 && len(v.problems) == 0 {
		return nil // bbolt created the file, and nothing was ever committed
	}
	return v.verifyTree()
}

func (v *verifier) report(problem error) {
	if problem != nil {
		v.problems = append(v.problems, problem)
	}
}

func (v *verifier) verifyTree() error {
	v.pages = make([]pageUse, v.pageCount)
	v.state = fileState{migrationBucket: len(bucketNames)}
	if v.freelist != noFreelist {
		v.report(v.markFreePages())
	}
	headers := map[string][]byte{}
	v.walkPage(v.root, keyRange{}, 0, func(e *element) {
		if e.isBucket {
			headers[string(e.key)] = bytes.Clone(e.value)
		}
	}, func(_ keyRange, err error) { v.report(err) })
	if len(v.problems) == 0 && !slices.ContainsFunc(bucketNames[:], func(name string) bool { return headers[name] != nil }) && len(headers) > 0 {
		return errors.New(fileName + " is not a Sluice store: choose another directory")
	}

	// The format, which says how to check a value, is itself in the meta bucket.
	var metaElements []element
	v.walkBucket(metaBucket, headers[bucketNames[metaBucket]], func(e *element) {
		metaElements = append(metaElements, element{key: bytes.Clone(e.key), value: bytes.Clone(e.value), isBucket: e.isBucket})
	})
	if err := v.loadState(metaElements); err != nil {
		return err
	}
	for i := range metaElements {
		v.verifyValue(metaBucket, &metaElements[i])
	}
	for bucket := metaBucket + 1; bucket < len(bucketNames); bucket++ {
		v.verifyBucket(bucket, headers[bucketNames[bucket]])
	}
	if len(v.problems) == 0 && v.digest != v.state.digest {
		v.report(errors.New("the sum of all checksums does not match, so a page is missing or outdated"))
	}
	return nil
}

func (v *verifier) loadState(metaElements []element) error {
	var version int
	var stored []byte
	for _, e := range metaElements {
		if bytes.Equal(e.key, formatKey) {
			version, _ = strconv.Atoi(string(e.value)) // 0 is reported below
		} else if bytes.Equal(e.key, stateKey) {
			stored = e.value
		}
	}
	state, valid := v.decodeFileState(stored)
	switch {
	case valid && state.format == formatVersion:
		v.state = state
		if version != formatVersion {
			v.report(fmt.Errorf("the format version is %d in a file of format %d", version, formatVersion))
		} else if state.transactionID < v.transactionID {
			v.report(fmt.Errorf("the root page is from transaction %d, not %d", state.transactionID, v.transactionID))
		}
	case version > formatVersion:
		return fmt.Errorf("%w (format %d, and this one reads %d): upgrade Sluice", queues.ErrNewerFormat, version, formatVersion)
	case version == 1 && stored == nil:
		v.state = fileState{format: 1}
	default:
		v.report(errors.New("the format version or the state record is invalid"))
	}
	return nil
}

func (v *verifier) markFreePages() error {
	header, ids, err := v.readFreelist()
	if err == nil {
		err = v.markInUse(header)
	}
	if err != nil {
		return err
	}
	for _, id := range ids {
		if id < firstDataPage || id >= v.pageCount || v.pages[id] != pageUnreferenced {
			clear(v.pages)
			return fmt.Errorf("the freelist has the invalid page id %d", id)
		}
		v.pages[id] = pageFree
	}
	v.hasFreelist = true
	return nil
}

func (v *verifier) markInUse(header pageHeader) error {
	pages := v.pages[header.id : header.id+header.overflow+1]
	if slices.Contains(pages, pageInUse) {
		return fmt.Errorf("page %d is referenced twice", header.id)
	}
	if slices.Contains(pages, pageFree) {
		// Either the reference or the freelist is wrong.
		v.hasFreelist = false
		v.report(fmt.Errorf("page %d is both in use and free, so its content may be outdated", header.id))
	}
	for i := range pages {
		pages[i] = pageInUse
	}
	return nil
}

func (v *verifier) verifyBucket(bucket int, header []byte) {
	// A blob's key has no checksum, but the key after it has: that of its reference count.
	var blob []byte
	v.walkBucket(bucket, header, func(e *element) {
		switch {
		case bucket != blobsBucket:
			v.verifyValue(bucket, e)
		case e.isBucket && isBlobKey(bucket, e.key):
			blob = append(blob[:0], e.key...)
			if err := v.verifyBlob(e.value); err != nil {
				v.report(fmt.Errorf("blob %x: %w", e.key, err))
			} else if v.visit != nil {
				v.visit(bucket, e.key, e.value)
			}
		case v.verifyValue(bucket, e) && (len(blob) == 0 || !bytes.HasPrefix(e.key, blob)):
			v.report(fmt.Errorf("blob %x is missing", e.key[:len(e.key)-1]))
		}
	})
}

func (v *verifier) verifyValue(bucket int, e *element) (valid bool) {
	if !e.isBucket && isExemptFromDigest(bucket, e.key) {
		return true
	}
	var value []byte
	if v.state.isFormat1(bucket, e.key) {
		value, _, valid = convertFormat1(bucket, e.value)
	} else {
		value, valid = v.verifyTrailer(bucket, e.key, e.value)
		if valid {
			v.digest += uint64(getChecksum(value))
		}
	}
	if !valid || e.isBucket {
		v.report(newKeyError(bucket, e.key))
		return false
	}
	if v.visit != nil {
		v.visit(bucket, e.key, value)
	}
	return true
}

func (v *verifier) verifyBlob(header []byte) error {
	rootPage, page, err := decodeBucket(header)
	if err != nil {
		return err
	}
	if rootPage != 0 {
		if _, err := v.readTreeHeader(rootPage, &v.blobPage); err != nil {
			return err
		}
		page = v.blobPage
	}
	// The page has one plain element, whose key is blobKey.
	fields := page.data[pageHeaderSize:]
	if page.flags != leafPageFlag || page.count != 1 || byteOrder.Uint32(fields) != 0 ||
		int(byteOrder.Uint32(fields[8:])) != len(blobKey) || !bytes.HasPrefix(fields[elementSize:], blobKey) {
		return errors.New("its page does not hold a blob")
	}
	if rootPage != 0 {
		return v.markInUse(page.pageHeader)
	}
	return nil
}

func (v *verifier) walkBucket(bucket int, header []byte, visit func(*element)) {
	skip := func(keys keyRange, err error) {
		v.report(fmt.Errorf("bucket %q: %w", bucketNames[bucket], err))
		v.unreadable[bucket] = append(v.unreadable[bucket], keyRange{bytes.Clone(keys.start), bytes.Clone(keys.end)})
	}
	rootPage, inline, err := decodeBucket(header)
	switch {
	case err != nil:
		skip(keyRange{}, err)
	case rootPage != 0:
		v.walkPage(rootPage, keyRange{}, 0, visit, skip)
	default:
		v.walkElements(&inline, keyRange{}, 0, visit, skip)
	}
}

// walkPage passes the leaf elements under page id to visit, and the key range of each unreadable page to skip.
func (v *verifier) walkPage(id uint64, keys keyRange, depth int, visit func(*element), skip func(keyRange, error)) {
	select {
	case <-v.stop:
		return
	default:
	}
	page := treePagePool.Get().(*treePage)
	defer treePagePool.Put(page)
	err := v.readTreePage(id, page)
	if err == nil && depth > maxTreeDepth {
		err = fmt.Errorf("page %d is more than %d levels deep", id, maxTreeDepth)
	}
	if err == nil {
		err = v.markInUse(page.pageHeader)
	}
	if err != nil {
		skip(keys, err)
		return
	}
	v.walkElements(page, keys, depth, visit, skip)
}

func (v *verifier) walkElements(page *treePage, keys keyRange, depth int, visit func(*element), skip func(keyRange, error)) {
	// A parent's key for a page equals that page's first key.
	sorted := keys.start == nil || (page.count > 0 && bytes.Equal(page.elements[0].key, keys.start))
	for i := range page.elements {
		e, childKeys := &page.elements[i], keys
		childKeys.start = e.key
		if i+1 < page.count {
			childKeys.end = page.elements[i+1].key
		}
		sorted = sorted && childKeys.contains(e.key)
		if page.flags == leafPageFlag {
			visit(e)
		} else {
			v.walkPage(e.childPage, childKeys, depth+1, visit, skip)
		}
	}
	if !sorted {
		skip(keys, fmt.Errorf("the keys of page %d are out of order", page.id))
	}
}

var treePagePool = sync.Pool{New: func() any { return new(treePage) }}
