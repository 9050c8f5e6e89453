package records

import (
	"errors"
	"fmt"
	"math/big"
	"unicode/utf8"

	"github.com/sluice/sluice/runtime/internal/processor/records/value"
)

// verification is the state of the pass that checks a fixed-length file's structure and trailers. That pass reads
// the whole file before any record is delivered, because a delivered record cannot be recalled.
type verification struct {
	cursor
	// StructureChecksum is that of the settings in use when the pass began. If they change, it starts again.
	StructureChecksum uint32 `json:"structure"`
	IsComplete        bool   `json:"complete,omitzero"`
	HasRecords        bool   `json:"hasRecords,omitzero"`
	// ExtraBytes is the number of bytes minus the number of characters so far. It is counted only if records.unit is not set.
	// ExtraWidth is the same for the display width.
	ExtraBytes int `json:"extraBytes,omitzero"`
	ExtraWidth int `json:"extraWidth,omitzero"`
	// Groups maps the name of each trailer type to its current group.
	Groups map[string]*group `json:"groups,omitempty"`
}

// group is the records since the previous trailer of one type.
type group struct {
	// FirstLine is the line of the group's header or first covered record, or 0 if no group is open.
	FirstLine int64 `json:"firstLine,omitzero"`
	// Totals has one value for each of the trailer's checks.
	Totals []*big.Rat `json:"totals,omitempty"`
	// HasClosed is set once a trailer of this type has been read.
	HasClosed bool `json:"hasClosed,omitzero"`
}

func (p *fileProcessor) newVerification(start cursor) *verification {
	v := &verification{cursor: start, StructureChecksum: p.structureChecksum, Groups: map[string]*group{}}
	for _, recordType := range p.types {
		if recordType.trailer != nil {
			created := new(group)
			for range recordType.trailer.checks {
				created.Totals = append(created.Totals, new(big.Rat))
			}
			v.Groups[recordType.name] = created
		}
	}
	return v
}

// verify runs one batch of the verification pass, if the file needs one, and reports whether records may be delivered.
func (b *batch) verify() (isVerified bool, err error) {
	splitter := b.layout.fixed
	if splitter == nil || !b.hasRecordTypes() && splitter.terminator != "" {
		return true, nil
	}
	v := b.position.Verification
	if v == nil || v.StructureChecksum != b.structureChecksum {
		v = b.newVerification(cursor{Offset: b.window.contentStart, Line: 1})
		b.position.Verification = v
	}
	if v.IsComplete {
		return true, nil
	}
	isAtEnd, err := b.scanRows(&v.cursor, func() (bool, error) {
		if err := b.verifyRow(v); err != nil {
			return false, b.wrapVerificationError(fmt.Errorf("line %d: %w", v.Line, err))
		}
		return true, nil
	})
	if err != nil || !isAtEnd {
		return false, err
	}
	if !v.HasRecords {
		return false, errEmptyFile
	}
	if err := b.verifyEnd(v); err != nil {
		return false, b.wrapVerificationError(err)
	}
	v.IsComplete, v.Groups = true, nil
	return true, nil
}

func (b *batch) wrapVerificationError(err error) error {
	remedy := "correct the settings and redrive the file, or send a complete and unaltered one"
	if b.position.Verification.ExtraBytes > 0 {
		remedy = `the file has multi-byte characters, so set records.unit to "bytes" or "characters"; or else ` + remedy
	}
	// Records precede verification only if the settings changed while the file was in progress.
	if b.position.Records > 0 {
		return fmt.Errorf("%w; %d records were processed under earlier settings: %s", err, b.position.Records, remedy)
	}
	return fmt.Errorf("%w; no record was delivered: %s", err, remedy)
}

// verifyRow checks b.row and adds it to the totals in v.
func (b *batch) verifyRow(v *verification) error {
	r, splitter := &b.row, b.layout.fixed
	if r.isBlankRecord() {
		return nil
	}
	v.HasRecords = true
	if b.unit == "" && !isASCII(r.rawRecord) {
		characterCount := utf8.RuneCountInString(r.rawRecord)
		v.ExtraBytes += splitter.byteCounter.countPositions(r.rawRecord) - characterCount
		v.ExtraWidth += displayWidthCounter.countPositions(r.rawRecord) - characterCount
	}
	isControl := r.recordType != nil && r.recordType.role != roleData
	if r.err != nil {
		// With line breaks and no totals, a malformed data record affects no other, so it is only a record error.
		if isControl || b.hasTrailers || splitter.terminator == "" {
			return r.err
		}
		return nil
	}
	if isControl {
		for i, field := range r.recordType.fields {
			if _, err := field.Append(nil, r.cells[i]); err != nil {
				return errors.New(string(appendReason(nil, r.recordType.name+"."+field.Name, value.Trim(r.cells[i]), err)))
			}
		}
	}
	for _, trailerType := range b.types {
		if trailerType.trailer != nil {
			if err := v.Groups[trailerType.name].addRecord(trailerType, r, v.Line); err != nil {
				return err
			}
		}
	}
	return nil
}

// addRecord updates the group of trailerType with the record r, which is at the given line.
func (g *group) addRecord(trailerType *recordType, r *row, line int64) error {
	trailer := trailerType.trailer
	isHeader, isTrailer := r.recordType == trailer.header, r.recordType == trailerType
	switch {
	case !isHeader && !isTrailer && !trailer.covers[r.recordType.index]:
		return nil
	case isHeader && g.FirstLine != 0:
		return fmt.Errorf("the %s at line %d has no %s before the next one", trailer.header.name, g.FirstLine, trailerType.name)
	case !isHeader && g.FirstLine == 0 && trailer.header != nil:
		return fmt.Errorf("the %s record has no %s before it", r.recordType.name, trailer.header.name)
	case g.FirstLine == 0:
		g.FirstLine = line
	}
	for i := range trailer.checks {
		if err := trailer.checks[i].accumulate(g.Totals[i], r); err != nil {
			return err
		}
	}
	if !isTrailer {
		return nil
	}
	for i := range trailer.checks {
		if err := trailer.checks[i].compare(g.Totals[i], r); err != nil {
			return err
		}
		g.Totals[i].SetInt64(0)
	}
	g.FirstLine, g.HasClosed = 0, true
	return nil
}

// verifyEnd checks that the end of the file leaves no group open.
func (b *batch) verifyEnd(v *verification) error {
	for _, difference := range []int{v.ExtraBytes, v.ExtraWidth} {
		if b.layout.fixed.terminator == "" && difference != 0 && difference%b.recordLength == 0 {
			return errors.New("the file divides into whole records in more than one unit")
		}
	}
	var firstTrailer *recordType
	hasAnyClosed := false
	for _, recordType := range b.types {
		g := v.Groups[recordType.name]
		switch {
		case g == nil:
			continue
		case g.FirstLine != 0:
			return fmt.Errorf("the file ends without the %s for the records from line %d", recordType.name, g.FirstLine)
		case !g.HasClosed && recordType.trailer.header == nil:
			return fmt.Errorf("the file has no %s record", recordType.name)
		case firstTrailer == nil:
			firstTrailer = recordType
		}
		hasAnyClosed = hasAnyClosed || g.HasClosed
	}
	if firstTrailer != nil && !hasAnyClosed {
		return fmt.Errorf("the file has no %s record", firstTrailer.name)
	}
	return nil
}
