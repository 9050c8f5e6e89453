package records

import (
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/fieldpath"
	"github.com/sluice/sluice/runtime/internal/processor/records/value"
	"github.com/sluice/sluice/runtime/model"
)

const (
	maxTrailerChecks = 16
	// maxOperandLength bounds the cost of the arithmetic for one record.
	maxOperandLength = 40
)

// trailer is what a trailer type requires of the group of records that it closes.
type trailer struct {
	// header is the type that opens the group, or nil.
	header *recordType
	checks []trailerCheck
	// covers is indexed by record type: whether such a record must be within a group.
	covers []bool
}

// trailerCheck is the compiled form of a model.TrailerCheck.
type trailerCheck struct {
	expected operand
	// terms is indexed by record type. It is nil for a type that does not contribute.
	terms []*term
	// modulus is nil unless the total is truncated.
	modulus *big.Int
	isCount bool
}

// term is how the records of one type contribute to a check.
type term struct {
	// addends is empty for a count.
	addends []operand
	// allowedValues maps a field's index to the values that select a record.
	allowedValues map[int]map[string]bool
}

// operand is a field that is read as a number, without its constraints: a record that violates one still counts.
type operand struct {
	field *value.Field
	index int
}

// compileTrailer sets trailerType.trailer, if its role is roleTrailer.
func (p *fileProcessor) compileTrailer(trailerType *recordType, settings *model.RecordType) (err error) {
	if trailerType.role != roleTrailer {
		return nil
	}
	if len(settings.Checks) > maxTrailerChecks {
		return fmt.Errorf("checks has %d entries: use at most %d", len(settings.Checks), maxTrailerChecks)
	}
	compiled := &trailer{covers: make([]bool, len(p.types))}
	if settings.Header != "" {
		compiled.header, err = p.findHeaderType("header", settings.Header)
		if err != nil {
			return err
		}
	}
	for i := range settings.Checks {
		check, err := p.compileCheck(trailerType, &settings.Checks[i])
		if err != nil {
			return fieldpath.Errorf(fmt.Sprintf("checks[%d]", i), "checks[%d]: %w", i, err)
		}
		compiled.checks = append(compiled.checks, check)
	}
	for i, recordType := range p.types {
		isChecked := slices.ContainsFunc(compiled.checks, func(check trailerCheck) bool { return check.terms[i] != nil })
		compiled.covers[i] = isChecked || len(compiled.checks) == 0 && recordType.role == roleData
	}
	trailerType.trailer, p.hasTrailers = compiled, true
	return nil
}

func (p *fileProcessor) compileCheck(trailerType *recordType, settings *model.TrailerCheck) (check trailerCheck, err error) {
	check.isCount, check.terms = len(settings.Count) > 0, make([]*term, len(p.types))
	if check.isCount == (len(settings.Sum) > 0) {
		return check, errors.New(`set either count, as in ["entry"], or sum, as in ["entry.amount"]`)
	}
	check.expected, err = trailerType.findOperand(settings.Field)
	if err != nil {
		return check, fmt.Errorf("field: %w", err)
	}
	if settings.Truncate {
		field := check.expected.field
		check.modulus = new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(field.Length-field.Decimals)), nil)
	}
	for _, reference := range slices.Concat(settings.Count, settings.Sum) {
		if err := p.addTerm(&check, reference, settings.Where); err != nil {
			return check, err
		}
	}
	return check, nil
}

