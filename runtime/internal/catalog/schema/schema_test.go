package schema

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/sluice/sluice/runtime/internal/budget"
	"github.com/sluice/sluice/runtime/model"
)

func validateWithin(t *testing.T, source, document string, memoryBytes int64, timeout time.Duration) error {
	t.Helper()
	if err := Check([]byte(source)); err != nil {
		t.Fatalf("the schema %.200s is refused: %v", source, err)
	}
	memory := budget.New(memoryBytes)
	err := NewValidator(memory).Validate(t.Context(), NewLazy([]byte(source)), "orders", []byte(document), model.Duration(timeout))
	if memory.Used() != 0 {
		t.Errorf("got %d bytes still charged, expected 0", memory.Used())
	}
	return err
}

func validate(t *testing.T, source, document string) error {
	t.Helper()
	return validateWithin(t, source, document, 1<<30, time.Hour)
}

func expectInvalid(t *testing.T, err error, expected string) {
	t.Helper()
	if !errors.Is(err, model.ErrInvalidDocument) || !strings.Contains(err.Error(), expected) {
		t.Errorf("got the error %.500v, expected an invalid document with %q", err, expected)
	}
}

func repeatItem(item string, count int) string {
	return "[" + strings.Repeat(item+",", count-1) + item + "]"
}

func TestPatternsFollowECMA262(t *testing.T) {
	for _, c := range []struct{ pattern, matching, other string }{
		{`^(?!\\.)(?!.*\\.\\.)[a-z.]+@example\\.com$`, "a.b@example.com", "a..b@example.com"},
		{`^a\\u0020b$`, "a b", "a_b"},
		{`^(?<=^)(a)\\1$`, "aa", "ab"},
		{`^\\s$`, `\u00a0`, "x"},
		{`^.$`, "😀", `\r`},
		{`^\\d$`, "3", "٣"},
		{`^a$`, "a", `a\n`},
		{`^\\p{L}+$`, "é", "1"},
		{`^[\\w-.]+\\:$`, "a-.:", "a,:"},
		{`^[[:alpha:]]+$`, "abc", "a]"},
		{`(?i)^\\pL+\\z`, "É", "pLz1"},
	} {
		source := `{"pattern": "` + c.pattern + `"}`
		if err := validate(t, source, `"`+c.matching+`"`); err != nil {
			t.Errorf("%s: got %v, expected a match", c.pattern, err)
		}
		expectInvalid(t, validate(t, source, `"`+c.other+`"`), "does not match pattern")
	}
}

func TestByteOrderMarkIsIgnored(t *testing.T) {
	source := ByteOrderMark + `{"required": ["id"]}`
	if err := validate(t, source, ByteOrderMark+`{"id": 1}`); err != nil {
		t.Errorf("got %v, expected no error", err)
	}
	expectInvalid(t, validate(t, source, ByteOrderMark+`{}`), "missing property 'id'")
}

func TestSlowPatternEndsAtTimeout(t *testing.T) {
	for pattern, text := range map[string]string{`[a-z]{1,1000}[a-z]{1,1000}@`: strings.Repeat("a", 8<<20) + "0@", `^(a|aa)+\\1$`: strings.Repeat("a", 200) + "!"} {
		expectInvalid(t, validateWithin(t, `{"pattern": "`+pattern+`"}`, `"`+text+`"`, 1<<30, 2*time.Second), "timeout of 2s")
	}
}

func TestBacktrackingStackGrowsWithinBudget(t *testing.T) {
	source, document := `{"pattern": "^(?:[A-Za-z0-9+/]{4}|====)*$"}`, `"`+strings.Repeat("QUJD", 200_000)+`"`
	if err := validate(t, source, document); err != nil {
		t.Errorf("got %v, expected no error", err)
	}
	expectInvalid(t, validateWithin(t, source, document, 6<<20, time.Hour), "memory limit of 6MiB")
}

func TestFailuresRetainBoundedErrors(t *testing.T) {
	alternatives := repeatItem(`{"required": ["id"]}`, 10)
	parsed, _, _ := parseJSON([]byte(`{"items": {"oneOf": `+alternatives+`}}`), nil)
	e, err := compile(parsed)
	if err != nil {
		t.Fatal(err)
	}
	instance, _, _ := parseJSON([]byte(repeatItem("{}", 5000)), nil)
	e.limits, e.remainingVisits, e.failureCounts = newCheckLimits(t.Context(), budget.New(1<<30), model.Duration(time.Hour)), 1<<30, []int{0}
	var countNodes func(*jsonschema.ValidationError) int
	countNodes = func(failure *jsonschema.ValidationError) int {
		count := 1
		for _, cause := range failure.Causes {
			count += countNodes(cause)
		}
		return count
	}
	failure, _ := errors.AsType[*jsonschema.ValidationError](e.root.Validate(instance))
	if count := countNodes(failure); count > 10 {
		t.Errorf("got %d retained errors, expected at most 10", count)
	}
}

func TestLateFailureIsNamed(t *testing.T) {
	source := `{"items": {"oneOf": [{"type": "string"}, {"type": "integer"}]}}`
	expectInvalid(t, validate(t, source, "["+strings.Repeat("1,", 1000)+"null]"), "at /1000: got null")
}

