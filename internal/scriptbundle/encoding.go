package scriptbundle

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/evanw/esbuild/pkg/api"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// readSource returns the text of a file in UTF-8, or in UTF-16 with a byte-order mark, without that mark.
func readSource(path string) (string, error) {
	content, err := os.ReadFile(path)
	if err == nil {
		content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	}
	if err == nil && !utf8.Valid(content) {
		err = fmt.Errorf("%s is not valid UTF-8: save it in that encoding", filepath.Base(path))
	}
	return string(content), err
}

// decodeSources loads the author's own files with readSource. esbuild would replace each invalid byte with U+FFFD.
func decodeSources(build api.PluginBuild) {
	build.OnLoad(api.OnLoadOptions{Filter: `\.([cm]?[jt]s|json)$`, Namespace: "file"}, func(args api.OnLoadArgs) (api.OnLoadResult, error) {
		if strings.Contains(filepath.ToSlash(args.Path), "/node_modules/") {
			return api.OnLoadResult{}, nil
		}
		source, err := readSource(args.Path)
		return api.OnLoadResult{Contents: &source, Loader: api.LoaderDefault}, err
	})
}
