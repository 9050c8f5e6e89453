package api

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/jsoncodec"
	"github.com/sluice/sluice/internal/strictjson"
	"github.com/sluice/sluice/runtime/model"
)

// Document is a document inside JSON. At most one of Value and Base64 is set.
type Document struct {
	Value       jsontext.Value `json:"document,omitzero"`
	Base64      []byte         `json:"documentBase64,omitzero"`
	ContentType string         `json:"contentType,omitzero"`
}

// Encoding embeds a document in JSON. It is EncodeReadable or EncodeExact.
type Encoding func(document []byte, contentType string) Document

// EncodeExact encodes document in base64, which preserves every byte.
func EncodeExact(document []byte, contentType string) Document {
	return Document{Base64: document, ContentType: contentType}
}

// EncodeReadable encodes a JSON document as a JSON value, other UTF-8 as a string, and
// anything else in base64. A text/* document is a string even if it would parse as JSON.
func EncodeReadable(document []byte, contentType string) Document {
	if len(document) == 0 {
		return Document{ContentType: contentType}
	}
	if !utf8.Valid(document) {
		return EncodeExact(document, contentType)
	}
	value := strictjson.TrimBOM(document)
	if strings.HasPrefix(strings.ToLower(contentType), "text/") || !jsoncodec.IsValid(value) {
		if isMostlyEscapes(document) {
			return EncodeExact(document, contentType)
		}
		value, _ = jsontext.AppendQuote(nil, document) // valid UTF-8 always encodes
	} else if exceedsMaxNesting(value) {
		return EncodeExact(document, contentType)
	}
	return Document{Value: value, ContentType: contentType}
}

// isMostlyEscapes reports whether text is large, and has so many control characters
// that their six-byte escapes would more than double its size.
func isMostlyEscapes(text []byte) bool {
	const minBytes, extraBytesPerEscape = 1 << 10, 5
	if len(text) < minBytes {
		return false
	}
	escapeCount := 0
	for _, char := range text {
		if char < ' ' && char != '\n' && char != '\r' && char != '\t' {
			escapeCount++
		}
	}
	return escapeCount*extraBytesPerEscape > len(text)
}

// maxNesting is far below the depth limit of JSON codecs, which also counts the enclosing response.
const maxNesting = 1000

func exceedsMaxNesting(value []byte) bool {
	if bytes.Count(value, []byte("["))+bytes.Count(value, []byte("{")) <= maxNesting {
		return false
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value), jsoncodec.Options)
	for decoder.StackDepth() <= maxNesting {
		if _, err := decoder.ReadToken(); err != nil {
			return false
		}
	}
	return true
}

// Decode reverses both encodings. A JSON string is unquoted unless ContentType is
// a JSON type. The returned document is nil if neither Value nor Base64 is set.
func (d Document) Decode() (document []byte, contentType string, err error) {
	switch {
	case d.Value == nil:
		return d.Base64, d.ContentType, nil
	case d.Base64 != nil:
		return nil, "", model.ErrInvalid.Errorf("the document is given both as a value and in base64: leave out one")
	case !utf8.Valid(d.Value):
		return nil, "", model.ErrInvalid.Errorf("the document is not UTF-8: send it in base64")
	case d.Value[0] != '"' || isJSON(d.ContentType):
		return d.Value, cmp.Or(d.ContentType, TypeJSON), nil
	}
	var text string
	err = jsoncodec.Unmarshal(d.Value, &text)
	return []byte(text), cmp.Or(d.ContentType, TypeText), err
}

func isJSON(contentType string) bool {
	media, _, _ := strings.Cut(strings.ToLower(contentType), ";")
	media = strings.TrimSpace(media)
	return media == TypeJSON || strings.HasSuffix(media, "+json")
}
