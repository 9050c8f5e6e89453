package schema

import (
	"fmt"
	"testing"
)

func TestFormatErrorsGiveValidExample(t *testing.T) {
	for format, example := range formatExamples {
		source := fmt.Sprintf(`{"properties": {"due": {"format": %q}}}`, format)
		if err := validate(t, source, fmt.Sprintf(`{"due": %q}`, example)); err != nil {
			t.Errorf("got %v for the example of %s, expected no error", err, format)
		}
		expected := fmt.Sprintf(`at /due: "{31.12.%%zz" is not a valid %s: write it like %q`, format, example)
		expectInvalid(t, validate(t, source, `{"due": "{31.12.%zz"}`), expected)
	}
}
