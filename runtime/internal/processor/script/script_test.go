package script

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sluice/sluice/runtime/model"
)

func buildTypeScript(ctx context.Context, source string) (Artifact, error) {
	return Build(ctx, model.Script{Language: model.KindTypeScript, Source: source}, Runtime{})
}

func TestHostileTypeScriptIsRefused(t *testing.T) {
	var doubling strings.Builder
	doubling.WriteString(`enum E { M0 = "xxxxxxxx"`)
	for i := range 50 {
		fmt.Fprintf(&doubling, ", M%d = M%d + M%[2]d", i+1, i)
	}
	for name, source := range map[string]string{
		"nested arrays":     strings.Repeat("[", 1<<20),
		"nested operators":  strings.Repeat("!", 1<<20),
		"nested types":      "let a: " + strings.Repeat("(", 1<<19),
		"doubling constant": doubling.String() + "}",
		"backtracking":      "x = " + strings.Repeat("a ? (b) : c => ", 200) + "d",
	} {
		t.Run(name, func(t *testing.T) {
			_, err := buildTypeScript(t.Context(), source)
			if !errors.Is(err, model.ErrInvalidModule) || !strings.Contains(err.Error(), "too costly to compile") {
				t.Errorf("got %v, expected a refusal for its cost", err)
			}
		})
	}
}

const failInitVariable = "SLUICE_TEST_FAIL_INIT"

// A package variable is initialised before the init function that runs the compiler, as an embedder's package may be.
var _ = func() bool {
	if os.Getenv(failInitVariable) != "" {
		panic("the database is locked")
	}
	return true
}()

func TestFailedInitInCompilerIsNotAttributedToScript(t *testing.T) {
	t.Setenv(failInitVariable, "1")
	_, err := buildTypeScript(t.Context(), "export default () => 1")
	if err == nil || errors.Is(err, model.ErrInvalidModule) || !strings.Contains(err.Error(), "did not start (exit status 2)") {
		t.Errorf("got %v, expected an error that says the compiler did not start", err)
	}
}

func TestBuildChecksSource(t *testing.T) {
	for _, test := range []struct {
		script   model.Script
		code     model.Code
		expected string
	}{
		{model.Script{Language: "python", Source: "1"}, model.ErrInvalid, `"python"`},
		{model.Script{Language: model.KindJavaScript}, model.ErrInvalidModule, "empty"},
		{model.Script{Language: model.KindJavaScript, Source: "\xff"}, model.ErrInvalidModule, "UTF-8"},
		{model.Script{Language: model.KindJavaScript, Source: "1", FileName: "a\nb"}, model.ErrInvalid, "file name"},
		{model.Script{Language: model.KindJavaScript, Source: strings.Repeat(" ", 16<<20+1)}, model.ErrTooLarge, "16MiB"},
		{model.Script{Language: model.KindTypeScript, Source: strings.Repeat(" ", 1<<20+1)}, model.ErrTooLarge, "1MiB for TypeScript"},
		{model.Script{Language: model.KindTypeScript, Source: "1;\nlet é: number = ;", FileName: "a.ts"}, model.ErrInvalidModule, "at a.ts:2:17"},
	} {
		if _, err := Build(t.Context(), test.script, Runtime{}); !errors.Is(err, test.code) || !strings.Contains(err.Error(), test.expected) {
			t.Errorf("%.40q: got %v, expected %s with %q", test.script.Source, err, test.code, test.expected)
		}
	}
}
