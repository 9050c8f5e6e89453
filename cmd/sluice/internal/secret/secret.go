// Package secret reads a channel's secrets from files and environment variables. Errors never contain a secret's value.
package secret

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadFile returns the content that read supplies for the named secret, without the byte order mark and the final line ending that
// editors and echo add.
func ReadFile(name string, read func() ([]byte, error)) (string, error) {
	data, err := read()
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err // The path may be the secret itself, passed accidentally.
	}
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if err != nil {
		return "", fmt.Errorf("read the file of the secret %.64q: %w", name, err)
	}
	text, hadNewline := strings.CutSuffix(string(data), "\n")
	if hadNewline {
		text = strings.TrimSuffix(text, "\r")
	}
	return requireNonEmpty(name, text, "file is empty")
}

// ReadEnv returns the value of the environment variable for the named secret.
func ReadEnv(name, variable string) (string, error) {
	return requireNonEmpty(name, os.Getenv(variable), "variable is empty or not exported")
}

// requireNonEmpty rejects an empty text, so that a failed pipe does not erase a stored secret.
func requireNonEmpty(name, text, emptyReason string) (string, error) {
	if text == "" {
		return "", fmt.Errorf("the secret %.64q has no value: its %s", name, emptyReason)
	}
	return text, nil
}
