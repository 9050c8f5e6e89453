package abi

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxContentTypeBytes bounds a content type.
const MaxContentTypeBytes = 256

// CheckContentType says why text cannot be a content type.
func CheckContentType(text string) error {
	if len(text) > MaxContentTypeBytes || !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return fmt.Errorf("the content type %.64q must be one line of text of at most %d bytes", text, MaxContentTypeBytes)
	}
	return nil
}
