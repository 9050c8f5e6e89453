package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/fieldpath"
)

const maxReportedErrors = 100

// ValidationError is one error in a manifest file.
type ValidationError struct {
	File string `json:"file"`
	Line int    `json:"line"`
	Text string `json:"text"`
}

func (e ValidationError) String() string { return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Text) }

// ValidationErrors is the error for a manifest that cannot be applied, sorted by line.
type ValidationErrors []ValidationError

func (e ValidationErrors) Error() string {
	switch len(e) {
	case 1:
		return "the manifest has 1 error, so nothing was changed"
	case maxReportedErrors:
		return fmt.Sprintf("the manifest has %d errors or more, so nothing was changed", len(e))
	}
	return fmt.Sprintf("the manifest has %d errors, so nothing was changed", len(e))
}

func newLineError(line int, format string, args ...any) *ValidationError {
	return &ValidationError{Line: line, Text: fmt.Sprintf(format, args...)}
}

// addError records text at line, prefixed with path unless that is empty.
func (m *Manifest) addError(line int, path, text string) {
	if path != "" {
		text = path + ": " + text
	}
	if len(m.errors) < maxReportedErrors {
		m.errors = append(m.errors, ValidationError{m.file, line, text})
	}
}

// addFieldError records an error for the field at path. Only the first is kept, because later ones result from it.
func (m *Manifest) addFieldError(path, format string, args ...any) {
	if !m.invalidPaths[path] {
		m.invalidPaths[path] = true
		m.addError(m.lines[path], path, fmt.Sprintf(format, args...))
	}
}

// addRuntimeError records the runtime's err for the entry at entryPath. It uses the line of
// the field that err carries or, if the file omits that field, of its nearest ancestor.
func (m *Manifest) addRuntimeError(entryPath string, err error) {
	path := joinPath(entryPath, fieldpath.Get(err))
	for len(path) > len(entryPath) && m.lines[path] == 0 {
		path = path[:strings.LastIndexAny(path, ".[")]
	}
	if !m.invalidPaths[path] {
		m.invalidPaths[path] = true
		m.addError(m.lines[path], entryPath, err.Error())
	}
}

// getErrors returns the recorded errors as ValidationErrors, or nil if there are none.
func (m *Manifest) getErrors() error {
	if len(m.errors) == 0 {
		return nil
	}
	slices.SortStableFunc(m.errors, func(a, b ValidationError) int { return cmp.Compare(a.Line, b.Line) })
	return m.errors
}
