package redisstream

import (
	"encoding/base64"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"unsafe"

	"github.com/sluice/sluice/runtime"
)

const (
	idRegister          = "stream.id"
	fieldRegisterPrefix = "stream.field."
	// encodingRegister is "base64" if the document's names and values are in that encoding.
	encodingRegister = "stream.encoding"
	jsonContentType  = "application/json"
)

// converter converts stream entries to messages.
type converter struct {
	Config
	limits runtime.Limits
}

// convertEntry returns the message for an entry whose fields alternate between names and values.
// With an error, the message still holds all of the entry's data.
func (c *converter) convertEntry(id string, fields []any) (message runtime.Message, err error) {
	if len(fields) == 0 {
		return runtime.Message{Registers: runtime.Registers{idRegister: id}}, fmt.Errorf("the entry %s was deleted or trimmed before it was stored: keep more entries in the stream", id)
	}
	if c.Field != "" {
		if message, err = c.selectField(id, fields); err == nil {
			return message, nil
		}
	}
	message = runtime.Message{ContentType: jsonContentType, Registers: runtime.Registers{idRegister: id}}
	var isText bool
	if message.Document, isText = encodeFields(fields); !isText {
		encoded := make([]any, len(fields))
		for i, field := range fields {
			encoded[i] = base64.StdEncoding.EncodeToString([]byte(field.(string)))
		}
		message.Document, _ = encodeFields(encoded)
		message.Registers[encodingRegister] = "base64"
		if err == nil {
			err = errors.New("a field is not UTF-8 text: name it in the source's field setting")
		}
	}
	if err != nil {
		err = fmt.Errorf("the entry %s cannot be converted: %w", id, err)
	}
	return message, err
}

// selectField returns a message whose document is the value of c.Field, and whose registers hold the other fields.
func (c *converter) selectField(id string, fields []any) (runtime.Message, error) {
	message, documentIndex := runtime.Message{ContentType: c.ContentType, Registers: runtime.Registers{idRegister: id}}, -1
	for i := 0; i < len(fields); i += 2 {
		if name := fields[i].(string); name == c.Field {
			documentIndex = i + 1
		} else {
			message.Registers[fieldRegisterPrefix+name] = fields[i+1].(string)
		}
	}
	switch {
	case documentIndex < 0:
		return message, fmt.Errorf("it has no field %q", c.Field)
	case len(message.Registers) != len(fields)/2:
		return message, errors.New("it repeats a field's name")
	case len(message.Registers) > 1:
		if err := message.Check(c.limits); err != nil {
			return message, err
		}
	}
	// The client allocates each string of a reply, and nothing else reads this one, so the message takes it without a copy.
	value := fields[documentIndex].(string)
	message.Document = unsafe.Slice(unsafe.StringData(value), len(value))
	return message, nil
}

// encodeFields returns fields as a JSON object, in order. isText is false if one is not UTF-8.
func encodeFields(fields []any) (document []byte, isText bool) {
	size := len("}")
	for _, field := range fields {
		size += len(`,""`) + len(field.(string))
	}
	document = make([]byte, 0, size)
	for i, field := range fields {
		var err error
		if document, err = jsontext.AppendQuote(append(document, ",:"[i%2]), field.(string)); err != nil {
			return nil, false
		}
	}
	document[0] = '{'
	return append(document, '}'), true
}
