package schema

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"io"
)

// maxScannedBytes is the size up to which a document cannot exceed maxValues, and the names that a scan retains need no charge.
const maxScannedBytes = 1 << 20

// isEmpty reports whether the schema is {}, which is how a notify configuration accepts any JSON.
func (s *Schema) isEmpty() bool { return string(bytes.TrimSpace(s.source)) == "{}" }

// scanJSON returns true only if parseJSON would accept text, and builds no values. After false, parseJSON must decide.
func scanJSON(text []byte) bool {
	if len(text) > maxScannedBytes {
		return false
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text))
	for isFirst := true; isFirst || decoder.StackDepth() > 0; isFirst = false {
		if decoder.PeekKind() == jsontext.KindNumber {
			if number, err := decoder.ReadValue(); err != nil || checkNumberSize(string(number)) != nil {
				return false
			}
		} else if _, err := decoder.ReadToken(); err != nil || decoder.StackDepth() > maxNesting {
			return false
		}
	}
	_, err := decoder.ReadToken()
	return errors.Is(err, io.EOF)
}
