package gobuild

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const jsonSource = `package main
import "encoding/json"
type order struct{ ID string }
// These hide names that generated code might use.
var len, reflect, guest = 1, 2, 3
func init() { json.Unmarshal(nil, new(order)) }
func main() {}
`

// project is a directory whose build replaces its previous module, as sluice build does.
type project struct {
	*testing.T
	directory, modulePath string
}

func newProject(t *testing.T) project {
	t.Helper()
	p := project{t, t.TempDir(), filepath.Join(t.TempDir(), "guest.wasm")}
	p.writeFile("go.mod", "module example\ngo 1.21\n")
	return p
}

func (p project) writeFile(name, content string) {
	p.Helper()
	if err := os.WriteFile(filepath.Join(p.directory, name), []byte(content), 0o600); err != nil {
		p.Fatal(err)
	}
}

// checkBuild builds source, and reports whether that linked a new module.
func (p project) checkBuild(source string, expected features, expectsCaches bool) (isLinked bool) {
	p.Helper()
	p.writeFile("main.go", source)
	output := filepath.Join(p.TempDir(), "guest.wasm")
	if err := Build(p.Context(), Options{Directory: p.directory, Output: output, Previous: p.modulePath, Diagnostics: p.Output()}); err != nil {
		p.Fatal(err)
	}
	isLinked = !isSameFile(output, p.modulePath)
	if err := os.Rename(output, p.modulePath); err != nil {
		p.Fatal(err)
	}
	module, _ := os.ReadFile(p.modulePath)
	got, err := detectFeatures(p.modulePath)
	if hasCaches := bytes.Contains(module, []byte(packageDirectory)); err != nil || got != expected || hasCaches != expectsCaches {
		p.Errorf("got %+v, caches %t and the error %v, expected %+v and caches %t", got, hasCaches, err, expected, expectsCaches)
	}
	return isLinked
}

func TestBuildFillsCachesOfLinkedCodecsOnly(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.checkBuild(jsonSource, features{HasJSON: true}, true)
	if p.checkBuild(jsonSource, features{HasJSON: true}, true) {
		t.Error("got a new link for unchanged source, expected none")
	}
	p.checkBuild(strings.ReplaceAll(jsonSource, "json", "xml"), features{HasXML: true}, true)
	p.checkBuild("package main\nimport _ \"encoding/xml\"\nfunc main() {}\n", features{}, false)
	if entries, err := os.ReadDir(p.directory); err != nil || len(entries) != 2 {
		t.Errorf("got the files %v and the error %v, expected only go.mod and main.go", entries, err)
	}
}

func TestBuildSucceedsIfAddedCodeDoesNotCompile(t *testing.T) {
	t.Parallel()
	newProject(t).checkBuild(jsonSource+"var "+packageDirectory+" int\n", features{HasJSON: true}, false)
}

func TestBuildReportsOnlyTheAuthorsErrors(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.writeFile("main.go", jsonSource+"var _ = missing\n")
	var diagnostics strings.Builder
	err := Build(t.Context(), Options{Directory: p.directory, Output: p.modulePath, Diagnostics: &diagnostics})
	if expected := "# example\n./main.go:8:9: undefined: missing\n"; err == nil || diagnostics.String() != expected {
		t.Errorf("got %q and the error %v, expected %q", &diagnostics, err, expected)
	}
}
