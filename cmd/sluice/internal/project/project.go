// Package project creates, builds and watches the sources of guests.
package project

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/sluice/sluice/runtime"
)

const (
	moduleSuffix = ".wasm"
	// outputCloseTimeout is how long a killed compiler's child processes may keep its output open.
	outputCloseTimeout = time.Second
)

// Source is a project directory, a script file, or a compiled module file.
type Source struct {
	// Path is absolute.
	Path string
	// Name is the base name of Path, without the extension of a module or a script.
	Name string
	// language is nil for a file.
	language *language
}

// Open returns the Source at path, detecting a directory's language from its files.
func Open(path string) (Source, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Source{}, fmt.Errorf("%w: name a project directory, a script or a .wasm file", err)
	}
	if path, err = filepath.Abs(path); err != nil {
		return Source{}, err
	}
	if !info.IsDir() {
		return Source{Path: path, Name: trimExtension(filepath.Base(path))}, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return Source{}, err
	}
	for _, language := range languages {
		for _, entry := range entries {
			if language.isMarker(entry.Name()) {
				return Source{Path: path, Name: filepath.Base(path), language: language}, nil
			}
		}
	}
	return Source{}, fmt.Errorf("%s has no package.json, handler.ts, handler.js, Cargo.toml or Go file: name a project directory or a script, or make one with sluice new", path)
}

func trimExtension(name string) string {
	if stem, isBundle := strings.CutSuffix(name, bundleSuffix); isBundle {
		return stem
	}
	if isScriptFile(name) {
		return strings.TrimSuffix(name, filepath.Ext(name))
	}
	return strings.TrimSuffix(name, moduleSuffix)
}

// Code is what a Source deploys: either a module or a script.
type Code struct {
	Module []byte
	Script *runtime.Script
	// inputs are the files that Script was built from.
	inputs []string
}

// Equal reports whether c and other deploy the same version.
func (c Code) Equal(other Code) bool {
	if c.Script != nil && other.Script != nil {
		return *c.Script == *other.Script
	}
	return c.Script == other.Script && bytes.Equal(c.Module, other.Module)
}

// NewChannel returns the argument with which c is deployed.
func (c Code) NewChannel(name, entry string) runtime.Channel {
	return runtime.Channel{Name: name, Module: c.Module, Script: c.Script, Entry: entry}
}

// Build compiles a project, bundles a script, or reads a module file. The compiler writes to diagnostics.
func (s Source) Build(ctx context.Context, diagnostics io.Writer) (Code, error) {
	if s.isScript() {
		return s.buildScript(diagnostics)
	}
	module, err := s.buildModule(ctx, diagnostics)
	return Code{Module: module}, err
}

// WriteOutput builds s into a module or bundle file, and returns its path.
func (s Source) WriteOutput(ctx context.Context, diagnostics io.Writer) (string, error) {
	switch {
	case s.isScript():
		return s.writeBundle(diagnostics)
	case s.language == nil:
		return "", fmt.Errorf("%s is a file, and not a script: name the project's directory", s.Path)
	}
	_, err := s.buildModule(ctx, diagnostics)
	return s.getModulePath(), err
}

// getModulePath returns the path of a Go or Rust project's compiled module.
func (s Source) getModulePath() string { return filepath.Join(s.Path, s.Name+moduleSuffix) }

// FindSample returns the path of the project's sample input, or "" if it has none.
func (s Source) FindSample() string {
	if s.language == nil {
		return ""
	}
	for _, language := range languages {
		path := filepath.Join(s.Path, language.sampleFile)
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}

// buildModule compiles a project to getModulePath and returns the module. For a module file, it only reads the file.
func (s Source) buildModule(ctx context.Context, diagnostics io.Writer) ([]byte, error) {
	if s.language == nil {
		return os.ReadFile(s.Path)
	}
	if _, err := exec.LookPath(s.language.tool); err != nil {
		return nil, fmt.Errorf("%s is not on the PATH: %s", s.language.tool, s.language.installHint)
	}
	// Build to a temporary file, so that concurrent builds never read a partly written module.
	tempDirectory, err := os.MkdirTemp(s.Path, ".sluice-build-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(tempDirectory)
	tempFile := filepath.Join(tempDirectory, "module"+moduleSuffix)
	if err := s.language.build(ctx, s, tempFile, diagnostics); err != nil {
		if _, isExitError := errors.AsType[*exec.ExitError](err); isExitError {
			return nil, fmt.Errorf("%s did not build: see the output of %s above", s.Name, s.language.tool)
		}
		return nil, err
	}
	module, err := os.ReadFile(tempFile)
	if err != nil {
		return nil, err
	}
	return module, os.Rename(tempFile, s.getModulePath())
}

// newCommand runs program in the project directory, which may pin a toolchain version.
func (s Source) newCommand(ctx context.Context, diagnostics io.Writer, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = s.Path, diagnostics, outputCloseTimeout
	return cmd
}
