package project

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/jsoncodec"
	"github.com/sluice/sluice/internal/scriptbundle"
	"github.com/sluice/sluice/internal/strictjson"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/runtime/model"
)

const (
	bundleSuffix = ".bundle.js"
	packageFile  = "package.json"
)

var scriptExtensions = []string{".ts", ".mts", ".cts", ".js", ".mjs", ".cjs"}

func isScriptFile(name string) bool { return slices.Contains(scriptExtensions, filepath.Ext(name)) }

// isScript reports whether s is a script file or an npm project.
func (s Source) isScript() bool {
	if s.language == nil {
		return isScriptFile(s.Path)
	}
	return s.language.sdkRoot == scriptSDK
}

// findEntry returns the project's directory, and the path of the file that exports the handler.
func (s Source) findEntry() (directory, entry string, err error) {
	if s.language == nil {
		entry, err = filepath.EvalSymlinks(s.Path)
		return filepath.Dir(entry), entry, err
	}
	entry, err = readMainField(s.Path)
	if entry != "" || err != nil {
		return s.Path, entry, err
	}
	for _, stem := range []string{"handler", "index", "src/handler", "src/index"} {
		for _, extension := range scriptExtensions {
			if _, err := os.Stat(filepath.Join(s.Path, stem+extension)); err == nil {
				return s.Path, stem + extension, nil
			}
		}
	}
	return "", "", fmt.Errorf(`%s has no handler.ts or handler.js: name the script's file, or set "main" in %s`, s.Path, packageFile)
}

// readMainField returns the file that "main" names in the package.json of directory, or "" if there is no such field.
func readMainField(directory string) (string, error) {
	path := filepath.Join(directory, packageFile)
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	var fields struct {
		Main string `json:"main"`
	}
	if err == nil {
		err = jsoncodec.Unmarshal(strictjson.TrimBOM(content), &fields)
	}
	if err != nil {
		return "", fmt.Errorf("read %s: %w", path, err)
	}
	if _, err := os.Stat(filepath.Join(directory, fields.Main)); err != nil {
		return "", fmt.Errorf(`"main" in %s is %.200q, which does not exist: set it to the file that exports the handler`, path, fields.Main)
	}
	return fields.Main, nil
}

func (s Source) bundleScript(diagnostics io.Writer) (scriptbundle.Bundle, error) {
	directory, entry, err := s.findEntry()
	if err != nil {
		return scriptbundle.Bundle{}, err
	}
	bundle, err := scriptbundle.Build(directory, entry)
	for _, warning := range bundle.Warnings {
		fmt.Fprintln(diagnostics, "warning:", warning)
	}
	if err != nil {
		// The CLI escapes a line break unless an indented line follows it.
		return bundle, errors.New(strings.ReplaceAll(err.Error(), "\n", "\n    "))
	}
	return bundle, nil
}

// buildScript returns a standalone file as it was written, so that the console can show and edit it. Any other script is bundled.
func (s Source) buildScript(diagnostics io.Writer) (Code, error) {
	bundle, err := s.bundleScript(diagnostics)
	if err != nil {
		return Code{}, err
	}
	script := runtime.Script{Language: runtime.KindJavaScript, FileName: "bundle.js", Source: bundle.Code}
	if source := bundle.StandaloneSource; source != "" && model.Size(len(source)) <= model.MaxTypeScriptBytes {
		script.FileName, script.Source = filepath.Base(bundle.Inputs[0]), source
		if strings.HasSuffix(script.FileName, "ts") {
			script.Language = runtime.KindTypeScript
		}
	}
	return Code{Script: &script, inputs: bundle.Inputs}, nil
}

// writeBundle writes the bundle into the project's directory, or beside the script's file, and returns its path.
func (s Source) writeBundle(diagnostics io.Writer) (string, error) {
	directory := s.Path
	if s.language == nil {
		directory = filepath.Dir(s.Path)
	}
	path := filepath.Join(directory, s.Name+bundleSuffix)
	if path == s.Path {
		return "", fmt.Errorf("%s is already a bundle: name its project or source file", s.Path)
	}
	bundle, err := s.bundleScript(diagnostics)
	if err != nil {
		return "", err
	}
	return path, os.WriteFile(path, []byte(bundle.Code), fileMode)
}
