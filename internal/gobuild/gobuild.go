// Package gobuild compiles a Go guest, and adds initialisation code that fills the caches of the codecs that it links.
package gobuild

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"slices"
	"time"
)

// outputCloseTimeout is how long a killed compiler's child processes may keep its output open.
const outputCloseTimeout = time.Second

// Options describes one build.
type Options struct {
	// Directory holds the main package.
	Directory string
	// Output is the absolute path of the module to write, in a directory that the build may use for temporary files.
	Output string
	// Previous is the path of an earlier output, or empty. If it is up to date, nothing is linked.
	Previous string
	// Diagnostics receives the compiler's errors.
	Diagnostics io.Writer
}

// Build compiles the guest. The linker decides which codecs it uses, so it is first built unchanged. That module is also the
// result if the added code does not compile, as with an older toolchain.
func Build(ctx context.Context, options Options) error {
	b := builder{options}
	// Go skips the linker if the output is up to date, and otherwise replaces it without writing through the link.
	_ = os.Link(b.Previous, b.Output)
	previous, _ := detectFeatures(b.Output) // There may be none.
	if !previous.hasCodec() {
		return b.buildTwice(ctx, b.Output, features{})
	}
	if err := b.buildWithCaches(ctx, previous); err != nil {
		previous = features{}
	} else if isSameFile(b.Previous, b.Output) {
		return nil
	}
	return b.buildTwice(ctx, b.Output+".plain", previous)
}

type builder struct{ Options }

// buildTwice builds the unchanged guest to plainPath, and then the output, unless that was just built for the same features.
func (b builder) buildTwice(ctx context.Context, plainPath string, built features) error {
	if err := b.compile(ctx, plainPath, b.Diagnostics); err != nil {
		return err
	}
	linked, err := detectFeatures(plainPath)
	if err != nil {
		return err
	}
	if linked.hasCodec() && (linked == built || b.buildWithCaches(ctx, linked) == nil) {
		return nil
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return os.Rename(plainPath, b.Output)
}

func (b builder) compile(ctx context.Context, output string, diagnostics io.Writer, flags ...string) error {
	// Without a version control stamp or full paths, the same source gives the same version in any commit and directory.
	cmd := b.newCommand(ctx, slices.Concat([]string{"build", "-buildmode=c-shared", "-buildvcs=false", "-trimpath", "-o", output}, flags, []string{"."})...)
	cmd.Stderr = diagnostics
	return cmd.Run()
}

func (b builder) newCommand(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.WaitDelay = b.Directory, outputCloseTimeout
	cmd.Env = append(cmd.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0")
	return cmd
}

// features is what a module links.
type features struct{ HasJSON, HasXML, HasSDK bool }

func (f features) hasCodec() bool { return f.HasJSON || f.HasXML }

// detectFeatures searches the module's function table, which stripping keeps. Both JSON packages use the cache of the second.
func detectFeatures(path string) (features, error) {
	module, err := os.ReadFile(path)
	hasFunction := func(name string) bool { return bytes.Contains(module, []byte(name+"\x00")) }
	return features{
		HasJSON: hasFunction("encoding/json/v2.lookupArshaler"), HasXML: hasFunction("encoding/xml.getTypeInfo"), HasSDK: hasFunction(sdkPackage + ".runStep"),
	}, err
}

func isSameFile(firstPath, secondPath string) bool {
	first, firstErr := os.Stat(firstPath)
	second, secondErr := os.Stat(secondPath)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}
