package schema

import (
	"errors"
	"fmt"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

const (
	// A check may visit baseVisits subschemas, and visitsPerValue more for each value in the document.
	baseVisits     = 100_000
	visitsPerValue = 64
	// maxVisitDepth bounds the Go stack, since references nest subschemas far deeper than the document is nested.
	maxVisitDepth = 2_000
	// maxRetainedFailures is how many failed children of one visit keep their errors.
	maxRetainedFailures = 32

	schemaURL = "sluice:///schema"
)

var (
	errTooManyVisits = errors.New("the schema takes too many steps on this document: simplify its alternatives and references")
	errTooDeep       = fmt.Errorf("the schema nests more than %d subschemas on this document: simplify its references", maxVisitDepth)
)

// evaluator is a compiled schema, for one goroutine at a time.
type evaluator struct {
	root *jsonschema.Schema

	// The rest describes the check in progress. limits is nil during compilation.
	limits          *checkLimits
	remainingVisits int
	// failureCounts has an element for each visit in progress: the number of its children that have failed.
	failureCounts []int
}

type noLoader struct{}

func (noLoader) Load(string) (any, error) {
	return nil, errors.New("a schema cannot refer to another file: put that under $defs")
}

func compile(source any) (*evaluator, error) {
	e, compiler := new(evaluator), jsonschema.NewCompiler()
	compiler.UseLoader(noLoader{})
	compiler.UseRegexpEngine(e.compilePattern)
	compiler.AssertFormat()
	// The library compiles a vocabulary for each subschema, which is the only way to list them all.
	var subschemas []*jsonschema.Schema
	compiler.AssertVocabs()
	compiler.RegisterVocabulary(&jsonschema.Vocabulary{
		URL: "sluice:///limits",
		Compile: func(ctx *jsonschema.CompilerContext, _ map[string]any) (jsonschema.SchemaExt, error) {
			subschemas = append(subschemas, ctx.Enqueue(nil))
			return nil, nil
		},
	})
	err := compiler.AddResource(schemaURL, source)
	if err == nil {
		e.root, err = compiler.Compile(schemaURL)
	}
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		err = describeFailure(invalid.Err)
	}
	if err != nil {
		return nil, err
	}
	for _, subschema := range subschemas {
		e.intercept(subschema)
	}
	return e, nil
}

// intercept moves the keywords of subschema into a boundedSubschema, through which every visit to it then passes.
func (e *evaluator) intercept(subschema *jsonschema.Schema) {
	bounded := &boundedSubschema{evaluator: e, keywords: *subschema, enum: newEnumSet(subschema.Enum), uniqueItems: subschema.UniqueItems}
	bounded.keywords.Enum, bounded.keywords.UniqueItems = nil, false

	// Clearing each keyword, and not the whole struct, keeps the unexported fields that resolve dynamic references.
	s := subschema
	s.Ref, s.RecursiveRef, s.DynamicRef, s.Types, s.Enum, s.Const, s.Format = nil, nil, nil, nil, nil, nil, nil
	s.Not, s.AllOf, s.AnyOf, s.OneOf, s.If = nil, nil, nil, nil, nil
	s.MinProperties, s.MaxProperties, s.Required, s.PropertyNames, s.Properties, s.PatternProperties = nil, nil, nil, nil, nil, nil
	s.AdditionalProperties, s.Dependencies, s.DependentRequired, s.DependentSchemas, s.UnevaluatedProperties = nil, nil, nil, nil, nil
	s.MinItems, s.MaxItems, s.UniqueItems, s.Contains, s.UnevaluatedItems = nil, nil, false, nil, nil
	s.Items, s.AdditionalItems, s.PrefixItems, s.Items2020 = nil, nil, nil, nil
	s.MinLength, s.MaxLength, s.Pattern = nil, nil, nil
	s.Minimum, s.Maximum, s.ExclusiveMinimum, s.ExclusiveMaximum, s.MultipleOf = nil, nil, nil, nil, nil
	s.Extensions = []jsonschema.SchemaExt{bounded}
}

// abort is the panic that ends a check, since the library has no other way out of one.
type abort struct{ cause error }

func abortOnError(err error) {
	if err != nil {
		panic(abort{err})
	}
}

func (e *evaluator) evaluate(instance any, valueCount int, limits *checkLimits) (err error) {
	defer func() {
		e.limits = nil
		switch recovered := recover().(type) {
		case nil:
		case abort:
			err = recovered.cause
		default:
			err = fmt.Errorf("the check failed: %v", recovered)
		}
	}()
	e.limits, e.remainingVisits, e.failureCounts = limits, baseVisits+visitsPerValue*valueCount, append(e.failureCounts[:0], 0)
	return describeFailure(e.root.Validate(instance))
}

// boundedSubschema evaluates one subschema within the check's limits.
type boundedSubschema struct {
	*evaluator
	keywords jsonschema.Schema
	// enum and uniqueItems replace the library's, which take quadratic time.
	enum        *enumSet
	uniqueItems bool
}

// Validate implements jsonschema.SchemaExt. The library keeps the errors of every failed
// subschema until the check ends, so this passes on only as many as can be reported.
func (s *boundedSubschema) Validate(ctx *jsonschema.ValidatorContext, instance any) {
	parent := len(s.failureCounts) - 1
	s.remainingVisits--
	if s.remainingVisits < 0 {
		abortOnError(errTooManyVisits)
	}
	if parent >= maxVisitDepth {
		abortOnError(errTooDeep)
	}
	abortOnError(s.limits.checkDeadline())

	s.failureCounts = append(s.failureCounts, 0)
	failure := s.evaluateKeywords(ctx, instance)
	s.failureCounts = s.failureCounts[:parent+1]
	if failure == nil {
		return
	}
	s.failureCounts[parent]++
	if s.failureCounts[parent] > maxRetainedFailures {
		ctx.AddErr(omittedFailure)
	} else {
		ctx.AddErr(pruneFailure(failure, ctx.ValueLocation()))
	}
}

func (s *boundedSubschema) evaluateKeywords(ctx *jsonschema.ValidatorContext, instance any) *jsonschema.ValidationError {
	if failure, ok := errors.AsType[*jsonschema.ValidationError](ctx.Validate(&s.keywords, instance, nil)); ok {
		return failure
	}
	if s.enum != nil && !s.enum.contains(instance) {
		return newFailure(ctx.ValueLocation(), &kind.Enum{Got: instance, Want: s.enum.values})
	}
	if items, ok := instance.([]any); ok && s.uniqueItems {
		if indexes, found := findDuplicate(items, s.limits); found {
			return newFailure(ctx.ValueLocation(), &kind.UniqueItems{Duplicates: indexes})
		}
	}
	return nil
}
