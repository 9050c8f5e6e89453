package schema

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/sluice/sluice/runtime/internal/truncate"
)

// maxReasons is how many invalid fields an error names.
const maxReasons = 5

var (
	// omittedFailure replaces a failure whose details are not kept.
	omittedFailure = &jsonschema.ValidationError{ErrorKind: &kind.Group{}}

	english       = message.NewPrinter(language.English)
	pointerEscape = strings.NewReplacer("~", "~0", "/", "~1")
)

func newFailure(location []string, errorKind jsonschema.ErrorKind) *jsonschema.ValidationError {
	return &jsonschema.ValidationError{InstanceLocation: slices.Clone(location), ErrorKind: errorKind}
}

// appendLeaves appends the root causes of failure, until there is one more than maxReasons.
func appendLeaves(leaves []*jsonschema.ValidationError, failure *jsonschema.ValidationError) []*jsonschema.ValidationError {
	// Under "not" and "if", the library's errors have no kind.
	if len(failure.Causes) == 0 && failure != omittedFailure && failure.ErrorKind != nil {
		return append(leaves, failure)
	}
	for i := 0; i < len(failure.Causes) && len(leaves) <= maxReasons; i++ {
		leaves = appendLeaves(leaves, failure.Causes[i])
	}
	return leaves
}

// pruneFailure returns a failure of constant size with the first root causes of failure, which occurred at location.
func pruneFailure(failure *jsonschema.ValidationError, location []string) *jsonschema.ValidationError {
	leaves := appendLeaves(nil, failure)
	if len(leaves) == 0 {
		return newFailure(location, &kind.Group{})
	}
	return &jsonschema.ValidationError{ErrorKind: &kind.Group{}, Causes: leaves}
}

// describeFailure turns the library's error into a short one, with a JSON Pointer for each invalid field.
func describeFailure(err error) error {
	failure, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	var reasons []string
	for _, leaf := range appendLeaves(nil, failure) {
		var pointer strings.Builder
		for _, name := range leaf.InstanceLocation {
			pointer.WriteString("/" + pointerEscape.Replace(name))
		}
		reasons = append(reasons, truncate.Text("at "+cmp.Or(pointer.String(), "the top")+": "+describeKind(leaf.ErrorKind), 512))
	}
	if len(reasons) > maxReasons {
		reasons[maxReasons] = "and more"
	}
	return errors.New(strings.Join(reasons, "; "))
}