// addTerm adds reference, which is "type" for a count and "type.field" for a sum, to check.
func (p *fileProcessor) addTerm(check *trailerCheck, reference string, where map[string][]model.Literal) (err error) {
	typeName, fieldName, hasField := strings.Cut(reference, ".")
	recordType := p.findType(typeName)
	switch {
	case check.isCount && (recordType == nil || hasField):
		return fmt.Errorf("count has %.64q: name a record type", reference)
	case recordType == nil || !check.isCount && !hasField:
		return fmt.Errorf(`sum has %.64q: name a record type and its field, as in "entry.amount"`, reference)
	}
	added := check.terms[recordType.index]
	if added == nil {
		added = new(term)
		added.allowedValues, err = recordType.compileWhere(where)
		if err != nil {
			return err
		}
		check.terms[recordType.index] = added
	}
	if check.isCount {
		return nil
	}
	addend, err := recordType.findOperand(fieldName)
	if err != nil {
		return fmt.Errorf("sum: %w", err)
	}
	if slices.ContainsFunc(added.addends, func(other operand) bool { return other.index == addend.index }) {
		return fmt.Errorf("sum lists %.64q twice: list it once", reference)
	}
	added.addends = append(added.addends, addend)
	return nil
}

func (t *recordType) compileWhere(where map[string][]model.Literal) (map[int]map[string]bool, error) {
	allowedValues := map[int]map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(where)) {
		index, exists := t.fieldIndex[normalizeName(name)]
		if !exists || len(where[name]) == 0 {
			return nil, fmt.Errorf("where has %.64q: name a field of %s, with at least one value", name, t.name)
		}
		allowedValues[index] = map[string]bool{}
		for _, literal := range where[name] {
			allowedValues[index][string(literal)] = true
		}
	}
	return allowedValues, nil
}

func (t *recordType) findOperand(name string) (operand, error) {
	index, exists := t.fieldIndex[normalizeName(name)]
	if !exists {
		return operand{}, fmt.Errorf("%s has no field %.64q", t.name, name)
	}
	field := t.fields[index].AsNumber()
	if field == nil || field.Length > maxOperandLength {
		return operand{}, fmt.Errorf("%s.%s must be an integer, a decimal or a string of digits, with a length of at most %d", t.name, name, maxOperandLength)
	}
	return operand{field, index}, nil
}

// parse returns the operand's value in cells, as a number and as JSON. An empty cell is zero.
func (o operand) parse(cells []string) (*big.Rat, string, error) {
	cell := cells[o.index]
	if cell == "" {
		return new(big.Rat), "empty", nil
	}
	encoded, err := o.field.Append(nil, cell)
	if err != nil {
		return nil, "", errors.New(string(appendReason(nil, o.field.Name, value.Trim(cell), err)))
	}
	number, _ := new(big.Rat).SetString(string(encoded)) // Append wrote a JSON number.
	return number, string(encoded), nil
}

// accumulate adds the record in r to total, if the check selects it.
func (c *trailerCheck) accumulate(total *big.Rat, r *row) error {
	term := c.terms[r.recordType.index]
	if term == nil {
		return nil
	}
	for index, allowed := range term.allowedValues {
		if !allowed[value.Trim(r.cells[index])] {
			return nil
		}
	}
	if c.isCount {
		total.Add(total, big.NewRat(1, 1))
	}
	for _, addend := range term.addends {
		number, _, err := addend.parse(r.cells)
		if err != nil {
			return err
		}
		total.Add(total, number)
	}
	return nil
}

// compare returns an error unless the trailer in r states total.
func (c *trailerCheck) compare(total *big.Rat, r *row) error {
	expected, expectedText, err := c.expected.parse(r.cells)
	if err != nil {
		return err
	}
	if c.modulus != nil {
		remainder := new(big.Int).Rem(total.Num(), new(big.Int).Mul(c.modulus, total.Denom()))
		total = new(big.Rat).SetFrac(remainder, total.Denom())
	}
	if total.Cmp(expected) == 0 {
		return nil
	}
	quantity := "sum"
	if c.isCount {
		quantity = "count"
	}
	decimals, _ := total.FloatPrec()
	return fmt.Errorf("%s.%s is %s, but the %s of its records is %s",
		r.recordType.name, c.expected.field.Name, expectedText, quantity, total.FloatString(max(decimals, c.expected.field.Decimals)))
}
