// Package jsonpointer evaluates JSON Pointers (RFC 6901) without decoding the rest of a document.
package jsonpointer

import (
	"bytes"
	"encoding/json/jsontext"
	"fmt"
	"strconv"
	"sync"

	"github.com/sluice/sluice/internal/jsoncodec"
	"github.com/sluice/sluice/internal/strictjson"
)

// Check returns an error unless pointer is a JSON Pointer.
func Check(pointer string) error {
	if !jsontext.Pointer(pointer).IsValid() {
		return fmt.Errorf("%.64q is not a JSON Pointer: write it as in /order/id, with ~0 for ~ and ~1 for / in a name", pointer)
	}
	return nil
}

// reader is reused, since a channel's index evaluates a pointer for each message.
type reader struct {
	buffer  bytes.Buffer
	decoder jsontext.Decoder
}

var readers = sync.Pool{New: func() any { return new(reader) }}

func (r *reader) release() {
	r.buffer = bytes.Buffer{}
	r.decoder.Reset(&r.buffer)
	readers.Put(r)
}

// Find returns the value at pointer. It reads document only as far as that value, and takes the first of duplicate names.
func Find(document []byte, pointer string) (value jsontext.Value, found bool) {
	r := readers.Get().(*reader)
	defer r.release()
	// A decoder reads a bytes.Buffer without copying it, so value is part of document.
	r.buffer = *bytes.NewBuffer(strictjson.TrimBOM(document))
	decoder := &r.decoder
	decoder.Reset(&r.buffer, jsoncodec.Options)
	for token := range jsontext.Pointer(pointer).Tokens() {
		if !seekChild(decoder, token) {
			return nil, false
		}
	}
	value, err := decoder.ReadValue()
	return value, err == nil
}

// FindText returns the string at pointer, or the number or boolean as it is written. Any other value is not found.
func FindText(document []byte, pointer string) (text string, found bool) {
	value, _ := Find(document, pointer)
	switch value.Kind() {
	case jsontext.KindString:
		unquoted, err := jsontext.AppendUnquote(make([]byte, 0, 64), value)
		return string(unquoted), err == nil
	case jsontext.KindNumber, jsontext.KindTrue, jsontext.KindFalse:
		return string(value), true
	default:
		return "", false
	}
}

// seekChild advances decoder from the start of an object or array to the member or element that token names.
func seekChild(decoder *jsontext.Decoder, token string) bool {
	start, _ := decoder.ReadToken() // After an error, the kind is invalid.
	switch start.Kind() {
	case jsontext.KindBeginObject:
		for decoder.PeekKind() == jsontext.KindString {
			name, err := decoder.ReadToken()
			if err != nil || name.String() == token {
				return err == nil
			}
			if decoder.SkipValue() != nil {
				return false
			}
		}
	case jsontext.KindBeginArray:
		index, err := strconv.Atoi(token)
		if err != nil || index < 0 || strconv.Itoa(index) != token {
			return false
		}
		for range index {
			if decoder.SkipValue() != nil {
				return false
			}
		}
		return true
	}
	return false
}
