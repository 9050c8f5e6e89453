package script

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"sync"

	quickjs "github.com/aperturerobotics/go-quickjs-wasi-reactor"
	"github.com/evanw/esbuild/pkg/api"

	"github.com/sluice/sluice/guest-sdk/js"
)

// Component is an engine or a prelude.
type Component struct {
	// Hash is the SHA-256 of Content, in hexadecimal.
	Hash    string
	Content []byte
}

// NewComponent hashes content.
func NewComponent(content []byte) Component {
	sum := sha256.Sum256(content)
	return Component{hex.EncodeToString(sum[:]), content}
}

// Runtime is what a script runs on: QuickJS as WebAssembly, and the JavaScript that is evaluated before the script.
type Runtime struct{ Engine, Prelude Component }

// GetRuntime returns this release's runtime, which new versions pin. It builds the prelude on its first call.
var GetRuntime = sync.OnceValues(func() (Runtime, error) {
	prelude, err := bundlePrelude(js.Source)
	return Runtime{GetEngine(), NewComponent(prelude)}, err
})

// GetEngine returns this release's engine.
var GetEngine = sync.OnceValue(func() Component { return NewComponent(quickjs.QuickJSWASM) })

// bundlePrelude bundles src/prelude.ts of files, without reading the host's file system.
func bundlePrelude(files fs.FS) ([]byte, error) {
	const namespace = "sdk"
	plugin := api.Plugin{Name: namespace, Setup: func(build api.PluginBuild) {
		build.OnResolve(api.OnResolveOptions{Filter: "."}, func(args api.OnResolveArgs) (api.OnResolveResult, error) {
			name := strings.TrimSuffix(path.Join(path.Dir(args.Importer), args.Path), ".ts") + ".ts"
			return api.OnResolveResult{Path: name, Namespace: namespace}, nil
		})
		build.OnLoad(api.OnLoadOptions{Filter: ".", Namespace: namespace}, func(args api.OnLoadArgs) (api.OnLoadResult, error) {
			content, err := fs.ReadFile(files, args.Path)
			return api.OnLoadResult{Contents: new(string(content)), Loader: api.LoaderTS}, err
		})
	}}
	// Identifiers are kept, since they are the names of the web APIs' classes.
	result := api.Build(api.BuildOptions{
		EntryPoints: []string{"src/prelude.ts"}, Plugins: []api.Plugin{plugin}, Bundle: true, Format: api.FormatIIFE,
		Platform: api.PlatformNeutral, Target: api.ESNext, MinifyWhitespace: true, MinifySyntax: true, TsconfigRaw: "{}",
	})
	if len(result.Errors) > 0 {
		return nil, fmt.Errorf("build the script prelude: %s", strings.Join(api.FormatMessages(result.Errors, api.FormatMessagesOptions{}), ""))
	}
	return result.OutputFiles[0].Contents, nil
}
