// Package scriptbundle bundles a script with its imports and npm packages into one JavaScript module.
//
// It reads every file that an import names, so it is for an author's own machine. A server must never use it.
package scriptbundle

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/evanw/esbuild/pkg/api"
)

// sdkModule is provided by the engine.
const sdkModule = "sluice"

// Bundle is the output of Build.
type Bundle struct {
	// Code ends with an inline source map, whose paths are relative to the project's directory.
	Code string
	// Inputs are the sorted absolute paths of the files that Code was built from.
	Inputs []string
	// StandaloneSource is the text of the entry if it needs no bundling, and is empty otherwise.
	StandaloneSource string
	// Warnings are formatted as the errors of Build are.
	Warnings []string
}

// Build bundles entry, which is absolute or relative to directory. It selects the variant of each package for workers or browsers,
// since the sandbox has web APIs and no module of Node.js. Each line of an error starts with "file:line:column: " if it has a position.
func Build(directory, entry string) (Bundle, error) {
	directory, err := filepath.Abs(directory)
	if err == nil {
		// esbuild resolves each input's links, so a path relative to a link would contain the link's target.
		directory, err = filepath.EvalSymlinks(directory)
	}
	if err != nil {
		return Bundle{}, err
	}
	if !filepath.IsAbs(entry) {
		entry = filepath.Join(directory, entry)
	}
	options := api.BuildOptions{
		AbsWorkingDir: directory, EntryPoints: []string{entry}, Outfile: "bundle.js", Bundle: true, Metafile: true,
		Format: api.FormatESModule, Platform: api.PlatformBrowser, Conditions: []string{"sluice", "worker", "module"}, External: []string{sdkModule},
		Target: api.ESNext, Supported: map[string]bool{"decorators": false, "using": false},
		Define: map[string]string{"process.env.NODE_ENV": `"production"`},
		// The engine keeps each function's source text in the snapshot. Identifiers are kept for stack traces.
		MinifyWhitespace: true, LegalComments: api.LegalCommentsEndOfFile,
		Plugins:   []api.Plugin{{Name: "window", Setup: provideWindow}, {Name: "require", Setup: provideRequiredSDK}, {Name: "encoding", Setup: decodeSources}},
		Sourcemap: api.SourceMapInline, SourcesContent: api.SourcesContentExclude,
	}
	bundle, isCommonJS, err := runBundler(options)
	switch {
	case err != nil:
	case isCommonJS:
		options.EntryPoints, options.Stdin = nil, newCommonJSWrapper(entry)
		bundle, _, err = runBundler(options)
	case len(bundle.Inputs) == 1 && isStandalone(options, bundle.Code):
		bundle.StandaloneSource, err = readSource(bundle.Inputs[0])
	}
	return bundle, err
}

// isStandalone reports whether the entry, which options compile to code, has the same meaning on a server. A server reads no
// tsconfig.json, defines no constant, and does not rewrite the syntax of JavaScript.
func isStandalone(options api.BuildOptions, code string) bool {
	options.TsconfigRaw, options.Define = "{}", nil
	if !strings.HasSuffix(options.EntryPoints[0], "ts") {
		options.Supported = nil
	}
	plain, _, err := runBundler(options)
	return err == nil && plain.Code == code
}

// runBundler runs esbuild once. isCommonJS describes the entry.
func runBundler(options api.BuildOptions) (bundle Bundle, isCommonJS bool, err error) {
	result := api.Build(options)
	if len(result.Errors) > 0 {
		return bundle, false, errors.New(strings.Join(formatMessages(result.Errors), "\n"))
	}
	var metadata struct {
		Inputs map[string]struct {
			Format string `json:"format"`
		} `json:"inputs"`
		Outputs map[string]struct {
			EntryPoint string `json:"entryPoint"`
		} `json:"outputs"`
	}
	if err := json.Unmarshal([]byte(result.Metafile), &metadata); err != nil {
		return bundle, false, fmt.Errorf("read the bundler's list of inputs: %w", err)
	}
	entry := metadata.Outputs[options.Outfile].EntryPoint
	if len(result.OutputFiles) != 1 {
		return bundle, false, fmt.Errorf("%s imports a style sheet: a script can import only JavaScript, TypeScript, JSON and text", entry)
	}
	bundle = Bundle{Code: string(result.OutputFiles[0].Contents), Warnings: formatMessages(result.Warnings)}
	for name := range metadata.Inputs {
		if !virtualInput.MatchString(name) {
			bundle.Inputs = append(bundle.Inputs, filepath.Join(options.AbsWorkingDir, name))
		}
	}
	slices.Sort(bundle.Inputs)
	return bundle, metadata.Inputs[entry].Format == "cjs", nil
}

// virtualInput matches the inputs that have no file. A disabled one is a module that a package's "browser" field makes empty.
var virtualInput = regexp.MustCompile(`^(\(disabled\):|require:|<stdin>$)`)

// windowUsers matches the CommonJS files that take web APIs from `window`, and use the Buffer of Node.js without it. The sandbox
// has no global `window`, because many other packages infer from it that there is a DOM.
const windowUsers = `node_modules[\\/]jsonata[\\/]jsonata[\w.-]*\.js$`

// provideWindow declares `window` at the end of each file in windowUsers, where it shifts no source position.
func provideWindow(build api.PluginBuild) {
	build.OnLoad(api.OnLoadOptions{Filter: windowUsers, Namespace: "file"}, func(args api.OnLoadArgs) (api.OnLoadResult, error) {
		source, err := os.ReadFile(args.Path)
		return api.OnLoadResult{Contents: new(string(source) + "\n;var window = globalThis;\n")}, err
	})
}

// unresolvedPackage matches esbuild's error for an import that is not a path.
var unresolvedPackage = regexp.MustCompile(`^Could not resolve "([^./][^"]*)"$`)

func formatMessages(messages []api.Message) (lines []string) {
	for _, message := range messages {
		text := message.Text
		if match := unresolvedPackage.FindStringSubmatch(text); match != nil {
			text = fmt.Sprintf("the package %q is not installed: run npm install, with the package's name if package.json does not list it", match[1])
			isBuiltIn := slices.ContainsFunc(message.Notes, func(note api.Note) bool { return strings.Contains(note.Text, "built into node") })
			if isBuiltIn || strings.HasPrefix(match[1], "node:") {
				text = fmt.Sprintf("a Sluice script has no %q, which is a module of Node.js: use a web API, or a package that runs in a browser", match[1])
			}
		}
		if location := message.Location; location != nil {
			text = fmt.Sprintf("%s:%d:%d: %s", location.File, location.Line, location.Column+1, text)
		}
		lines = append(lines, text)
	}
	return lines
}
