package tests

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/sluice/sluice/internal/testprograms"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/tests/harness"
)

// newScriptShell returns a shell whose PATH has only the directory of the sluice binary. Its commands share a code cache.
func newScriptShell(t *testing.T, node *harness.Node) harness.Shell {
	t.Helper()
	shell := node.Shell()
	shell.Env = append(shell.Env, "PATH="+filepath.Dir(harness.BuildBinary(t)), "SLUICE_DATA="+t.TempDir())
	return shell
}

func writeTree(t *testing.T, files map[string]string) (directory string) {
	t.Helper()
	directory, tree := t.TempDir(), fstest.MapFS{}
	for name, content := range files {
		tree[name] = &fstest.MapFile{Data: []byte(content)}
	}
	harness.RequireNoError(t, os.CopyFS(directory, tree))
	return directory
}

func TestScriptRunsAndDeploysWithOnlySluiceOnPath(t *testing.T) {
	t.Parallel()
	const source = "import type { Context } from \"sluice\";\r\nexport default (c: Context) => {\r\n" +
		"  if (!c.text()) throw new Error(\"empty\");\r\n  return `é ${c.text()}`;\r\n};\r\n"
	node := harness.Start(t, harness.Options{})
	shell, file := newScriptShell(t, node), writeTempFile(t, "handler.ts", []byte("\ufeff"+source))
	expectOutput(t, shell.Run(t, "run", file), 3, "", "handler.ts:3:")
	expectOutput(t, shell.Run(t, "inspect", file), 0, "typescript", "")
	expectOutput(t, shell.Run(t, "deploy", file, "--entry", "other"), 1, "", "takes no --entry")
	expectOutput(t, shell.Run(t, "deploy", file), 0, "deployed handler", "")
	shell.Stdin = "Ada"
	expectOutput(t, shell.Run(t, "run", file), 0, "é Ada", "")
	expectOutput(t, shell.Run(t, "call", "handler"), 0, "é Ada", "")

	expected := runtime.Script{Language: runtime.KindTypeScript, FileName: "handler.ts", Source: source}
	if got, err := node.Client.Channels().Source(harness.NewContext(t), "handler", ""); err != nil || got != expected {
		t.Errorf("got the source %+v and %v, expected %+v", got, err, expected)
	}
	expectOutput(t, shell.Run(t, "inspect", writeTempFile(t, "init.js", []byte("export default () => {};\nnull.field;"))), 1, "init.js:2:", "would reject")
}

func TestScriptFormatsKeepTheirExports(t *testing.T) {
	t.Parallel()
	const module = `export default (c) => "é" + c.text(); export const validate = (c) => c.text() !== "invalid";`
	const commonJS = `const { OperationError } = require("sluice");
		module.exports = (c) => OperationError.prototype instanceof Error && "é" + c.text(); module.exports.validate = (c) => c.text() !== "invalid";`
	utf16 := "\xff\xfe"
	for _, character := range module {
		utf16 += string([]byte{byte(character), 0})
	}
	files := map[string]string{
		"a.mjs": "\ufeff#!/usr/bin/env node\r\n" + module, "b.mts": module, "c.cjs": commonJS, "d.js": commonJS, "utf16.ts": utf16,
		"compiled.js": `exports.__esModule = true; exports.default = (c) => "é" + c.text(); exports.validate = (c) => c.text() !== "invalid";`,
	}
	node := harness.Start(t, harness.Options{})
	shell, directory := newScriptShell(t, node), writeTree(t, files)
	call := func(document string) harness.Output {
		return shell.Run(t, "call", "a", writeTempFile(t, "input", []byte(document)))
	}
	for name := range files {
		expectOutput(t, shell.Run(t, "deploy", "a", filepath.Join(directory, name)), 0, "deployed a", "")
		expectOutput(t, call(name), 0, "é"+name, "")
		if got := call("invalid"); !strings.Contains(got.Stderr, "rejected") {
			t.Errorf("%s: got %+v, expected validate to reject the message", name, got)
		}
	}
	expectOutput(t, shell.Run(t, "deploy", "a", writeTempFile(t, "b.cjs", []byte("module.exports = () => 1;"))), 0, "deployed a", "")
	expectOutput(t, shell.Run(t, "deploy", writeTempFile(t, "latin1.js", []byte("export default () => '\xe9';"))), 1, "", "latin1.js is not valid UTF-8")
}

func TestNewScriptProjectRunsBeforeInstallAndPassesItsTest(t *testing.T) {
	for language, command := range map[string]string{"ts": "npm run check && npm test", "js": "npm test"} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			shell, directory := newScriptShell(t, harness.Start(t, harness.Options{})), filepath.Join(t.TempDir(), "with space", "greet")
			expectOutput(t, shell.Run(t, "new", directory, "--lang", language), 0, "created", "")
			sample := filepath.Join(directory, "input.json")
			expectOutput(t, shell.Run(t, "run", directory, sample), 0, "Hello, world!", "log: info greet: greeting world\nedges: success\nregister: called.name=world\n")
			expectOutput(t, shell.Run(t, "deploy", directory), 0, "deployed greet", "")
			expectOutput(t, shell.Run(t, "call", "greet", sample), 0, "Hello, world!", "")

			testprograms.Require(t, "node")
			test := exec.CommandContext(harness.NewContext(t), "sh", "-c", "npm install --prefer-offline --ignore-scripts --no-audit --no-fund && "+command)
			test.Dir = directory
			if output, err := test.CombinedOutput(); err != nil || !strings.Contains(string(output), "pass 2") {
				t.Errorf("%s: got %v, expected two passing tests:\n%s", command, err, output)
			}
		})
	}
}

