package records

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/internal/jsoncodec"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/model"
)

const (
	maxOutputBytes    = 8 << 20
	maxReportedErrors = 5
)

var (
	callOptions  = []abi.Option{{Name: abi.OptionContentType, Value: "application/json"}}
	errEmptyFile = errors.New("line 1: the file is empty: export it again")
)

// batch is one run of the processor: the rows from one stored position to the next.
type batch struct {
	*fileProcessor
	task     *processor.Task
	window   *window
	layout   *layout
	position position
	// initialRecords is position.Records at the start of the batch.
	initialRecords int64
	// isFull is set once the batch must accept no more rows.
	isFull bool

	row             row
	output, reasons []byte
	result          processor.RecordBatch
}

// newBatch reads the layout of the task's file, and its stored position.
func (p *fileProcessor) newBatch(task *processor.Task) (b *batch, err error) {
	b = &batch{fileProcessor: p, task: task}
	b.position, err = decodePosition(task.Position, task.Body.Size())
	if err != nil {
		return nil, err
	}
	fileEncoding := p.encoding
	if b.position.Version != versionWithoutCharset {
		declared, err := parseCharset(task.MediaType)
		if err != nil {
			return nil, err
		}
		fileEncoding = cmp.Or(declared, fileEncoding)
	}
	b.window, err = openWindow(task.Body.NewReader(), fileEncoding)
	if err != nil {
		return nil, err
	}
	b.layout, err = p.readLayout(b.window, fileEncoding)
	if err != nil {
		return nil, err
	}
	switch header := b.layout.header; {
	case b.position.Line > 0:
	case header != nil:
		b.position.cursor = cursor{Offset: b.window.getFileOffset(header.end), Line: header.nextLine}
	default:
		b.position.cursor = cursor{Offset: b.window.contentStart, Line: 1}
	}
	b.initialRecords = b.position.Records
	return b, b.position.checkColumns(b.layout.columns, len(p.columns) == 0)
}

func (b *batch) run() error {
	isVerified, err := b.verify()
	if err != nil {
		return err
	}
	if !isVerified {
		return b.finish(false)
	}
	if b.targetChannel == "" {
		b.output = make([]byte, 0, 5*min(b.task.Body.Size()-b.position.Offset, int64(b.batchBytes+b.windowBytes))/2)
	}
	isAtEnd, err := b.scanRows(&b.position.cursor, b.processRow)
	switch {
	case err != nil:
		return err
	case isAtEnd && b.layout.fixed != nil && !b.hasRecordTypes() && b.position.Records == 0:
		return errEmptyFile
	}
	return b.finish(isAtEnd)
}

// scanRows reads each row from next into b.row and calls handleRow, until the file or the batch ends. If handleRow
// returns false, the row is left for the next batch. next is advanced past the rows that were handled.
func (b *batch) scanRows(next *cursor, handleRow func() (bool, error)) (isAtEnd bool, err error) {
	w, textIndex := b.window, 0
	if err := b.moveWindow(next.Offset, b.windowBytes, next.Line); err != nil {
		return false, err
	}
	maxBufferedBytes := min(maxOutputBytes, b.task.Limits.DocumentBytes/2)
	for !b.isFull && (textIndex < len(w.text) || !w.isAtEnd) {
		if err := b.splitRow(w.text[textIndex:], next.Line); err != nil {
			return false, err
		}
		if b.row.size == 0 {
			offset := w.getFileOffset(textIndex)
			if readBytes := offset - next.Offset; readBytes > 0 && (readBytes >= int64(b.batchBytes) || b.isAllowanceSpent()) {
				break
			}
			// The window doubles until the row fits.
			if err := b.moveWindow(offset, max(b.windowBytes, 2*(len(w.raw)-int(offset-w.start))), next.Line); err != nil {
				return false, err
			}
			textIndex = 0
			continue
		}
		isHandled, err := handleRow()
		if err != nil {
			return false, err
		}
		if !isHandled {
			break
		}
		textIndex, next.Line = textIndex+b.row.size, next.Line+b.row.lineCount
		b.isFull = b.isFull || len(b.output)+len(b.result.ResultRows) >= maxBufferedBytes
	}
	next.Offset = w.getFileOffset(textIndex)
	return textIndex == len(w.text) && w.isAtEnd, nil
}

// moveWindow loads size bytes from offset, which is at the given line.
func (b *batch) moveWindow(offset int64, size int, line int64) error {
	return cmp.Or(b.task.Host.CheckInterrupt(), b.window.moveTo(offset, size), b.window.checkEncoding(line))
}

func (b *batch) isAllowanceSpent() bool {
	return b.task.BatchLimiter != nil && b.task.BatchLimiter.IsBatchFull()
}

// splitRow reads the first row of text into b.row. It passes the splitter no more text than a record may have,
// so that the result does not depend on the size of the window.
func (b *batch) splitRow(text string, line int64) error {
	header, limit := b.layout.header, maxRecordBytes
	if header != nil && header.isResultsFile {
		limit = maxResultRowBytes
	}
	isAtLimit := len(text) > limit
	text, isAtEnd := text[:min(len(text), limit)], b.window.isAtEnd && !isAtLimit
	remedy := "close any open quote, end each record with a line break, or shorten it"
	if header != nil {
		header.splitRow(&b.row, text, isAtEnd, isAtLimit)
	} else {
		b.layout.fixed.splitRow(&b.row, text, isAtEnd)
		remedy = "end each record with a line break, or set records.recordLength"
	}
	if b.row.size == 0 && isAtLimit {
		return fmt.Errorf("line %d: the record exceeds the limit of %d MiB: %s", line, limit>>20, remedy)
	}
	return nil
}

