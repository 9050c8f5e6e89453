package value

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/runtime/model"
)

func (f *Field) compilePattern() error {
	if f.Pattern == "" {
		return nil
	}
	// Compile the pattern without the anchors too, or an unbalanced parenthesis could pair with theirs.
	_, unanchoredErr := regexp.Compile(f.Pattern)
	pattern, err := regexp.Compile("^(?:" + f.Pattern + ")$")
	if err := cmp.Or(unanchoredErr, err); err != nil {
		return fmt.Errorf("pattern: %w: use RE2 syntax", err)
	}
	errMismatch := errors.New("does not match the pattern " + f.Pattern)
	f.rules = append(f.rules, func(cell string, _ []byte) error { return errorUnless(pattern.MatchString(cell), errMismatch) })
	return nil
}

func (f *Field) compileLengths() error {
	if f.MinLength == 0 && f.MaxLength == 0 {
		return nil
	}
	if f.kind != text || f.MinLength < 0 || f.MaxLength != 0 && f.MaxLength < f.MinLength {
		return errors.New("minLength and maxLength bound a string: use positive numbers, the lesser first, or min and max for other types")
	}
	errTooShort, errTooLong := fmt.Errorf("is shorter than %d characters", f.MinLength), fmt.Errorf("is longer than %d characters", f.MaxLength)
	f.rules = append(f.rules, func(cell string, _ []byte) error {
		length := utf8.RuneCountInString(cell)
		if length < f.MinLength {
			return errTooShort
		}
		return errorUnless(f.MaxLength == 0 || length <= f.MaxLength, errTooLong)
	})
	return nil
}

func (f *Field) compileEnum() error {
	if len(f.Enum) == 0 {
		return nil
	}
	allowed, names := map[string]bool{}, []string(nil)
	for _, literal := range f.Enum {
		encoded, err := f.encodeLiteral("enum", literal)
		if err != nil {
			return err
		}
		allowed[string(f.normalize(encoded))], names = true, append(names, string(literal))
	}
	errNotAllowed := fmt.Errorf("is not one of %.300s", strings.Join(names, ", "))
	f.rules = append(f.rules, func(_ string, encoded []byte) error {
		return errorUnless(allowed[string(f.normalize(encoded))], errNotAllowed)
	})
	return nil
}

// compileBounds validates f.Min and f.Max, either of which may be empty, and appends the rule that enforces them to f.rules.
func (f *Field) compileBounds() error {
	if f.Min == "" && f.Max == "" {
		return nil
	}
	if f.kind == text || f.kind == boolean {
		return errors.New("min and max bound a number, date or datetime: use minLength and maxLength for a string")
	}
	low, lowErr := f.encodeLiteral("min", cmp.Or(f.Min, f.Max))
	high, highErr := f.encodeLiteral("max", cmp.Or(f.Max, f.Min))
	if lowErr != nil || highErr != nil {
		return cmp.Or(errorUnless(f.Min == "", lowErr), highErr)
	}
	if f.compare(low, high) > 0 {
		return errors.New("min is above max: swap them")
	}
	errBelowMin, errAboveMax := fmt.Errorf("is below the minimum of %s", f.Min), fmt.Errorf("is above the maximum of %s", f.Max)
	f.rules = append(f.rules, func(_ string, encoded []byte) error {
		if f.Min != "" && f.compare(encoded, low) < 0 {
			return errBelowMin
		}
		return errorUnless(f.Max == "" || f.compare(encoded, high) <= 0, errAboveMax)
	})
	return nil
}

func (f *Field) encodeLiteral(setting string, literal model.Literal) ([]byte, error) {
	encoded, err := (&Field{kind: f.kind, conventions: literalConventions}).appendValue(nil, string(literal))
	if err != nil {
		return nil, fmt.Errorf("%s: %.40q %w", setting, literal, err)
	}
	return encoded, nil
}

// normalize returns the same bytes for equal values, such as 1.5 and 1.50.
func (f *Field) normalize(encoded []byte) []byte {
	if f.kind == decimal {
		return trimTrailingZeros(encoded)
	}
	return encoded
}

func (f *Field) compare(a, b []byte) int {
	if f.kind == date || f.kind == datetime {
		return compareTimes(a, b)
	}
	return compareNumbers(a, b)
}

// errorUnless returns nil if ok, and otherwise err.
func errorUnless(ok bool, err error) error {
	if ok {
		return nil
	}
	return err
}
