package schema

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"
)

// The library's time and memory grow faster than a document that is past these limits.
const (
	maxNesting = 128
	maxValues  = 2_000_000
	maxDigits  = 400
)

// These are about what parsed values take in memory, besides their text.
const (
	valueBytes  = 64
	memberBytes = 48
	// objectBytes is the group of slots that a Go map allocates for its first member.
	objectBytes = 288
)

// ByteOrderMark is what some editors put before UTF-8 text.
const ByteOrderMark = "\ufeff"

var (
	errTooManyValues = fmt.Errorf("a schema checks at most %d values, nested %d deep: split the document", maxValues, maxNesting)
	errHugeNumber    = fmt.Errorf("a number has more than %d digits or an exponent past %[1]d: send it as a string", maxDigits)
)

// parseJSON reads text into the form that the library takes, and charges that to limits, which may be nil.
// It rejects a name that is repeated in an object, since a guest might read the member that the library did not.
func parseJSON(text []byte, limits *checkLimits) (parsed any, valueCount int, err error) {
	if !utf8.Valid(text) {
		return nil, 0, errors.New("it is not JSON, since it is not valid UTF-8")
	}
	// An unpaired surrogate is allowed, since that is how JavaScript escapes a truncated emoji.
	input := bytes.NewBuffer(bytes.TrimPrefix(text, []byte(ByteOrderMark)))
	p := parser{decoder: jsontext.NewDecoder(input, jsontext.AllowInvalidUTF8(true)), limits: limits}
	parsed, err = p.parseValue()
	if err == nil {
		if _, err := p.decoder.ReadToken(); errors.Is(err, io.EOF) {
			return parsed, p.valueCount, nil
		}
		return nil, 0, errors.New("it is not one JSON value: more text follows the first")
	}
	syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, io.EOF):
		err = errors.New("it is not JSON, since it is empty")
	case isSyntax && errors.Is(err, jsontext.ErrDuplicateName):
		err = fmt.Errorf("at %.200q: the name is given twice in one object: give it once", syntax.JSONPointer)
	case isSyntax:
		err = fmt.Errorf("it is not valid JSON at byte %d: %.400s", syntax.ByteOffset, syntax.Err.Error())
	}
	return nil, 0, err
}

// parser stops as soon as a limit is passed.
type parser struct {
	decoder    *jsontext.Decoder
	limits     *checkLimits
	valueCount int
}

// parseValue decodes the next JSON value, and charges it to the limits on value count, nesting depth and memory.
func (p *parser) parseValue() (any, error) {
	p.valueCount++
	if p.valueCount > maxValues || p.decoder.StackDepth() > maxNesting {
		return nil, errTooManyValues
	}
	start := p.decoder.InputOffset()
	token, err := p.decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	if err := p.limits.allocate(valueBytes + int(p.decoder.InputOffset()-start)); err != nil {
		return nil, err
	}
	switch token.Kind() {
	case jsontext.KindBeginObject:
		return p.parseObject()
	case jsontext.KindBeginArray:
		return p.parseArray()
	case jsontext.KindString:
		return token.String(), nil
	case jsontext.KindNumber:
		number := token.String()
		return json.Number(number), checkNumberSize(number)
	case jsontext.KindNull:
		return nil, nil
	default:
		return token.Bool(), nil
	}
}

func (p *parser) parseObject() (any, error) {
	members := map[string]any{}
	for overhead := objectBytes; ; overhead = memberBytes {
		token, err := p.decoder.ReadToken()
		if err != nil || token.Kind() == jsontext.KindEndObject {
			return members, err
		}
		name := token.String() // The next read invalidates the token.
		if err := p.limits.allocate(overhead + len(name)); err != nil {
			return nil, err
		}
		members[name], err = p.parseValue()
		if err != nil {
			return nil, err
		}
	}
}

func (p *parser) parseArray() (any, error) {
	items := []any{}
	for p.decoder.PeekKind() != jsontext.KindEndArray {
		item, err := p.parseValue()
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	_, err := p.decoder.ReadToken()
	return items, err
}

func checkNumberSize(number string) error {
	if index := strings.IndexAny(number, "eE"); index >= 0 {
		if exponent, err := strconv.Atoi(number[index+1:]); err != nil || exponent > maxDigits || exponent < -maxDigits {
			return errHugeNumber
		}
	}
	if len(number) > maxDigits {
		return errHugeNumber
	}
	return nil
}
