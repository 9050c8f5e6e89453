package records

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/internal/fieldpath"
	"github.com/sluice/sluice/internal/jsoncodec"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/processor/records/value"
	"github.com/sluice/sluice/runtime/model"
)

const (
	unitCharacters = "characters"
	unitBytes      = "bytes"
	// maxRecordLength keeps a whole record, in any encoding, within the prefixBytes that are searched for a line break.
	maxRecordLength = 32760
)

// New validates settings and returns the processor of the given kind, "csv" or "fixed-length".
func New(kind string, settings model.Records) (processor.Processor, error) {
	if kind != "csv" && kind != "fixed-length" {
		return nil, model.ErrInvalid.Errorf(`the processor %.40q reads no records: use "csv" or "fixed-length"`, kind)
	}
	p := &fileProcessor{
		isFixedLength: kind != "csv", columnIndex: map[string]int{}, targetChannel: settings.To, separator: settings.Separator,
		recordLength: settings.RecordLength, unit: settings.Unit, windowBytes: 64 << 10, batchBytes: 2 << 20,
	}
	if err := p.compile(&settings); err != nil {
		return nil, fieldpath.Wrap("records", model.ErrInvalid.Errorf("records.%w", err))
	}
	return p, nil
}

// compile fills p from settings. The error starts with the path of the invalid setting.
func (p *fileProcessor) compile(settings *model.Records) (err error) {
	p.encoding, err = lookupEncoding(settings.Encoding)
	if err != nil {
		return fieldpath.Errorf("encoding", "encoding: %w", err)
	}
	if err := cmp.Or(validateCommon(settings), p.validateKind(settings)); err != nil {
		return err
	}
	conventions := value.Conventions{DateOrder: settings.DateOrder, DecimalMark: settings.DecimalMark}
	if len(settings.RecordTypes) > 0 {
		p.addColumn(typeColumn)
		err = p.compileRecordTypes(settings.RecordTypes, conventions)
	} else {
		p.types = []*recordType{{role: roleData}}
		err = p.compileFields(p.types[0], settings.Fields, conventions)
	}
	if err != nil {
		return err
	}
	for _, recordType := range p.types {
		if recordType.role == roleData {
			for _, field := range recordType.outputFields {
				p.addColumn(field.Name)
			}
		}
	}
	structure, err := jsoncodec.Marshal([]any{settings.Encoding, settings.RecordLength, settings.Unit, settings.RecordTypes, conventions})
	p.structureChecksum = crc32.ChecksumIEEE(structure)
	return err
}

func (p *fileProcessor) addColumn(name string) {
	key := normalizeName(name)
	if _, exists := p.columnIndex[key]; !exists {
		p.columnIndex[key] = len(p.columns)
		p.columns = append(p.columns, name)
	}
}

// validateCommon checks the settings that mean the same for both processors.
func validateCommon(settings *model.Records) error {
	fieldCount := len(settings.Fields)
	for i := range settings.RecordTypes {
		fieldCount += len(settings.RecordTypes[i].Fields)
	}
	switch {
	case !slices.Contains([]string{"", "dmy", "mdy", "ymd"}, settings.DateOrder):
		return fieldpath.Errorf("dateOrder", `dateOrder is %.40q: use "dmy", "mdy" or "ymd"`, settings.DateOrder)
	case !slices.Contains([]string{"", ".", ","}, settings.DecimalMark):
		return fieldpath.Errorf("decimalMark", `decimalMark is %.40q: use "." or ","`, settings.DecimalMark)
	case fieldCount > maxColumns:
		return fieldpath.Errorf("fields", "fields has %d entries: use at most %d", fieldCount, maxColumns)
	}
	if err := model.CheckName("channel", cmp.Or(settings.To, "none")); err != nil {
		return fieldpath.Errorf("to", "to: %w", err)
	}
	return nil
}

