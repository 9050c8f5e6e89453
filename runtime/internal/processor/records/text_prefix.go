package records

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// textPrefix makes a spreadsheet keep a cell as text. Unlike ="007" it is not a formula, and it survives saving.
const textPrefix = "'"

// maxPlainDigits is the length of the longest number that Excel displays, and so saves, without an exponent.
const maxPlainDigits = 11

var (
	booleanWords = []string{"true", "false", "wahr", "falsch", "vrai", "faux", "waar", "onwaar", "vero", "falso", "verdadero"}
	// A spreadsheet converts a month or a currency next to digits to a date or an amount: MAR-01, EUR 5.
	monthPrefixes = []string{"jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec", "mai", "mei", "mrz", "okt", "dez"}
	currencies    = []string{"r", "kr", "fr", "rs", "eur", "usd", "gbp", "chf"}
)

// needsTextPrefix reports whether a spreadsheet might evaluate or convert cell.
// The rules vary with the locale, so only short integers and words are exempt.
func needsTextPrefix(cell string) bool {
	if cell == "" {
		return false
	}
	if cell[0] >= '0' && cell[0] <= '9' {
		return len(cell) > maxPlainDigits || cell[0] == '0' && len(cell) > 1 || strings.ContainsFunc(cell, func(r rune) bool { return r < '0' || r > '9' })
	}
	if last, _ := utf8.DecodeLastRuneInString(cell); unicode.IsSpace(last) {
		return true
	}
	wordEnd := strings.IndexFunc(cell, func(r rune) bool { return !unicode.IsLetter(r) && r != '_' })
	switch {
	case wordEnd < 0:
		return containsFold(booleanWords, cell)
	case wordEnd == 0:
		return true
	}
	return (containsFold(monthPrefixes, cell[:min(wordEnd, 3)]) || containsFold(currencies, cell[:wordEnd])) && strings.ContainsAny(cell, "0123456789")
}

// hasTextPrefix reports whether cell is textPrefix followed by a number, a date or a formula, as in a results file
// from which _line and _errors were deleted. An abbreviated year, such as '99, is exempt.
func hasTextPrefix(cell string) bool {
	rest, found := strings.CutPrefix(cell, textPrefix)
	return found && len(rest) > 2 && (rest[0] == '=' || strings.Trim(rest, "0123456789+-.,/: ") == "")
}

// containsFold reports whether lowercaseWords contains word in any case.
func containsFold(lowercaseWords []string, word string) bool {
	return slices.ContainsFunc(lowercaseWords, func(w string) bool { return len(w) == len(word) && w[0] == word[0]|0x20 && strings.EqualFold(w, word) })
}
