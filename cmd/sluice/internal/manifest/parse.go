package manifest

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileBytes = 1 << 20

func readBounded(input io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(input, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, errors.New("the file is larger than 1MiB: split it")
	}
	return data, err
}

// parseDocument returns the resolved root of the only non-empty YAML document in data.
func parseDocument(data []byte) (*value, *ValidationError) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, newLineError(1, "%v", err)
	}
	// YAML normalises line breaks too. Doing it first gives checkLines the parser's line numbers.
	data = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)))
	if invalid := checkLines(data); invalid != nil {
		return nil, invalid
	}
	var documents []yaml.Node
	if err := yaml.Load([]byte(maskYAML12(string(data))), &documents, yaml.WithAllDocuments()); err != nil {
		return nil, convertSyntaxError(err)
	}
	var root *yaml.Node
	for i := range documents {
		switch body := documents[i].Content[0]; {
		case body.ShortTag() == "!!null" && body.Value == "":
		case root != nil:
			return nil, newLineError(body.Line, "a second YAML document starts here: join the two, or give each its own file")
		default:
			root = body
		}
	}
	if root == nil {
		return nil, newLineError(1, "the manifest is empty: give it channels, notifications or schedules")
	}
	return (&resolver{anchors: map[*yaml.Node]*value{}}).resolve(root)
}

func convertSyntaxError(err error) *ValidationError {
	syntax, ok := errors.AsType[*yaml.LoadError](err)
	switch {
	case !ok:
		return newLineError(1, "this is not valid YAML: %.200v", err)
	case syntax.Stage == yaml.ComposerStage:
		// The library's message quotes the alias, which may be a secret that starts with *.
		return newLineError(syntax.Mark.Line, undefinedAliasMessage)
	case syntax.ContextMark.Line != 0 && syntax.ContextMark.Line != syntax.Mark.Line:
		return newLineError(syntax.Mark.Line, "this is not valid YAML: %s, %s that starts on line %d", syntax.Message, syntax.ContextMsg, syntax.ContextMark.Line)
	}
	return newLineError(max(syntax.Mark.Line, 1), "this is not valid YAML: %s", syntax.Message)
}

var (
	misplacedNoBreakSpace = regexp.MustCompile(`^ *([\w.-]+:)?\x{a0}`)
	// The parser rejects these characters without a line number.
	controlCharacter = regexp.MustCompile(`[^\P{Cc}\t\n\x{85}]`)
)

// checkLines reports common encoding and copy-paste errors, for which the parser's message would be misleading.
func checkLines(text []byte) *ValidationError {
	lineNumber, isJSON := 0, bytes.HasPrefix(bytes.TrimSpace(text), []byte("{"))
	for line := range bytes.Lines(text) {
		lineNumber++
		switch {
		case !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0:
			return newLineError(lineNumber, "this is not UTF-8 text: save the file as UTF-8")
		case line[0] == '\t' && len(bytes.TrimSpace(line)) > 0 && !isJSON:
			return newLineError(lineNumber, "the line is indented with a tab: YAML needs spaces")
		case misplacedNoBreakSpace.Match(line):
			return newLineError(lineNumber, "the line has a no-break space in its indentation or after its key: YAML needs plain spaces")
		case controlCharacter.Match(line):
			return newLineError(lineNumber, `the line has a control character: escape it in double quotes, as in "\u001b"`)
		case maskCharacter.Match(line):
			return newLineError(lineNumber, "the line has a Unicode noncharacter in the range U+FDD0 to U+FDD3: remove it")
		case bytes.HasPrefix(line, []byte("```")):
			return newLineError(lineNumber, "this is a Markdown fence: remove it")
		}
	}
	return nil
}
