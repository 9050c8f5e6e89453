package scriptbundle

import (
	"fmt"
	"path/filepath"

	"github.com/evanw/esbuild/pkg/api"
)

// newCommonJSWrapper returns an ES module with the exports of entry. esbuild alone would export only module.exports, as the default.
func newCommonJSWrapper(entry string) *api.StdinOptions {
	const wrapper = `const entry = require(%q); export default entry.default ?? entry; export const { validate, handleResults } = entry;`
	return &api.StdinOptions{Contents: fmt.Sprintf(wrapper, "./"+filepath.Base(entry)), ResolveDir: filepath.Dir(entry)}
}

// provideRequiredSDK turns require("sluice") into an import, since the engine has no require.
func provideRequiredSDK(build api.PluginBuild) {
	const namespace = "require"
	build.OnResolve(api.OnResolveOptions{Filter: "^" + sdkModule + "$"}, func(args api.OnResolveArgs) (api.OnResolveResult, error) {
		if args.Kind != api.ResolveJSRequireCall {
			return api.OnResolveResult{}, nil
		}
		return api.OnResolveResult{Path: sdkModule, Namespace: namespace}, nil
	})
	build.OnLoad(api.OnLoadOptions{Filter: ".", Namespace: namespace}, func(api.OnLoadArgs) (api.OnLoadResult, error) {
		return api.OnLoadResult{Contents: new(fmt.Sprintf("export * from %q;", sdkModule))}, nil
	})
}
