package script

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/sluice/sluice/runtime/model"
)

// EvaluatedName is the file name under which the engine evaluates a script, and which its stack traces contain.
const EvaluatedName = "<script>"

// maxStackBytes bounds the part of a stack trace that is mapped.
const maxStackBytes = 64 << 10

var evaluatedPosition = regexp.MustCompile(EvaluatedName + `:(\d{1,9}):(\d{1,9})`)

// MapStack rewrites a QuickJS stack trace with the author's positions, and removes the frames that are not the script's.
// It also returns the position of the innermost frame, or nil.
func (m *SourceMap) MapStack(stack string) (mapped string, innermost *model.SourcePosition) {
	var lines []string
	for line := range strings.Lines(stack[:min(len(stack), maxStackBytes)]) {
		line = strings.TrimRight(line, "\n")
		match := evaluatedPosition.FindStringSubmatch(line)
		if match == nil {
			if !strings.HasPrefix(line, "    at ") {
				lines = append(lines, line)
			}
			continue
		}
		lineNumber, _ := strconv.Atoi(match[1]) // The pattern allows only numbers that fit.
		column, _ := strconv.Atoi(match[2])
		position := m.Resolve(lineNumber, column)
		if innermost == nil {
			innermost = &position
		}
		lines = append(lines, strings.Replace(line, match[0], position.String(), 1))
	}
	return strings.Join(lines, "\n"), innermost
}

// LocateImport returns the author's position of the first import of specifier in code, or nil. QuickJS does not report it.
func (m *SourceMap) LocateImport(code, specifier string) *model.SourcePosition {
	pattern, err := regexp.Compile(`\b(?:from|import)\s*(["']` + regexp.QuoteMeta(specifier) + `["'])`)
	if err != nil {
		return nil
	}
	match := pattern.FindStringSubmatchIndex(code)
	if match == nil {
		return nil
	}
	prefix := code[:match[2]]
	return new(m.Resolve(strings.Count(prefix, "\n")+1, len(prefix)-strings.LastIndexByte(prefix, '\n')))
}
