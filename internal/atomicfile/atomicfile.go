// Package atomicfile writes files that no reader sees partly written.
package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

// Write calls write on a temporary file of mode 0600 beside path, syncs it, and gives it the name path with
// publish: os.Rename replaces an existing file, and os.Link fails if there is one.
func Write(path string, publish func(from, to string) error, write func(io.Writer) error) error {
	tempFile, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".part-*")
	if err != nil {
		return err
	}
	defer os.Remove(tempFile.Name())
	if err := errors.Join(write(tempFile), tempFile.Sync(), tempFile.Close()); err != nil {
		return err
	}
	return publish(tempFile.Name(), path)
}

// WriteString is Write for a file whose content is text.
func WriteString(path string, publish func(from, to string) error, text string) error {
	return Write(path, publish, func(file io.Writer) error {
		_, err := io.WriteString(file, text)
		return err
	})
}
