package project

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/gobuild"
	"github.com/sluice/sluice/internal/jsoncodec"
)

type language struct {
	name string
	// markerPatterns match the file names that identify a project in this language.
	markerPatterns []string
	// tool is the build program, and installHint tells the user how to install it. A script has neither, and no build function.
	tool, installHint string
	build             func(ctx context.Context, source Source, output string, diagnostics io.Writer) error

	// sdkRoot is the directory of sluice.SDK that is copied into a new project.
	sdkRoot string
	// templateSets are the directories of templates that a new project gets, in addition to "common".
	templateSets []string
	// These are a new project's main source file, sample input and test command.
	handlerFile, sampleFile, testCommand string
}

const rustTarget = "wasm32-unknown-unknown"

var languages = []*language{
	{
		name: "rust", markerPatterns: []string{"Cargo.toml"}, templateSets: []string{"rust"}, tool: "cargo", build: buildRust,
		installHint: "get rustup from https://rustup.rs, then run: rustup toolchain install stable --target " + rustTarget,
		sdkRoot:     rustSDK, handlerFile: "src/lib.rs", sampleFile: "input.txt", testCommand: "cargo test",
	},
	{
		name: "go", markerPatterns: []string{"*.go"}, templateSets: []string{"go"}, tool: "go", build: buildGo,
		installHint: "get Go 1.27 or later from https://go.dev/dl, or run one of: brew install go; winget install GoLang.Go; snap install go --classic",
		sdkRoot:     ".", handlerFile: "main.go", sampleFile: "input.json", testCommand: "go test",
	},
	{
		name: "ts", markerPatterns: []string{"handler.ts", "handler.[cm]ts"}, templateSets: []string{"npm", "ts"},
		sdkRoot: scriptSDK, handlerFile: "handler.ts", sampleFile: "input.json", testCommand: "npm install && npm test",
	},
	{
		name: "js", markerPatterns: []string{packageFile, "handler.js", "handler.[cm]js"}, templateSets: []string{"npm"},
		sdkRoot: scriptSDK, handlerFile: "handler.js", sampleFile: "input.json", testCommand: "npm install && npm test",
	},
}

func (l *language) isMarker(fileName string) bool {
	return slices.ContainsFunc(l.markerPatterns, func(pattern string) bool {
		matched, _ := filepath.Match(pattern, fileName)
		return matched
	})
}

func buildGo(ctx context.Context, source Source, output string, diagnostics io.Writer) error {
	return gobuild.Build(ctx, gobuild.Options{Directory: source.Path, Output: output, Previous: source.getModulePath(), Diagnostics: diagnostics})
}

func buildRust(ctx context.Context, source Source, output string, diagnostics io.Writer) error {
	report, err := source.newCommand(ctx, diagnostics, "cargo", "build", "--quiet", "--release", "--target", rustTarget, "--message-format", "json-render-diagnostics").Output()
	if err != nil {
		if lacksRustTarget(ctx, source) {
			return fmt.Errorf("this Rust has no WebAssembly target: run: rustup target add %s", rustTarget)
		}
		return err
	}
	artifact, err := findCargoArtifact(report, source)
	if err != nil {
		return err
	}
	module, err := os.ReadFile(artifact)
	if err != nil {
		return err
	}
	return os.WriteFile(output, module, fileMode)
}

func lacksRustTarget(ctx context.Context, source Source) bool {
	directory, err := source.newCommand(ctx, io.Discard, "rustc", "--print", "target-libdir", "--target", rustTarget).Output()
	if err == nil {
		_, err = os.Stat(strings.TrimSpace(string(directory)))
	}
	return errors.Is(err, os.ErrNotExist)
}

// findCargoArtifact reads the module's path from Cargo's JSON report, because a workspace or a setting can change it.
func findCargoArtifact(report []byte, source Source) (string, error) {
	manifest, err := os.Stat(source.Path + "/Cargo.toml")
	if err != nil {
		return "", err
	}
	var modules []string
	for line := range bytes.Lines(report) {
		var artifact struct {
			Manifest  string   `json:"manifest_path"`
			Filenames []string `json:"filenames"`
		}
		if jsoncodec.Unmarshal(line, &artifact) != nil {
			continue // A macro may print anything.
		}
		if artifactManifest, err := os.Stat(artifact.Manifest); err != nil || !os.SameFile(artifactManifest, manifest) {
			continue
		}
		for _, file := range artifact.Filenames {
			if strings.HasSuffix(file, moduleSuffix) {
				modules = append(modules, file)
			}
		}
	}
	if len(modules) != 1 {
		return "", fmt.Errorf(`%s builds %d modules: name a package that has either one binary, or crate-type = ["cdylib"] under [lib]`, source.Name, len(modules))
	}
	return modules[0], nil
}
