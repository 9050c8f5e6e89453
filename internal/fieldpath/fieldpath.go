// Package fieldpath attaches the path of an invalid field, such as "routes.success[0]", to a
// validation error, so that a caller can locate the field without parsing the error's text.
package fieldpath

import (
	"errors"
	"fmt"
	"strings"
)

type fieldError struct {
	error
	path string
}

func (e *fieldError) Unwrap() error { return e.error }

// Wrap attaches path to err without changing its text. A path that err already has becomes relative to path.
// Wrap returns nil if err is nil.
func Wrap(path string, err error) error {
	if err == nil {
		return nil
	}
	return &fieldError{err, strings.Trim(path+"."+Get(err), ".")}
}

// Errorf is fmt.Errorf with path attached.
func Errorf(path, format string, args ...any) error { return Wrap(path, fmt.Errorf(format, args...)) }

// Get returns the path attached to err, or "" if it has none.
func Get(err error) string {
	if field, ok := errors.AsType[*fieldError](err); ok {
		return field.path
	}
	return ""
}
