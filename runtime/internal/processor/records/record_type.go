package records

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/fieldpath"
	"github.com/sluice/sluice/runtime/internal/processor/records/value"
	"github.com/sluice/sluice/runtime/model"
)

const (
	roleData    = "data"
	roleHeader  = "header"
	roleTrailer = "trailer"
	roleFiller  = "filler"

	// typeColumn is the JSON member, and the column of a results file, that names a data record's type.
	typeColumn     = "recordType"
	maxRecordTypes = 64
)

var (
	typeNamePattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,63}$`)
	typeCodePattern = regexp.MustCompile(`^[ -~]{1,256}$`)
)

// recordType is the compiled form of a model.RecordType.
type recordType struct {
	name, role string
	// index is the type's index in fileProcessor.types.
	index int
	// code is the text that selects the type, at the zero-based position codeStart.
	code      string
	codeStart int

	fields []*value.Field
	// fieldIndex maps a normalized name to its index in fields.
	fieldIndex map[string]int
	// end is the last position that a field or the code occupies.
	end int
	// outputFields is fields, followed by those of each type in inheritedHeaders.
	outputFields     []*value.Field
	inheritedHeaders []*recordType
	isInherited      bool

	// trailer is nil unless role is roleTrailer.
	trailer *trailer
}

// findType returns the type with the given name, or nil.
func (p *fileProcessor) findType(name string) *recordType {
	for _, recordType := range p.types {
		if recordType.name == name {
			return recordType
		}
	}
	return nil
}

// findHeaderType is findType for the setting that must name a header type.
func (p *fileProcessor) findHeaderType(setting, name string) (*recordType, error) {
	header := p.findType(name)
	if header == nil || header.role != roleHeader {
		return nil, fmt.Errorf(`%s is %.64q: name a record type whose role is "header"`, setting, name)
	}
	return header, nil
}

// compileRecordTypes fills p.types. References are resolved in a second pass, so types may be listed in any order.
func (p *fileProcessor) compileRecordTypes(types []model.RecordType, conventions value.Conventions) error {
	if len(types) > maxRecordTypes {
		return fieldpath.Errorf("recordTypes", "recordTypes has %d entries: use at most %d", len(types), maxRecordTypes)
	}
	for i := range types {
		if err := p.addRecordType(&types[i], conventions); err != nil {
			return fieldpath.Errorf(fmt.Sprintf("recordTypes[%d]", i), "recordTypes[%d] (%.64q): %w", i, types[i].Name, err)
		}
	}
	for i := range types {
		if err := cmp.Or(p.resolveInherit(p.types[i], types[i].Inherit), p.compileTrailer(p.types[i], &types[i])); err != nil {
			return fieldpath.Errorf(fmt.Sprintf("recordTypes[%d]", i), "recordTypes[%d] (%.64q): %w", i, types[i].Name, err)
		}
	}
	if !slices.ContainsFunc(p.types, func(t *recordType) bool { return t.role == roleData }) {
		return errors.New("recordTypes has no data type: add one without a role")
	}
	return nil
}

// addRecordType validates settings, compiles its fields, and appends the record type to p.types.
func (p *fileProcessor) addRecordType(settings *model.RecordType, conventions value.Conventions) error {
	added := &recordType{
		name: settings.Name, role: cmp.Or(settings.Role, roleData), index: len(p.types),
		code: string(settings.Code), codeStart: cmp.Or(settings.Start, 1) - 1,
	}
	added.end = added.codeStart + len(added.code)
	switch {
	case !typeNamePattern.MatchString(added.name):
		return errors.New("name must be a letter followed by up to 63 letters, digits, hyphens or underscores")
	case p.findType(added.name) != nil:
		return errors.New("an earlier record type has this name: name each once")
	case !typeCodePattern.MatchString(added.code) || strings.TrimSpace(added.code) == "":
		return errors.New("code must be 1 to 256 printable ASCII characters, not all spaces")
	case slices.ContainsFunc(p.types, func(t *recordType) bool { return t.code == added.code && t.codeStart == added.codeStart }):
		return fmt.Errorf("an earlier record type has the code %q: use each once", added.code)
	case !slices.Contains([]string{roleData, roleHeader, roleTrailer, roleFiller}, added.role):
		return fmt.Errorf(`role is %.40q: use "data", "header", "trailer" or "filler"`, added.role)
	case added.role == roleData && len(settings.Fields) == 0:
		return errors.New(`fields is empty: give the fields of a data type, or set role to "header", "trailer" or "filler"`)
	case added.role != roleData && len(settings.Inherit) > 0:
		return errors.New("inherit is for a data type: remove it")
	case added.role != roleTrailer && (settings.Header != "" || len(settings.Checks) > 0):
		return errors.New(`header and checks are for a trailer: set role to "trailer", or remove them`)
	}
	if err := p.validateRange(added.codeStart+1, len(added.code)); err != nil {
		return fmt.Errorf("code: %w", err)
	}
	p.types = append(p.types, added)
	return p.compileFields(added, settings.Fields, conventions)
}

// resolveInherit adds the fields of the header types in headerNames to the output of dataType.
func (p *fileProcessor) resolveInherit(dataType *recordType, headerNames []string) error {
	for _, name := range headerNames {
		header, err := p.findHeaderType("inherit", name)
		if err != nil {
			return err
		}
		if slices.Contains(dataType.inheritedHeaders, header) {
			return fmt.Errorf("inherit lists %q twice: list it once", name)
		}
		header.isInherited = true
		dataType.inheritedHeaders = append(dataType.inheritedHeaders, header)
		dataType.outputFields = append(dataType.outputFields, header.fields...)
	}
	names := map[string]bool{}
	for _, field := range dataType.outputFields {
		name := normalizeName(field.Name)
		if names[name] {
			return fmt.Errorf("inherit adds a second field named %q: rename one of them", field.Name)
		}
		names[name] = true
	}
	return nil
}
