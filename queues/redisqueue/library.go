package redisqueue

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"strings"
)

//go:embed lua/*.lua
var luaFiles embed.FS

const (
	sharedParts    = "keys format state index rows records tags entries receipts guards writes"
	operationParts = "commit claim sweep find browse reverse measure get scan tagged migrate receipt remove"
)

// buildFunctionSource defines the Lua function build, which returns runOperation of lua/state.lua. build is slower
// than most operations, so the library runs it once, on its first call: Redis hides its globals until then.
var buildFunctionSource = func() string {
	var source strings.Builder
	include := func(parts, format string) {
		for part := range strings.FieldsSeq(parts) {
			text, err := luaFiles.ReadFile("lua/" + part + ".lua")
			if err != nil {
				panic(err)
			}
			fmt.Fprintf(&source, format, text)
		}
	}
	include(sharedParts, "%s")
	include(operationParts, "do\n%send\n")
	return "local function build()\n" + source.String() + "return runOperation\nend\n"
}()

// libraryName contains a hash of the source, so that different releases can share a server.
var libraryName = fmt.Sprintf("sluice_%.8x", sha256.Sum256([]byte(buildFunctionSource)))

// luaFunction is one entry point of the library.
type luaFunction struct {
	name         string
	registration string
	// scriptStart and scriptEnd enclose buildFunctionSource.
	scriptStart, scriptEnd string
}

// buildScript returns a slower equivalent of f for EVAL, for a server that is too full to load the library.
func (f *luaFunction) buildScript() string { return f.scriptStart + buildFunctionSource + f.scriptEnd }

// A function's flag makes Redis check memory before the function runs, so that it never fails partway.
const (
	flagNone     = ""
	flagAllowOOM = "allow-oom"
	flagNoWrites = "no-writes"
)

var (
	commitFunction  = declareFunction("commit", "commit", flagNone)
	drainFunction   = declareFunction("drain", "commit", flagAllowOOM)
	claimFunction   = declareFunction("claim", "claim", flagAllowOOM)
	sweepFunction   = declareFunction("sweep", "sweep", flagAllowOOM)
	migrateFunction = declareFunction("migrate", "migrate", flagAllowOOM)
	removeFunction  = declareFunction("remove", "remove", flagAllowOOM)
	findFunction    = declareFunction("find", "find", flagNoWrites)
	browseFunction  = declareFunction("browse", "browse", flagNoWrites)
	reverseFunction = declareFunction("reverse", "reverse", flagNoWrites)
	measureFunction = declareFunction("measure", "measure", flagNoWrites)
	getFunction     = declareFunction("get", "get", flagNoWrites)
	scanFunction    = declareFunction("scan", "scan", flagNoWrites)
	taggedFunction  = declareFunction("tagged", "tagged", flagNoWrites)
	receiptFunction = declareFunction("receipt", "receipt", flagNoWrites)
)

func declareFunction(name, operation, flag string) *luaFunction {
	name = libraryName + "_" + name
	quoted, header := "", "#!lua"
	if flag != flagNone {
		quoted, header = "'"+flag+"'", "#!lua flags="+flag
	}
	return &luaFunction{
		name: name,
		registration: fmt.Sprintf(`redis.register_function{function_name = '%s', flags = {%s}, callback = function(keys, args)
  runOperation = runOperation or build()
  return runOperation('%s', keys, args)
end}
`, name, quoted, operation),
		scriptStart: header + "\n",
		scriptEnd:   fmt.Sprintf("return build()('%s', KEYS, ARGV)", operation),
	}
}

func buildLibrarySource() string {
	var source strings.Builder
	source.WriteString("#!lua name=" + libraryName + "\n" + buildFunctionSource + "local runOperation\n")
	for _, f := range []*luaFunction{
		commitFunction, drainFunction, claimFunction, sweepFunction, migrateFunction, removeFunction,
		findFunction, browseFunction, reverseFunction, measureFunction, getFunction, scanFunction, taggedFunction, receiptFunction,
	} {
		source.WriteString(f.registration)
	}
	return source.String()
}
