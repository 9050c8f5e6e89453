package script

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime/debug"
	"runtime/metrics"
	"time"
	"unicode/utf16"

	"github.com/evanw/esbuild/pkg/api"
	"golang.org/x/sync/semaphore"

	"github.com/sluice/sluice/runtime/internal/selfexec"
	"github.com/sluice/sluice/runtime/internal/truncate"
	"github.com/sluice/sluice/runtime/model"
)

// esbuild cannot be interrupted, a stack overflow in it is fatal, and a few hundred bytes of TypeScript can cost it exponential
// time or memory. No check short of parsing detects those, so it runs in a child process: this executable, started again
// with compilerVariable set.
const (
	compilerVariable = "SLUICE_TYPESCRIPT_COMPILER"

	compileTimeout      = 5 * time.Second
	maxCompilerStack    = 16 << 20
	maxCompilerMemory   = 256 << 20
	memoryCheckInterval = 2 * time.Millisecond
	maxMessageBytes     = 1 << 10

	// exitLimitExceeded is also the status with which Go exits after a stack overflow.
	exitLimitExceeded = 2
	// startMarker is the child's first output. Without it, a failure is that of another package's initialisation.
	startMarker = "\nsluice: compiling\n"
)

// compilerSlots bounds the child processes, and so their memory.
var compilerSlots = semaphore.NewWeighted(2)

// compilerOutput is the last line of the child's standard output. Other packages' init functions may print before it.
type compilerOutput struct {
	Code  string
	Error *model.ScriptError
}

func init() { selfexec.RunIfChild(compilerVariable, runCompiler) }

// compileInChild returns the JavaScript for source, with an inline source map.
func compileInChild(ctx context.Context, source model.Script) (string, error) {
	if err := compilerSlots.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer compilerSlots.Release(1)
	input, err := json.Marshal(source)
	if err != nil {
		return "", err
	}
	childCtx, cancel := context.WithTimeout(ctx, 2*compileTimeout)
	defer cancel()
	command, err := selfexec.NewCommand(childCtx, compilerVariable)
	if err != nil {
		return "", fmt.Errorf("start the TypeScript compiler: %w: compile the script to JavaScript first", err)
	}
	command.Stdin = bytes.NewReader(input)
	stdout, err := command.Output()
	exitErr, hasExited := errors.AsType[*exec.ExitError](err)
	switch {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case !bytes.Contains(stdout, []byte(startMarker)):
		return "", fmt.Errorf("the TypeScript compiler did not start (%w): let this program run its own executable, and its init functions return when %s is set, or deploy JavaScript",
			cmp.Or(err, io.ErrUnexpectedEOF), compilerVariable)
	case childCtx.Err() != nil, hasExited && exitErr.ExitCode() == exitLimitExceeded:
		return "", model.ErrInvalidModule.Errorf("the script is too costly to compile, since it nests too deeply or takes more than %s or %s: simplify it, or compile it to JavaScript first",
			compileTimeout, model.Size(maxCompilerMemory))
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return "", fmt.Errorf("run the TypeScript compiler: %w", err)
	}
	var output compilerOutput
	if err := json.Unmarshal(stdout[bytes.LastIndexByte(stdout, '\n')+1:], &output); err != nil {
		return "", fmt.Errorf("read the TypeScript compiler's output: %w", err)
	}
	if output.Error != nil {
		return "", model.ErrInvalidModule.Errorf("%w", output.Error)
	}
	return output.Code, nil
}

// runCompiler is the child process. It returns its exit status.
func runCompiler() int {
	debug.SetMaxStack(maxCompilerStack)
	debug.SetGCPercent(100)
	go exitAtLimit()
	if _, err := os.Stdout.WriteString(startMarker); err != nil {
		return 1
	}
	var source model.Script
	if json.UnmarshalRead(os.Stdin, &source) != nil {
		return 1
	}
	output, err := json.Marshal(transform(source))
	if err != nil {
		return 1
	}
	if _, err := os.Stdout.Write(append([]byte{'\n'}, output...)); err != nil {
		return 1
	}
	return 0
}

// exitAtLimit ends the process when it exceeds its time or memory, even if its parent has died.
func exitAtLimit() {
	sample := []metrics.Sample{{Name: "/memory/classes/total:bytes"}}
	for deadline := time.Now().Add(compileTimeout); time.Now().Before(deadline); time.Sleep(memoryCheckInterval) {
		metrics.Read(sample)
		if sample[0].Value.Uint64() > maxCompilerMemory {
			break
		}
	}
	os.Exit(exitLimitExceeded)
}

// transform strips the types from source. Unlike api.Build, api.Transform reads no file.
func transform(source model.Script) compilerOutput {
	loader := api.LoaderTS
	if source.Language == model.KindJavaScript {
		loader = api.LoaderJS
	}
	result := api.Transform(source.Source, api.TransformOptions{
		Loader: loader, Sourcefile: source.FileName, Sourcemap: api.SourceMapInline, SourcesContent: api.SourcesContentExclude,
		Target: api.ESNext, Supported: map[string]bool{"decorators": false, "using": false},
	})
	if len(result.Errors) == 0 {
		if model.Size(len(result.Code)) > MaxJavaScriptBytes {
			return compilerOutput{Error: &model.ScriptError{Message: fmt.Sprintf("the script compiles to more than %s: simplify it", MaxJavaScriptBytes)}}
		}
		return compilerOutput{Code: string(result.Code)}
	}
	first := result.Errors[0]
	scriptErr := &model.ScriptError{Message: "SyntaxError: " + truncate.Text(first.Text, maxMessageBytes)}
	if location := first.Location; location != nil {
		prefix := location.LineText[:min(location.Column, len(location.LineText))]
		scriptErr.Position = &model.SourcePosition{File: source.FileName, Line: location.Line, Column: len(utf16.Encode([]rune(prefix))) + 1}
		scriptErr.Message += "\n    at " + scriptErr.Position.String()
	}
	return compilerOutput{Error: scriptErr}
}
