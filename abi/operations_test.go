package abi_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/internal/guestbuild"
)

var update = flag.Bool("update", false, "rewrite the sections that are generated from abi.Operations")

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// TestGeneratedFilesMatchOperations compares the lines between each file's two markers with their generated form.
func TestGeneratedFilesMatchOperations(t *testing.T) {
	const beginMarker, endMarker = "BEGIN GENERATED OPERATIONS", "END GENERATED OPERATIONS"
	for path, expected := range map[string]string{
		"../guest-sdk/guest/imports_wasip1.go": generateGoImports(),
		"../guest-sdk/rust/src/abi.rs":         generateRustImports(),
		"SPEC.md":                              generateSpecTable(),
	} {
		lines := slices.Collect(strings.Lines(readFile(t, path)))
		start := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, beginMarker) }) + 1
		end := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, endMarker) })
		if start == 0 || end < start {
			t.Errorf("%s: expected a line with %q and a later one with %q", path, beginMarker, endMarker)
			continue
		}
		if *update {
			content := strings.Join(slices.Replace(lines, start, end, expected), "")
			if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
				t.Error(err)
			}
		} else if actual := strings.Join(lines[start:end], ""); actual != expected {
			t.Errorf("%s is out of date: run go generate ./abi\ngot:\n%s\nexpected:\n%s", path, actual, expected)
		}
	}
}

// toPascalCase converts an import name such as state_get to StateGet.
func toPascalCase(op abi.Op) (name string) {
	for word := range strings.SplitSeq(string(op), "_") {
		name += strings.ToUpper(word[:1]) + word[1:]
	}
	return name
}

func generateGoImports() string {
	var imports, cases strings.Builder
	for _, op := range abi.Ops {
		name := strings.ReplaceAll(toPascalCase(op), "Http", "HTTP")
		fmt.Fprintf(&imports, "//go:wasmimport %s %s\n//go:noescape\nfunc op%s(name, data string) int32\n\n", abi.Module, op, name)
		fmt.Fprintf(&cases, "\tcase abi.Op%[1]s:\n\t\treturn op%[1]s(name, data), true\n", name)
	}
	return "\n" + imports.String() + `// callImport calls the import of op. It returns false if there is none.
func callImport(op abi.Op, name, data string) (status int32, ok bool) {
	switch op {
` + cases.String() + "\t}\n\treturn 0, false\n}\n\n"
}

func generateRustImports() string {
	var entries []string
	for _, op := range abi.Ops {
		identifier := string(op)
		if op == abi.OpAwait {
			identifier = "r#" + identifier // It is a keyword in Rust.
		}
		entries = append(entries, fmt.Sprintf("    %s %s", toPascalCase(op), identifier))
	}
	return "operations! {\n" + strings.Join(entries, ",\n") + "\n}\n"
}

var (
	stepNames        = map[abi.Step]string{abi.StepProcess: abi.ExportProcess, abi.StepValidate: abi.ExportValidate, abi.StepHandleResults: abi.ExportHandleResults}
	journalModeNames = map[abi.JournalMode]string{
		abi.JournalRecord:           "recorded answer",
		abi.JournalRecordUnverified: "recorded answer; the arguments may differ",
		abi.JournalRepeat:           "performed again",
	}
)

func formatCodeList(names []string) string {
	if len(names) == 0 {
		return "none"
	}
	return "`" + strings.Join(names, "`, `") + "`"
}

func generateSpecTable() string {
	var table strings.Builder
	table.WriteString("\n| Operation | Steps | Options | Permission | On replay |\n|---|---|---|---|---|\n")
	for _, spec := range abi.Operations {
		var steps, permissions []string
		for _, step := range []abi.Step{abi.StepValidate, abi.StepProcess, abi.StepHandleResults} {
			if spec.AllowsStep(step) {
				steps = append(steps, stepNames[step])
			}
		}
		if spec.Permission != abi.PermissionNone {
			permissions = []string{"allow." + string(spec.Permission)}
		}
		fmt.Fprintf(&table, "| `%s` | %s | %s | %s | %s |\n",
			spec.Op, formatCodeList(steps), formatCodeList(spec.Options), formatCodeList(permissions), journalModeNames[spec.Journal])
	}
	return table.String() + "\n"
}

func TestEveryOperationHasOneCompleteRow(t *testing.T) {
	for index, spec := range abi.Operations {
		if spec.Steps == 0 || spec.Permission == "" || journalModeNames[spec.Journal] == "" {
			t.Errorf("got the row %+v, expected steps, a permission and a journal mode", spec)
		}
		if firstIndex := slices.Index(abi.Ops, spec.Op); firstIndex != index {
			t.Errorf("%s is in rows %d and %d, expected one row", spec.Op, firstIndex, index)
		}
	}
}

func TestSpecDescribesEveryOperationAndOption(t *testing.T) {
	text := readFile(t, "SPEC.md")
	for _, spec := range abi.Operations {
		if !strings.Contains(text, "`"+string(spec.Op)+"(") {
			t.Errorf("SPEC.md does not describe the import %s", spec.Op)
		}
		for _, option := range spec.Options {
			if !strings.Contains(strings.Replace(text, generateSpecTable(), "", 1), "`"+option+"`") {
				t.Errorf("SPEC.md does not describe the option %s of %s", option, spec.Op)
			}
		}
	}
}

func TestSpecExampleAssembles(t *testing.T) {
	_, example, _ := strings.Cut(readFile(t, "SPEC.md"), "```wat")
	example, _, _ = strings.Cut(example, "```")
	guestbuild.AssembleWAT(t, example)
}
