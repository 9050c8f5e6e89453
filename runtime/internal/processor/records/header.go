package records

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// maxHeaderCandidates is how many rows, within prefixBytes, are searched for the header.
const maxHeaderCandidates = 100

// headerCandidate is a row near the start of a file, as one separator splits it.
type headerCandidate struct {
	dialect
	// names are its cells up to the last that is not blank.
	names []string
	// end is the index after the row in the window's text, and nextLine the line number there.
	end            int
	line, nextLine int64
	isBeforeBlank  bool
	// hasSpacedSeparator is set if a space follows a separator, as in prose.
	hasSpacedSeparator bool
}

// isComment reports whether the row starts with "#", other than as a whole cell that names a column of row numbers.
func (h *headerCandidate) isComment() bool {
	return strings.HasPrefix(h.names[0], "#") && (h.names[0] != "#" || len(h.names) == 1)
}

// hasOnlyNames reports whether no cell is empty or starts with a digit.
func (h *headerCandidate) hasOnlyNames() bool {
	return !slices.ContainsFunc(h.names, func(name string) bool { return name == "" || name[0] >= '0' && name[0] <= '9' })
}

func (h *headerCandidate) findColumn(column string) int {
	return slices.IndexFunc(h.names, func(name string) bool { return strings.EqualFold(name, column) })
}

// listHeaderCandidates returns the first non-blank rows from textIndex in w.text, which is at the given line.
func listHeaderCandidates(w *window, separator byte, textIndex int, line int64) (rows []headerCandidate) {
	d := dialect{separator: separator}
	for r := new(row); textIndex < len(w.text) && len(rows) < maxHeaderCandidates; textIndex, line = textIndex+r.size, line+r.lineCount {
		d.splitRow(r, w.text[textIndex:], w.isAtEnd, false)
		if r.size == 0 {
			break
		}
		if usedCount := r.countUsedCells(); usedCount > 0 {
			rows = append(rows, headerCandidate{
				separator: separator, width: len(r.cells), namedWidth: usedCount,
				names: slices.Clone(r.cells[:usedCount]), end: textIndex + r.size, line: line, nextLine: line + r.lineCount,
				hasSpacedSeparator: strings.Contains(w.text[textIndex:textIndex+r.size], string(rune(separator))+" "),
			})
		} else if len(rows) > 0 {
			rows[len(rows)-1].isBeforeBlank = true
		}
	}
	return rows
}

// containsErrorsColumn reports whether text contains errorsColumn in any case.
func containsErrorsColumn(text string) bool {
	word := errorsColumn[1:]
	for after := range strings.SplitSeq(text, "_") {
		if len(after) >= len(word) && strings.EqualFold(after[:len(word)], word) {
			return true
		}
	}
	return false
}

// findResultsHeader returns the header of a results file that was saved with any common separator, or nil for another file.
func findResultsHeader(w *window) *headerCandidate {
	if !containsErrorsColumn(w.text) {
		return nil
	}
	for _, separator := range []byte(commonSeparators) {
		for _, h := range listHeaderCandidates(w, separator, 0, 1) {
			if h.findColumn(lineColumn) >= 0 && h.findColumn(errorsColumn) >= 0 {
				for i, name := range h.names {
					h.names[i] = strings.TrimPrefix(name, textPrefix)
				}
				h.isResultsFile = true
				return &h
			}
		}
	}
	return nil
}

// checkResultsHeader returns an error if header, which findResultsHeader found in w, may be part of a record instead.
// Otherwise a value that contains _line and _errors could make later values pass as records, without verification.
func (p *fileProcessor) checkResultsHeader(w *window, header *headerCandidate) error {
	_, isField := p.columnIndex[normalizeName(header.names[0])]
	isPlausible := !p.isFixedLength || isField || header.findColumn(lineColumn) == 0 || header.findColumn(errorsColumn) == 0
	for _, line := range strings.SplitN(w.text, "\n", int(header.line))[:header.line-1] {
		line = strings.Trim(line, commonSeparators+"\" \r")
		isTitle := strings.HasPrefix(line, "#") || !strings.ContainsAny(line, commonSeparators)
		isPlausible = isPlausible && (line == "" || strings.EqualFold(line, "sep=") || isTitle && !p.isFixedLength)
	}
	if isPlausible {
		return nil
	}
	return fmt.Errorf("line %d: the row has %s and %s, as the header of a results file does, but does not start the file: "+
		"remove the rows and columns before it, or those words from the record", header.line, lineColumn, errorsColumn)
}