// validateKind checks the settings that only one of the processors has.
func (p *fileProcessor) validateKind(settings *model.Records) error {
	switch {
	case !p.isFixedLength && (settings.RecordLength != 0 || settings.Unit != "" || len(settings.RecordTypes) > 0):
		return fieldpath.Errorf("recordLength", "recordLength, unit and recordTypes are for the fixed-length processor: remove them")
	case !p.isFixedLength && settings.Separator != "" && !isValidSeparator(settings.Separator):
		return fieldpath.Errorf("separator", `separator is %.40q: use one ASCII character other than a quote, space or line break, such as ";" or "\t"`, settings.Separator)
	case !p.isFixedLength:
		return nil
	case settings.Separator != "":
		return fieldpath.Errorf("separator", "separator is for the csv processor: remove it")
	case len(settings.Fields) == 0 && len(settings.RecordTypes) == 0:
		return fieldpath.Errorf("fields", "fields is empty: give each field of a fixed-length record, with its start and length")
	case len(settings.Fields) > 0 && len(settings.RecordTypes) > 0:
		return fieldpath.Errorf("fields", "fields and recordTypes are both set: move the fields into a record type")
	case settings.RecordLength < 0 || settings.RecordLength > maxRecordLength:
		return fieldpath.Errorf("recordLength", "recordLength is %d: use 1 to %d", settings.RecordLength, maxRecordLength)
	case !slices.Contains([]string{"", unitCharacters, unitBytes}, settings.Unit):
		return fieldpath.Errorf("unit", `unit is %.40q: use "characters" or "bytes"`, settings.Unit)
	case settings.Unit == unitBytes && isUTF16(p.encoding):
		return fieldpath.Errorf("unit", `unit is "bytes" and encoding is UTF-16: use "characters", and halve each position`)
	}
	return nil
}

func isValidSeparator(separator string) bool {
	return len(separator) == 1 && separator[0] < 0x80 && !strings.ContainsAny(separator, "\"' \r\n\x00")
}

// compileFields sets the fields of recordType.
func (p *fileProcessor) compileFields(recordType *recordType, fields []model.Field, conventions value.Conventions) error {
	recordType.fieldIndex = make(map[string]int, len(fields))
	for i, settings := range fields {
		field, err := value.Compile(settings, conventions)
		if err := cmp.Or(p.validateField(recordType, &settings), err); err != nil {
			return fieldpath.Errorf(fmt.Sprintf("fields[%d]", i), "fields[%d] (%.64q): %w", i, settings.Name, err)
		}
		recordType.fieldIndex[normalizeName(settings.Name)] = i
		recordType.fields = append(recordType.fields, field)
		recordType.end = max(recordType.end, settings.Start-1+settings.Length)
	}
	recordType.outputFields = slices.Clip(recordType.fields)
	p.maxFieldEnd = max(p.maxFieldEnd, recordType.end)
	return nil
}

func (p *fileProcessor) validateField(recordType *recordType, field *model.Field) error {
	name := normalizeName(field.Name)
	_, isDuplicate := recordType.fieldIndex[name]
	switch {
	case name == "" || len(field.Name) > abi.MaxNameBytes:
		return fmt.Errorf("name must have 1 to %d bytes", abi.MaxNameBytes)
	case name == lineColumn || name == errorsColumn || recordType.name != "" && name == normalizeName(typeColumn):
		return errors.New("name is reserved for a column of the results file: choose another")
	case isDuplicate:
		return errors.New("an earlier field has this name, apart from case and spacing: name each once")
	case p.isFixedLength:
		return p.validateRange(field.Start, field.Length)
	case field.Start != 0 || field.Length != 0:
		return errors.New("start and length are for the fixed-length processor: remove them")
	}
	return nil
}

// validateRange checks that the length positions from start, which counts from 1, are within a record.
func (p *fileProcessor) validateRange(start, length int) error {
	switch {
	case start < 1 || length < 1 || length > maxRecordBytes-start:
		return fmt.Errorf("start and length must be at least 1, and end before %d", maxRecordBytes)
	case p.recordLength > 0 && start-1+length > p.recordLength:
		return fmt.Errorf("it ends at position %d, but recordLength is %d: correct one of them", start-1+length, p.recordLength)
	}
	return nil
}

// normalizeName maps "Unit Price", "unit_price" and "unitPrice" to one key. A leading underscore is kept.
func normalizeName(name string) string {
	name = strings.ToLower(strings.Join(strings.Fields(name), ""))
	if name == "" {
		return ""
	}
	return name[:1] + wordSeparatorRemover.Replace(name[1:])
}

var wordSeparatorRemover = strings.NewReplacer("_", "", "-", "")
