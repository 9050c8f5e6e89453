package manifest

import (
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/sluice/sluice/internal/jsoncodec"
)

// The parser implements YAML 1.1 syntax: it rejects a %YAML 1.2 directive and JSON's surrogate pair escapes, and
// treats U+0085, U+2028 and U+2029 as line breaks. These are masked with Unicode noncharacters during parsing.
const maskedBackslash = "\ufdd3"

var (
	masker   = strings.NewReplacer("\u0085", "\ufdd0", "\u2028", "\ufdd1", "\u2029", "\ufdd2")
	unmasker = strings.NewReplacer("\ufdd0", "\u0085", "\ufdd1", "\u2028", "\ufdd2", "\u2029", maskedBackslash, `\`)
	// maskCharacter matches a mask in the input, literal or escaped, which unmaskScalar would change.
	maskCharacter    = regexp.MustCompile(`(?i)[\x{fdd0}-\x{fdd3}]|\\u(0000)?fdd[0-3]`)
	versionDirective = regexp.MustCompile(`(?m)^%YAML +1\.2\b`)
	// surrogatePair also matches an escaped backslash, so that its second character does not start a pair.
	surrogatePair       = regexp.MustCompile(`\\\\|\\u(?i:d[89ab][\da-f]{2})\\u(?i:d[c-f][\da-f]{2})`)
	maskedSurrogatePair = regexp.MustCompile(`(\x{fdd3}u....){2}`)
)

// maskYAML12 returns text without the YAML 1.2 syntax that the parser mishandles. Line numbers are unchanged.
func maskYAML12(text string) string {
	text = versionDirective.ReplaceAllString(masker.Replace(text), "%YAML 1.1")
	return surrogatePair.ReplaceAllStringFunc(text, func(match string) string {
		return strings.ReplaceAll(match, `\u`, maskedBackslash+"u")
	})
}

// unmaskScalar returns node's value with maskYAML12 reversed. Surrogate pairs are escapes only within double quotes.
func unmaskScalar(node *yaml.Node) string {
	text := node.Value
	if node.Style&yaml.DoubleQuotedStyle != 0 {
		text = maskedSurrogatePair.ReplaceAllStringFunc(text, func(pair string) (decoded string) {
			_ = jsoncodec.Unmarshal([]byte(`"`+unmasker.Replace(pair)+`"`), &decoded) // surrogatePair has validated it.
			return decoded
		})
	}
	return unmasker.Replace(text)
}
