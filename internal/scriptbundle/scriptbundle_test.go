package scriptbundle

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

func writeProject(t *testing.T, files map[string]string) (directory string) {
	t.Helper()
	tree := fstest.MapFS{}
	for name, content := range files {
		tree[name] = &fstest.MapFile{Data: []byte(content)}
	}
	directory, err := filepath.EvalSymlinks(t.TempDir())
	if err == nil {
		err = os.CopyFS(directory, tree)
	}
	if err != nil {
		t.Fatal(err)
	}
	return directory
}

func TestBuildSelectsWorkerVariantAndKeepsSDKImport(t *testing.T) {
	directory := writeProject(t, map[string]string{
		"handler.ts":                    `import { OperationError } from "sluice"; import { variant } from "lib"; export default (): unknown => [variant, OperationError];`,
		"node_modules/lib/package.json": `{"exports": {"node": "./node.js", "worker": "./worker.js"}, "browser": {"fs": false}}`,
		"node_modules/lib/node.js":      `export const variant = "for node";`,
		"node_modules/lib/worker.js":    `import "fs"; export const variant = "for workers";`,
	})
	bundle, err := Build(directory, "handler.ts")
	if err != nil {
		t.Fatal(err)
	}
	for _, expected := range []string{`"for workers"`, `from"sluice"`, "\n//# sourceMappingURL=data:application/json;base64,"} {
		if !strings.Contains(bundle.Code, expected) {
			t.Errorf("got %s, expected it to contain %q", bundle.Code, expected)
		}
	}
	expected := []string{filepath.Join(directory, "handler.ts"), filepath.Join(directory, "node_modules", "lib", "worker.js")}
	if !slices.Equal(bundle.Inputs, expected) {
		t.Errorf("inputs = %q, expected %q", bundle.Inputs, expected)
	}
}

func TestBuildErrorNamesPositionAndCause(t *testing.T) {
	for source, expected := range map[string]string{
		`import "node:fs";`:     `handler.ts:2:8: a Sluice script has no "node:fs", which is a module of Node.js`,
		`import "crypto";`:      `handler.ts:2:8: a Sluice script has no "crypto", which is a module of Node.js`,
		`import "zod";`:         `handler.ts:2:8: the package "zod" is not installed: run npm install`,
		`import "./absent.ts";`: `handler.ts:2:8: Could not resolve "./absent.ts"`,
		`import "./style.css";`: `imports a style sheet`,
		`const a = ;`:           `handler.ts:2:11: Unexpected ";"`,
	} {
		_, err := Build(writeProject(t, map[string]string{"handler.ts": "\n" + source, "style.css": "a { color: red }"}), "handler.ts")
		if err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: got %v, expected %q", source, err, expected)
		}
	}
}

func TestOnlyFileThatServerCompilesAlikeIsStandalone(t *testing.T) {
	for _, c := range []struct {
		name, source string
		isStandalone bool
	}{
		{"a.ts", `import { OperationError } from "sluice"; export default (): unknown => OperationError;`, true},
		{"a.mjs", `export default () => 1;`, true},
		{"a.js", `export default () => process.env.NODE_ENV;`, false},
		{"a.js", `export default () => { using a = null; };`, false},
		{"a.ts", `export default class { @Object.freeze field = 1; }`, false},
		{"a.ts", `export { default } from "./b.ts";`, false},
		{"a.cjs", `module.exports = () => 1;`, false},
	} {
		files := map[string]string{c.name: c.source, "b.ts": "export default 1;", "tsconfig.json": `{"compilerOptions": {"experimentalDecorators": true}}`}
		bundle, err := Build(writeProject(t, files), c.name)
		if err != nil || (bundle.StandaloneSource == c.source) != c.isStandalone {
			t.Errorf("%s: got the standalone source %q and %v, expected isStandalone = %t", c.source, bundle.StandaloneSource, err, c.isStandalone)
		}
	}
}