// processRow accepts, rejects or skips b.row. It returns false if the row must be left for the next batch.
func (b *batch) processRow() (bool, error) {
	line, current := b.position.Line, &b.row
	switch header := b.layout.header; {
	case header == nil:
		if !b.applyHeaders() {
			return true, nil
		}
	case header.isResultsFile:
		line = b.restoreRow(line)
		fallthrough
	default:
		if b.layout.isRepeatedHeader(current) || current.err == nil && current.isBlankRow() {
			return true, nil
		}
	}
	b.output, b.reasons = b.layout.appendRecord(b.output, b.reasons[:0], current)
	switch {
	case len(b.reasons) > 0:
		b.rejectRow(line, string(b.reasons))
	case b.targetChannel == "":
		b.output = append(b.output, '\n')
	default:
		if isHandled, err := b.deliverRecord(line); !isHandled {
			return false, err
		}
	}
	b.position.Records++
	return true, nil
}

// applyHeaders saves the fixed-length record in b.row if it is an inherited header, and appends the inherited cells
// to it if it is data. It reports whether the row is a record to accept or reject.
func (b *batch) applyHeaders() bool {
	r := &b.row
	if r.recordType == nil {
		return r.err != nil
	}
	if r.recordType.isInherited {
		cells := make(map[string]string, len(r.cells))
		for i, field := range r.recordType.fields {
			cells[field.Name] = strings.Clone(r.cells[i])
		}
		if b.position.Headers == nil {
			b.position.Headers = map[string]map[string]string{}
		}
		b.position.Headers[r.recordType.name] = cells
	}
	for _, header := range r.recordType.inheritedHeaders {
		cells := b.position.Headers[header.name]
		for _, field := range header.fields {
			r.cells = append(r.cells, cells[field.Name])
		}
	}
	return r.recordType.role == roleData
}

// deliverRecord calls the target channel with the record in b.output. It returns false if the call must be repeated.
func (b *batch) deliverRecord(line int64) (bool, error) {
	record, registers := bytes.Clone(b.output), b.task.Registers.Pass([]string{abi.AllNamespaces})
	b.output, registers["record.line"] = b.output[:0], strconv.FormatInt(line, 10)
	isFirst := b.position.Records == b.initialRecords
	answer, err := b.task.Host.Do(processor.Request{
		Op: abi.OpCall, Name: b.targetChannel, Data: record, Options: callOptions,
		Registers: registers, IsRecord: true, IsFirstRecord: isFirst,
	})
	if err != nil {
		return false, b.task.Abort(err)
	}
	b.isFull = b.isAllowanceSpent()
	switch {
	case answer.Status == abi.StatusOK:
	case answer.Status == abi.StatusFailed && !answer.IsRefused:
		b.rejectRow(line, b.targetChannel+": "+answer.Error)
	case isFirst:
		return false, transientError{fmt.Errorf("line %d: the channel %s did not accept the record: %s", line, b.targetChannel, answer.Error)}
	default:
		return false, nil
	}
	return true, nil
}

// rejectRow adds b.row to the results file.
func (b *batch) rejectRow(line int64, reason string) {
	reason = truncateText(reason, maxReasonBytes)
	b.position.Rejected++
	if b.position.Rejected == 1 {
		b.result.ResultRows = appendResultsHeader(nil, b.layout.columns)
	}
	if len(b.position.Errors) < maxReportedErrors {
		b.position.Errors = append(b.position.Errors, fmt.Sprintf("line %d: %s", line, strings.ToValidUTF8(truncateText(reason, 400), "?")))
	}
	if errors.As(b.row.err, new(unverifiableError)) {
		reason += confirmationHint
	}
	b.result.ResultRows = appendResultsRow(b.result.ResultRows, len(b.layout.columns), b.getRejectedCells(), line, reason)
}

// finish sets the batch's output, and either the next position or, if isLast, the file's return registers.
func (b *batch) finish(isLast bool) (err error) {
	p, task := &b.position, b.task
	b.result.BytesRead, b.result.RecordCount, b.result.RejectedCount = p.Offset, p.Records, p.Rejected
	if !isLast {
		b.result.NextPosition, err = jsoncodec.Marshal(p)
	} else {
		err = cmp.Or(
			task.SetRegister(model.RecordsRegister, strconv.FormatInt(p.Records, 10)),
			task.SetRegister(model.AcceptedRegister, strconv.FormatInt(p.Records-p.Rejected, 10)),
			task.SetRegister("return.rejected", strconv.FormatInt(p.Rejected, 10)),
		)
		if p.Rejected > 0 {
			err = cmp.Or(err, task.SetRegister(abi.EdgeRegister, abi.EdgePartial), task.SetRegister("return.errors", strings.Join(p.Errors, "\n")))
		}
	}
	return cmp.Or(err, task.SetContentType(model.TypeJSONLines), task.SetDocument(b.output))
}
