// Package schema checks documents against a JSON Schema. Both come from users, so a check's
// time and memory are bounded and charged to a tenant, and a schema can refer to nothing outside itself.
package schema

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/fieldpath"
	"github.com/sluice/sluice/runtime/internal/budget"
	"github.com/sluice/sluice/runtime/internal/truncate"
	"github.com/sluice/sluice/runtime/model"
)

const (
	maxSchemaBytes = 256 * model.KiB
	// maxSubschemas bounds a schema's objects and booleans, since the library compiles them in quadratic time.
	maxSubschemas = 10_000
)

// Schema is safe for concurrent use.
type Schema struct {
	source []byte
	// evaluators holds idle *evaluator values. The library gives a keyword no context, so each check needs its own.
	evaluators sync.Pool
}

// NewLazy returns the schema, which is compiled when it is first used, or nil if source is empty or null.
func NewLazy(source []byte) *Schema {
	if len(source) == 0 || string(source) == "null" {
		return nil
	}
	return &Schema{source: source}
}

// Check returns an error unless source is empty or a usable schema.
func Check(source []byte) error {
	if NewLazy(source) == nil {
		return nil
	}
	if err := model.CheckSize("schema", int64(len(source)), maxSchemaBytes); err != nil {
		return err
	}
	parsed, _, err := parseJSON(source, nil)
	if count := countSubschemas(parsed); count > maxSubschemas {
		return fieldpath.Wrap("schema", model.ErrTooLarge.Errorf("the schema has %d objects and booleans, and the limit is %d: share repeated parts through $defs", count, maxSubschemas))
	}
	if err == nil {
		_, err = compile(parsed)
	}
	if err != nil {
		return fieldpath.Wrap("schema", model.ErrInvalid.Errorf("schema: %s", truncate.Text(err.Error(), 1<<10)))
	}
	return nil
}

// countSubschemas counts the values in node that could be subschemas.
func countSubschemas(node any) (count int) {
	switch node := node.(type) {
	case bool:
		count = 1
	case map[string]any:
		count = 1
		for _, member := range node {
			count += countSubschemas(member)
		}
	case []any:
		for _, item := range node {
			count += countSubschemas(item)
		}
	}
	return count
}

// Validator runs one tenant's checks.
type Validator struct {
	memory *budget.Budget
	// slots has an element for each check in progress, so that a tenant's slow checks queue behind each other.
	slots chan struct{}
}

// NewValidator returns a validator that charges its checks to memory.
func NewValidator(memory *budget.Budget) *Validator {
	return &Validator{memory: memory, slots: make(chan struct{}, runtime.GOMAXPROCS(0))}
}

// Validate returns ErrInvalidDocument, with the path of each invalid field, unless document satisfies the schema. The
// check may take timeout. It returns ErrBusy if it gets no slot or memory, and ctx.Err() if ctx ends. owner names the schema in errors.
func (v *Validator) Validate(ctx context.Context, s *Schema, owner string, document []byte, timeout model.Duration) error {
	if err := v.acquireSlot(ctx, timeout); err != nil {
		return err
	}
	defer func() { <-v.slots }()
	limits := newCheckLimits(ctx, v.memory, timeout)
	defer limits.releaseMemory()
	switch err := s.evaluate(document, limits); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, budget.ErrExhausted):
		return model.ErrBusy.Errorf("the schema of %q cannot be checked now: %w", owner, err)
	default:
		return model.ErrInvalidDocument.Errorf("the document breaks the schema of %q: %w", owner, err)
	}
}

func (v *Validator) acquireSlot(ctx context.Context, timeout model.Duration) error {
	select {
	case v.slots <- struct{}{}:
		return nil
	default:
	}
	select {
	case v.slots <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(time.Duration(timeout)):
		return model.ErrBusy.Errorf("the tenant's other schema checks have taken all slots for %s: retry later", timeout)
	}
}

func (s *Schema) evaluate(document []byte, limits *checkLimits) error {
	if s.isEmpty() && scanJSON(document) {
		return nil
	}
	instance, valueCount, err := parseJSON(document, limits)
	if err != nil {
		return err
	}
	e, ok := s.evaluators.Get().(*evaluator)
	if !ok {
		parsed, _, err := parseJSON(s.source, nil)
		if err == nil {
			e, err = compile(parsed)
		}
		if err != nil {
			return fmt.Errorf("the stored schema is unusable: %w", err)
		}
	}
	defer s.evaluators.Put(e)
	return e.evaluate(instance, valueCount, limits)
}
