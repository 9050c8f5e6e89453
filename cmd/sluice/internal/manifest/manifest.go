// Package manifest makes a tenant's channels, notify configurations, schedules and endpoints
// match a YAML file. docs/reference/manifest.md describes the format.
package manifest

import (
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/sluice/sluice/cmd/sluice/internal/secret"
	"github.com/sluice/sluice/runtime"
)

// Manifest is a parsed manifest file. Plan may be called on it once.
type Manifest struct {
	content
	file string
	// lines maps each path, such as channels.pricing.retry.backoff, to its line number.
	lines        map[string]int
	invalidPaths map[string]bool
	errors       ValidationErrors
}

type content struct {
	Channels      map[string]Channel              `json:"channels"`
	Notifications map[string]runtime.NotifyConfig `json:"notifications"`
	Schedules     map[string]runtime.Schedule     `json:"schedules"`
	Endpoints     map[string]runtime.Endpoint     `json:"endpoints"`
	Sources       map[string]Source               `json:"sources"`
}

// Channel is a channel's settings and module.
type Channel struct {
	runtime.Settings
	// Module is the path of a .wasm file or a project directory. If it is empty, the channel keeps its current module.
	Module string `json:"module"`
	Entry  string `json:"entry"`
	// Warmup lists the files of the sample documents that are deployed with Module.
	Warmup  []string          `json:"warmup"`
	Secrets map[string]Secret `json:"secrets"`
}

// Secret names the environment variable or the file that contains a secret's value.
type Secret struct {
	Env  string `json:"env"`
	File string `json:"file"`
}

// Read parses a manifest from input. Paths in it are relative to the directory of file. Read fails only if input is not valid YAML;
// Plan reports errors in the fields together with its own.
func Read(file string, input io.Reader) (*Manifest, error) {
	data, err := readBounded(input)
	if err != nil {
		return nil, fmt.Errorf("read the manifest %s: %w", file, err)
	}
	m := &Manifest{file: file, lines: map[string]int{}, invalidPaths: map[string]bool{}}
	root, invalid := parseDocument(data)
	if invalid != nil {
		m.addError(invalid.Line, "", invalid.Text)
		return nil, m.getErrors()
	}
	m.decode("", root.line, root, reflect.ValueOf(&m.content).Elem())
	return m, nil
}

// Keep removes every entry whose name is not in names.
func (m *Manifest) Keep(names []string) error {
	known := slices.Concat(sortedKeys(m.Channels), sortedKeys(m.Notifications), sortedKeys(m.Schedules), sortedKeys(m.Endpoints), sortedKeys(m.Sources))
	for _, name := range names {
		if !slices.Contains(known, name) {
			if err := m.getErrors(); err != nil {
				return err
			}
			return fmt.Errorf("%s has nothing named %.140q: check the name", m.file, name)
		}
	}
	keepKeys(m.Channels, names)
	keepKeys(m.Notifications, names)
	keepKeys(m.Schedules, names)
	keepKeys(m.Endpoints, names)
	keepKeys(m.Sources, names)
	return nil
}

func keepKeys[T any](entries map[string]T, names []string) {
	maps.DeleteFunc(entries, func(name string, _ T) bool { return !slices.Contains(names, name) })
}

func sortedKeys[T any](entries map[string]T) []string { return slices.Sorted(maps.Keys(entries)) }

// resolvePath resolves name relative to the manifest's directory.
func (m *Manifest) resolvePath(name string) string {
	if name = filepath.FromSlash(name); filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(filepath.Dir(m.file), name)
}

func (m *Manifest) readFile(name string) ([]byte, error) {
	file, err := os.Open(m.resolvePath(name))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readBounded(file)
}

// readSecret returns the value that source names. name identifies it in errors.
func (m *Manifest) readSecret(name string, source Secret) (string, error) {
	if source.File != "" {
		return secret.ReadFile(name, func() ([]byte, error) { return m.readFile(source.File) })
	}
	return secret.ReadEnv(name, source.Env)
}