// npmProject is a project whose handler throws in src/check.ts if the document is empty.
var npmProject = map[string]string{
	"shop/package.json":                  "\ufeff" + `{"main": "src/main.ts"}`,
	"shop/src/main.ts":                   "import { label } from \"lib\";\nimport { check } from \"./check.ts\";\nexport default (c: any) => label + check(c.text());",
	"shop/src/check.ts":                  "export function check(text: string) {\n  if (!text) throw new Error(\"empty\");\n  return text;\n}",
	"shop/node_modules/lib/package.json": `{"browser": {"./node.js": false}}`,
	"shop/node_modules/lib/index.js":     `require("./node.js"); exports.label = "v1:";`,
	"shop/node_modules/lib/node.js":      `require("fs");`,
	"single.ts":                          `export default (): string => "single";`,
	"sluice.yaml":                        "channels: {shop: {module: shop}, single: {module: single.ts}}",
}

func TestBundleNamesSourceLinesAndHasNoAbsolutePath(t *testing.T) {
	t.Parallel()
	shell, root := newScriptShell(t, harness.Start(t, harness.Options{})), writeTree(t, npmProject)
	link := filepath.Join(t.TempDir(), "shop")
	harness.RequireNoError(t, os.Symlink(filepath.Join(root, "shop"), link))
	bundleFile := filepath.Join(link, "shop.bundle.js")
	expectOutput(t, shell.Run(t, "build", link), 0, bundleFile, "")
	for _, path := range []string{link, bundleFile} {
		expectOutput(t, shell.Run(t, "deploy", path), 0, "deployed shop", "")
		expectOutput(t, shell.Run(t, "call", "shop"), 3, "", "\n    at check (src/check.ts:2:")
	}

	bundle, err := os.ReadFile(bundleFile)
	harness.RequireNoError(t, err)
	code, encodedMap, _ := strings.Cut(string(bundle), ";base64,")
	sourceMap, err := base64.StdEncoding.DecodeString(encodedMap)
	harness.RequireNoError(t, err)
	if text := code + string(sourceMap); strings.Contains(text, t.Name()) || strings.Contains(text, "../") {
		t.Errorf("got %s, expected no part of the path %s", text, root)
	}

	harness.RequireNoError(t, os.RemoveAll(filepath.Join(link, "node_modules")))
	expectOutput(t, shell.Run(t, "run", link), 1, "", `src/main.ts:1:23: the package "lib" is not installed: run npm install`)
}

func TestApplyDeploysOnlyChangedScripts(t *testing.T) {
	t.Parallel()
	shell, root := newScriptShell(t, harness.Start(t, harness.Options{})), writeTree(t, npmProject)
	expectOutput(t, shell.Run(t, "apply", "-f", filepath.Join(root, "sluice.yaml")), 0, "2 created", "")
	root = writeTree(t, npmProject)
	manifest, check := filepath.Join(root, "sluice.yaml"), filepath.Join(root, "shop", "src", "check.ts")
	expectOutput(t, shell.Run(t, "apply", "-f", manifest), 0, "0 created, 0 updated, 2 unchanged", "")

	replaceInFile(t, check, "return text", "return =")
	expectOutput(t, shell.Run(t, "apply", "-f", manifest), 1, "", "channels.shop.module: src/check.ts:3:10: ")
	replaceInFile(t, check, "return =", "return text + text")
	expectOutput(t, shell.Run(t, "apply", "-f", manifest), 0, "0 created, 1 updated, 1 unchanged", "")
	shell.Stdin = "a"
	expectOutput(t, shell.Run(t, "call", "shop"), 0, "v1:aa", "")
}

func TestWatchFollowsImportsOfScriptFile(t *testing.T) {
	t.Parallel()
	shell, root := newScriptShell(t, harness.Start(t, harness.Options{})), writeTree(t, npmProject)
	shell.Stdin = "a"
	library := filepath.Join(root, "shop", "node_modules", "lib", "index.js")
	replaceInFile(t, library, `"v1:"`, "?")
	watch := shell.Start(t, "deploy", filepath.Join(root, "shop", "src", "main.ts"), "--watch")
	watch.Log.WaitForMatch(t, `(?s)not deployed: .*index.js:1:.*watching: `)

	replaceInFile(t, library, "?", `"v2:"`)
	watch.Log.WaitForMatch(t, "(?s)(watching: .*){2}")
	expectOutput(t, shell.Run(t, "call", "main"), 0, "v2:a", "")

	replaceInFile(t, filepath.Join(root, "shop", "src", "check.ts"), "return text", "return text + text")
	watch.Log.WaitForMatch(t, "(?s)(watching: .*){3}")
	expectOutput(t, shell.Run(t, "call", "main"), 0, "v2:aa", "")
}

func TestSignedWebhookExampleRejectsForgedDelivery(t *testing.T) {
	t.Parallel()
	shell := newScriptShell(t, harness.Start(t, harness.Options{}))
	shell.Env = append(shell.Env, "SIGNING_KEY=example-key")
	expectOutput(t, shell.Run(t, "apply", "-f", harness.ResolvePath(t, "modules/signed-webhook/sluice.yaml")), 0, "1 created", "")
	const body = `{"ref": "main", "commits": [{}]}`
	mac := hmac.New(sha256.New, []byte("example-key"))
	mac.Write([]byte(body))
	signature := "http.x-hub-signature-256=sha256=" + hex.EncodeToString(mac.Sum(nil))
	shell.Stdin = body
	expectOutput(t, shell.Run(t, "emit", "signed-webhook", "-r", signature, "--wait"), 0, `{"ref":"main","commitCount":1}`, "")
	shell.Stdin = body + " "
	expectOutput(t, shell.Run(t, "emit", "signed-webhook", "-r", signature), 1, "", "the signature does not match the body")
}
