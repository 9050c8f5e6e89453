package keyring

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/sluice/sluice/internal/atomicfile"
	"github.com/sluice/sluice/runtime/model"
)

// Source is where a process gets its keys: from its configuration, and from the store's key file.
type Source struct {
	Configured Keyring
	// Path is the key file, which has one key on each line, or "" if the store has none.
	Path string
	// Saved is the content of that file.
	Saved Keyring
}

// Load parses the configured keys, and reads the key file at path if it exists.
func Load(configured, path string) (*Source, error) {
	keys, err := Parse(configured)
	if err != nil {
		return nil, model.ErrInvalid.Errorf("SLUICE_SECRET_KEY (SecretKey in Go): %w", err)
	}
	source := &Source{Configured: keys, Path: path}
	if path == "" {
		return source, nil
	}
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read the secret key file: %w", err)
	}
	source.Saved, err = Parse(string(content))
	if err != nil {
		return nil, model.ErrInvalid.Errorf("the secret key file %s is corrupt: replace it with your copy of the key", path)
	}
	return source, nil
}

// Keys lists the configured keys, then the saved ones.
func (s *Source) Keys() Keyring { return s.Configured.Append(s.Saved) }

// EnsureKey generates a key into the key file, if the store has one and there is no key at all.
func (s *Source) EnsureKey() error {
	if s.Path == "" || !s.Keys().IsEmpty() {
		return nil
	}
	return s.SaveNewKey()
}

// SaveNewKey generates a key and saves it.
func (s *Source) SaveNewKey() error {
	generated, err := Parse(GenerateKey())
	if err != nil {
		return err
	}
	return s.Save(generated)
}

// Save makes the primary of keys the first line of the key file. Earlier keys stay, since older backups need them.
func (s *Source) Save(keys Keyring) error {
	saved := Keyring{keys.keys[:1]}.Append(s.Saved)
	var content strings.Builder
	for _, key := range saved.keys {
		content.WriteString(key.encoded + "\n")
	}
	if err := replaceFile(s.Path, content.String()); err != nil {
		return fmt.Errorf("write the secret key file: %w", err)
	}
	s.Saved = saved
	return nil
}

// replaceFile is atomic and durable: nothing may be encrypted with a key that a power failure could lose.
func replaceFile(path, content string) error {
	if err := atomicfile.WriteString(path, os.Rename, content); err != nil || runtime.GOOS == "windows" {
		return err
	}
	directory, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(directory.Sync(), directory.Close())
}

// DescribeRemedy tells the operator where to supply a missing key.
func (s *Source) DescribeRemedy() string {
	remedy := "add it to SLUICE_SECRET_KEY (SecretKey in Go)"
	if s.Path != "" {
		remedy += " or to the file " + s.Path
	}
	return remedy
}
