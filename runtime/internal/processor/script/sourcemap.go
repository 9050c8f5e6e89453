package script

import (
	"cmp"
	"encoding/base64"
	"encoding/json/v2"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unsafe"

	"github.com/sluice/sluice/runtime/internal/truncate"
	"github.com/sluice/sluice/runtime/model"
)

const (
	inlineMapPrefix = "//# sourceMappingURL=data:application/json"
	maxMappings     = 1 << 20
	maxSourceFiles  = 1 << 16
	base64Digits    = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
)

// SourceMap converts positions in the evaluated code to positions in the author's files.
type SourceMap struct {
	// fileName names the evaluated code itself.
	fileName string
	files    []string
	// mappings is sorted by generated position, and is empty if the code has no source map.
	mappings []mapping
}

// mapping has positions that count from 0. fileIndex is -1 for generated code that has no source.
type mapping struct{ generatedLine, generatedColumn, fileIndex, line, column int32 }

func compareGenerated(a, b mapping) int {
	return cmp.Or(cmp.Compare(a.generatedLine, b.generatedLine), cmp.Compare(a.generatedColumn, b.generatedColumn))
}

// splitSourceMap removes an inline source map from the last line of code, and parses it. A link to a file is left as a comment.
func splitSourceMap(code, fileName string) (string, *SourceMap, error) {
	sourceMap := &SourceMap{fileName: fileName}
	lastLineStart := strings.LastIndexByte(strings.TrimRight(code, " \t\r\n"), '\n') + 1
	url, isInline := strings.CutPrefix(code[lastLineStart:], inlineMapPrefix)
	_, encoded, isBase64 := strings.Cut(url, ";base64,")
	if !isInline || !isBase64 {
		return code, sourceMap, nil
	}
	if err := sourceMap.parse(strings.TrimSpace(encoded)); err != nil {
		return "", nil, fmt.Errorf("its inline source map is invalid (%s): build it again, or remove the last line", truncate.Text(err.Error(), maxMessageBytes))
	}
	return code[:lastLineStart], sourceMap, nil
}

// fileList bounds the number of files while it is decoded.
type fileList []string

func (l *fileList) UnmarshalJSON(encoded []byte) error {
	if count := strings.Count(string(encoded), ",") + 1; count > maxSourceFiles {
		return fmt.Errorf("it lists more than %d files", maxSourceFiles)
	}
	return json.Unmarshal(encoded, (*[]string)(l))
}

// parse decodes a source map of version 3, in base64.
func (m *SourceMap) parse(encoded string) error {
	var document struct {
		Sources  fileList `json:"sources"`
		Mappings string   `json:"mappings"`
	}
	if err := json.UnmarshalRead(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded)), &document); err != nil {
		return err
	}
	for _, name := range document.Sources {
		m.files = append(m.files, strings.Clone(truncate.Text(name, maxFileNameBytes)))
	}
	// Each field is relative to the previous segment's: the generated column, the file, the line, the column and the name.
	var fields [5]int64
	var generatedLine int32
	for line := range strings.SplitSeq(document.Mappings, ";") {
		fields[0] = 0
		for segment := range strings.FieldsFuncSeq(line, func(r rune) bool { return r == ',' }) {
			fieldCount, err := addSegment(&fields, segment)
			if err != nil {
				return err
			}
			next := mapping{generatedLine, int32(fields[0]), int32(fields[1]), int32(fields[2]), int32(fields[3])}
			switch {
			case len(m.mappings) == maxMappings:
				return fmt.Errorf("it has more than %d mappings", maxMappings)
			case fieldCount == 1:
				next.fileIndex = -1
			case int(next.fileIndex) >= len(m.files):
				return fmt.Errorf("a mapping names source %d of %d", next.fileIndex, len(m.files))
			}
			m.mappings = append(m.mappings, next)
		}
		generatedLine++
	}
	slices.SortFunc(m.mappings, compareGenerated)
	return nil
}

var errMalformedMapping = errors.New("a mapping is malformed or out of range")

// addSegment adds the variable-length quantities in segment to fields, and returns their number.
func addSegment(fields *[5]int64, segment string) (fieldCount int, err error) {
	const digitBits, continuationBit, maxShift = 5, 32, 30
	var value int64
	shift := 0
	for _, character := range segment {
		digit := int64(strings.IndexRune(base64Digits, character))
		if digit < 0 || shift > maxShift || fieldCount == len(fields) {
			return 0, errMalformedMapping
		}
		value |= (digit &^ continuationBit) << shift
		shift += digitBits
		if digit&continuationBit != 0 {
			continue
		}
		fields[fieldCount] += (value >> 1) * (1 - 2*(value&1))
		if fields[fieldCount] < 0 || fields[fieldCount] >= math.MaxInt32 {
			return 0, errMalformedMapping
		}
		fieldCount, value, shift = fieldCount+1, 0, 0
	}
	if shift != 0 || fieldCount == 2 || fieldCount == 3 {
		return 0, errMalformedMapping
	}
	return fieldCount, nil
}

// Size returns the memory that m holds, in bytes.
func (m *SourceMap) Size() int64 {
	size := cap(m.mappings) * int(unsafe.Sizeof(mapping{}))
	for _, name := range m.files {
		size += len(name) + int(unsafe.Sizeof(name))
	}
	return int64(size)
}

// Resolve returns the author's position for a line and column of the evaluated code, which count from 1.
func (m *SourceMap) Resolve(line, column int) model.SourcePosition {
	target := mapping{generatedLine: int32(min(line, math.MaxInt32) - 1), generatedColumn: int32(min(column, math.MaxInt32) - 1)}
	index, isExact := slices.BinarySearchFunc(m.mappings, target, compareGenerated)
	// A position before the first mapping of its line, in the indentation, belongs to that mapping.
	if !isExact && index > 0 && m.mappings[index-1].generatedLine == target.generatedLine {
		index--
	}
	if index == len(m.mappings) || m.mappings[index].generatedLine != target.generatedLine || m.mappings[index].fileIndex < 0 {
		return model.SourcePosition{File: m.fileName, Line: line, Column: column}
	}
	found := m.mappings[index]
	return model.SourcePosition{File: m.files[found.fileIndex], Line: int(found.line) + 1, Column: int(found.column) + 1}
}