func TestLargeEnumAndUniqueItems(t *testing.T) {
	var values []string
	for i := range 20_000 {
		values = append(values, fmt.Sprint(i))
	}
	all := "[" + strings.Join(values, ",") + "]"
	if err := validate(t, `{"uniqueItems": true, "items": {"enum": `+all+`}}`, all); err != nil {
		t.Errorf("got %v, expected no error", err)
	}
	expectInvalid(t, validate(t, `{"items": {"enum": `+all+`}}`, "[1.0, 2e1, 20000]"), "at /2: value must be one of")
	expectInvalid(t, validate(t, `{"uniqueItems": true}`, `[{"a": 1, "b": []}, 2, {"b": [], "a": 1.0}]`), "items at 0 and 2 are equal")
}

func TestParsedDocumentIsCharged(t *testing.T) {
	expectInvalid(t, validateWithin(t, `{"type": "array"}`, repeatItem(`{"a":0}`, 100_000), 8<<20, time.Hour), "memory limit of 8MiB")
}

func TestSchemaSizeLimits(t *testing.T) {
	if err := Check([]byte(`{"allOf": ` + repeatItem("{}", 80_000) + `}`)); !errors.Is(err, model.ErrTooLarge) {
		t.Errorf("got %v, expected %v", err, model.ErrTooLarge)
	}
	var chain strings.Builder
	for i := range 100 {
		fmt.Fprintf(&chain, `"d%d": {"$ref": "#/$defs/d%d"},`, i, i+1)
	}
	source := `{"$ref": "#/$defs/d0", "$defs": {` + chain.String() + `"d100": {"items": {"$ref": "#"}}}}`
	expectInvalid(t, validate(t, source, strings.Repeat("[", 100)+strings.Repeat("]", 100)), "nests more than")
}

func generateInstance(random *rand.Rand, depth int) string {
	switch choice := random.IntN(6); {
	case depth == 0 || choice < 2:
		return []string{"1", "1.0", "2", "-0", "0", "2.5", `"a"`, `"ab"`, `"1"`, "null", "true", "[]", "{}"}[random.IntN(13)]
	case choice < 4:
		return "[" + generateInstance(random, depth-1) + "," + generateInstance(random, depth-1) + "]"
	default:
		return `{"a":` + generateInstance(random, depth-1) + `,"` + "bc"[choice-4:choice-3] + `":` + generateInstance(random, depth-1) + "}"
	}
}

func generateSchema(random *rand.Rand, depth int) string {
	keywords := []string{
		`"type":"integer"`, `"type":["array","object"]`, `"enum":[V,V,V]`, `"const":V`, `"uniqueItems":true`, `"required":["b"]`,
		`"minimum":2`, `"multipleOf":2`, `"maxLength":1`, `"pattern":"b$"`, `"minItems":1`, `"maxProperties":1`, `"dependentRequired":{"a":["c"]}`,
	}
	if depth == 0 {
		return []string{"true", "false", "{" + strings.ReplaceAll(keywords[random.IntN(len(keywords))], "V", generateInstance(random, 0)) + "}"}[min(random.IntN(8), 2)]
	}
	keywords = append(keywords, `"not":S`, `"allOf":[S,S]`, `"anyOf":[S,S]`, `"oneOf":[S,S]`, `"if":S,"then":S,"else":S`, `"items":S`,
		`"prefixItems":[S]`, `"contains":S`, `"unevaluatedItems":S`, `"properties":{"a":S}`, `"patternProperties":{"^b":S}`, `"additionalProperties":S`,
		`"unevaluatedProperties":S`, `"propertyNames":S`, `"dependentSchemas":{"b":S}`, `"properties":{"c":{"$ref":"#"}}`, `"items":{"$dynamicRef":"#node"}`)
	var text strings.Builder
	for i, index := range random.Perm(len(keywords))[:3] {
		text.WriteString(string("{,,"[i]))
		for _, character := range keywords[index] {
			switch next := text.String(); {
			case character == 'V':
				text.WriteString(generateInstance(random, 1))
			case character == 'S' && !strings.HasSuffix(next, "dependent"):
				text.WriteString(generateSchema(random, depth-1))
			default:
				text.WriteRune(character)
			}
		}
	}
	return text.String() + "}"
}

func TestVerdictsMatchUnmodifiedLibrary(t *testing.T) {
	random, verdictCounts := rand.New(rand.NewPCG(1, 2)), map[bool]int{}
	for range 1500 {
		source := `{"$dynamicAnchor":"node",` + generateSchema(random, 2)[1:]
		parsed, _, err := parseJSON([]byte(source), nil)
		if err != nil {
			continue // A keyword was generated twice.
		}
		compiler := jsonschema.NewCompiler()
		if err := compiler.AddResource(schemaURL, parsed); err != nil {
			t.Fatal(err)
		}
		reference, bounded, validator := compiler.MustCompile(schemaURL), NewLazy([]byte(source)), NewValidator(budget.New(1<<30))
		for range 10 {
			document := generateInstance(random, 3)
			instance, _, _ := parseJSON([]byte(document), nil)
			got, expected := validator.Validate(t.Context(), bounded, "c", []byte(document), model.Duration(time.Hour)), reference.Validate(instance)
			if (got == nil) != (expected == nil) || (got != nil && !strings.Contains(got.Error(), ": at ")) {
				t.Fatalf("%s against %s: got %v, expected %v", document, source, got, expected)
			}
			verdictCounts[got == nil]++
		}
	}
	if min(verdictCounts[true], verdictCounts[false]) < 2000 {
		t.Errorf("got the verdicts %v, expected at least 2000 of each", verdictCounts)
	}
}
