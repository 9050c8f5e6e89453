package gobuild

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"github.com/sluice/sluice/internal/jsoncodec"
)

const (
	sdkPackage = "github.com/sluice/sluice/guest-sdk/guest"
	abiPackage = "github.com/sluice/sluice/abi"
	// The overlay adds a package in this subdirectory, and this file, whose name sorts last so that its init runs last.
	packageDirectory = "sluice_codeccache"
	initFileName     = "zzz_sluice_codeccache.go"
)

//go:embed codeccache/types.go codeccache/json.go codeccache/xml.go
var packageFiles embed.FS

// initTemplate declares no name in the main package, and uses no predeclared name, which the author may have redefined.
var initTemplate = template.Must(template.New(initFileName).Parse(`package main

import sluice_codeccache {{printf "%q" .ImportPath}}
{{if .HasSDK}}import sluice_guest "` + sdkPackage + `"{{end}}

func init() {
	{{if .HasSDK}}sluice_guest.Warm{{end}}(func() {
		sluice_codeccache.Fill({{printf "%q" .Packages}}{{if .HasXML}}, sluice_codeccache.XML{{end}}{{if .HasJSON}}, sluice_codeccache.JSON{{end}})
	}){{if not .HasSDK}}(){{end}}
}
`))

// buildWithCaches builds the output with an overlay, so the author's files do not change. If it fails, neither does the output.
func (b builder) buildWithCaches(ctx context.Context, linked features) error {
	files, err := b.generateFiles(ctx, linked)
	if err != nil {
		return err
	}
	directory, err := os.MkdirTemp("", "sluice-overlay-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(directory)
	replacements := map[string]string{}
	for name, content := range files {
		if _, err := os.Lstat(filepath.Join(b.Directory, name)); err == nil {
			return os.ErrExist
		}
		replacements[name] = filepath.Join(directory, filepath.Base(name))
		if err := os.WriteFile(replacements[name], content, 0o600); err != nil {
			return err
		}
	}
	overlay, err := jsoncodec.Marshal(map[string]any{"Replace": replacements})
	if err != nil {
		return err
	}
	overlayPath := filepath.Join(directory, "overlay.json")
	if err := os.WriteFile(overlayPath, overlay, 0o600); err != nil {
		return err
	}
	return b.compile(ctx, b.Output, io.Discard, "-overlay", overlayPath)
}

var errOwnOverlay = errors.New("GOFLAGS has an overlay, which a second one would replace")

// generateFiles returns the files to add, by their paths relative to the main package.
func (b builder) generateFiles(ctx context.Context, linked features) (map[string][]byte, error) {
	flags, err := b.newCommand(ctx, "env", "GOFLAGS").Output()
	if err != nil {
		return nil, err
	}
	if bytes.Contains(flags, []byte("-overlay")) {
		return nil, errOwnOverlay
	}
	list, err := b.newCommand(ctx, "list", "-buildvcs=false", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", ".").Output()
	if err != nil {
		return nil, err
	}
	// A package is listed after its dependencies. Reflection names the last one "main".
	packages := slices.DeleteFunc(strings.Fields(string(list)), func(path string) bool { return path == sdkPackage || path == abiPackage })
	slices.Reverse(packages)
	if len(packages) == 0 {
		return nil, os.ErrNotExist
	}
	importPath := packages[0] + "/" + packageDirectory
	packages[0] = "main"
	var initFile bytes.Buffer
	err = initTemplate.Execute(&initFile, struct {
		features
		ImportPath, Packages string
	}{linked, importPath, strings.Join(packages, " ")})
	files := map[string][]byte{initFileName: initFile.Bytes()}
	for name, isUsed := range map[string]bool{"types.go": true, "json.go": linked.HasJSON, "xml.go": linked.HasXML} {
		if isUsed {
			content, readErr := packageFiles.ReadFile("codeccache/" + name)
			files[filepath.Join(packageDirectory, name)], err = content, errors.Join(err, readErr)
		}
	}
	return files, err
}