// findHeader selects the separator and the header row that have the highest score together.
func (p *fileProcessor) findHeader(w *window) (*headerCandidate, error) {
	separators, textIndex, line := commonSeparators, 0, int64(1)
	firstLine, size := cutLine(w.text, w.isAtEnd)
	if declared, found := strings.CutPrefix(strings.ToLower(strings.Trim(firstLine, "\"\r ")), "sep="); found && declared != "" && isValidSeparator(declared[:1]) {
		separators, textIndex, line = declared[:1], size, 2
	}
	if p.separator != "" {
		separators = p.separator
	}
	var best *headerCandidate
	var bestRows []headerCandidate
	bestScore, isTied, hasFields := 0, false, len(p.columns) > 0
	for _, separator := range []byte(separators) {
		rows := listHeaderCandidates(w, separator, textIndex, line)
		header, score := p.selectHeaderByNames(rows)
		if !hasFields {
			header, score = selectHeaderByWidth(rows)
		}
		if score > bestScore {
			best, bestRows, bestScore, isTied = header, rows, score, false
		} else if score == bestScore && header != nil && len(header.names) > 1 {
			isTied = true
		}
		if hasFields && bestScore == len(p.columns) {
			break
		}
	}
	switch {
	case w.isAtEnd && strings.TrimSpace(w.text) == "":
		return nil, errEmptyFile
	case best == nil && hasFields:
		return nil, fmt.Errorf("line %d: no header names any field, such as %q, in the first %d rows: add one, or set records.separator", line, p.columns[0], maxHeaderCandidates)
	case best == nil:
		return nil, errors.New("line 1: the file has no header in its first 128 KiB: start it with a row that names the columns")
	case hasFields:
		return best, nil
	case isTied:
		return nil, fmt.Errorf("line %d: more than one separator fits the file: set records.separator", best.line)
	}
	return resolveCommentHeader(bestRows, best)
}

// selectHeaderByNames returns the first row that names the most fields, and their number. A later row wins a tie with a comment.
func (p *fileProcessor) selectHeaderByNames(rows []headerCandidate) (header *headerCandidate, score int) {
	for i := 0; i < len(rows) && (score < len(p.columns) || header != nil && header.isComment()); i++ {
		matched := map[int]bool{}
		for _, name := range rows[i].names {
			if index, exists := p.columnIndex[normalizeName(name)]; exists {
				matched[index] = true
			}
		}
		if len(matched) > score || len(matched) == score && header != nil && header.isComment() {
			header, score = &rows[i], len(matched)
		}
	}
	return header, score
}

// selectHeaderByWidth returns the first row, other than a comment, whose width is close to the most common one.
// The score increases with the number of rows that have that width.
func selectHeaderByWidth(rows []headerCandidate) (header *headerCandidate, score int) {
	rows = slices.DeleteFunc(slices.Clone(rows), func(h headerCandidate) bool { return h.isComment() })
	rowCounts, commonWidth := map[int]int{}, 0
	for _, h := range rows {
		rowCounts[h.width]++
		if h.width > 1 && (rowCounts[h.width] > rowCounts[commonWidth] || rowCounts[h.width] == rowCounts[commonWidth] && h.width > commonWidth) {
			commonWidth = h.width
		}
	}
	if commonWidth == 0 || rowCounts[1] > 2*(len(rows)-rowCounts[1]) {
		commonWidth = 1
	}
	for i, h := range rows {
		nameCount := len(h.names)
		switch {
		case commonWidth == 1 && h.isBeforeBlank && i == 0 && len(rows) > 2 && !rows[1].isBeforeBlank:
			// A title above a single column.
		case commonWidth == 1:
			return &rows[i], 1
		case nameCount < commonWidth && i+2 < len(rows) && len(rows[i+1].names) == commonWidth && rows[i+1].hasOnlyNames():
			// A title that contains the separator.
		case nameCount > 1 && 2*nameCount > commonWidth && (nameCount >= commonWidth || !h.isBeforeBlank || i == len(rows)-1):
			return &rows[i], rowCounts[commonWidth]*maxColumns + min(commonWidth, maxColumns-1)
		}
	}
	// No row has enough names, as when all end in several separators.
	for i, h := range rows {
		if h.width == commonWidth {
			return &rows[i], 2
		}
	}
	return nil, 0
}

// resolveCommentHeader decides between header, which selectHeaderByWidth chose from rows, and a row above it that
// starts with "#" and has as many columns, such as "# of items,name".
func resolveCommentHeader(rows []headerCandidate, header *headerCandidate) (*headerCandidate, error) {
	headerIndex := slices.IndexFunc(rows, func(h headerCandidate) bool { return h.line == header.line })
	for i := headerIndex - 1; i >= 0; i-- {
		comment := &rows[i]
		isProse := comment.hasSpacedSeparator && !header.hasSpacedSeparator
		if !comment.isComment() || comment.width != header.width || len(comment.names) < len(header.names) || isProse {
			continue
		}
		hasTypedData := slices.ContainsFunc(rows[headerIndex+1:], func(h headerCandidate) bool { return !h.hasOnlyNames() })
		switch {
		case !header.hasOnlyNames():
			return comment, nil
		case header.width == 1 || hasTypedData && !rows[headerIndex+1].hasOnlyNames():
			return header, nil
		}
		return nil, fmt.Errorf(`line %d: the row starts with "#", and may be either the header or a comment: set records.fields, or remove the "#" or the comment`, comment.line)
	}
	return header, nil
}
