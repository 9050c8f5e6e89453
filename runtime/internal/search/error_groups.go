package search

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/internal/truncate"
	"github.com/sluice/sluice/runtime/model"
)

const (
	maxErrorGroups  = 1000
	maxPatternBytes = 300
	// minHexIDLength is the length from which a word of only the letters a to f is an id.
	minHexIDLength = 8
	// minRandomIDLength is the length from which a word without digits is an id, if its case changes often.
	minRandomIDLength = 12
	wildcard          = "*"
	// wordPunctuation joins the parts of an id, a number, an address or a time.
	wordPunctuation = "-_.@+:,"
)

// GroupErrors groups the matches of filter by their errors, largest group first. By default it reads the failure queues.
func (s *Searcher) GroupErrors(ctx context.Context, filter model.Filter) ([]model.ErrorGroup, error) {
	if filter.State == "" && filter.Queue == "" {
		filter.Queue = model.QueueFailure
	}
	q, err := s.newQuery(ctx, filter, model.Queues)
	if err != nil {
		return nil, err
	}
	var groups []model.ErrorGroup
	indexByPattern := map[string]int{}
	err = q.visitMatches(ctx, func(entry *storage.Entry) {
		lastError, at := entry.GetLastError(), entry.GetSearchTime().UTC()
		if lastError == "" {
			return
		}
		pattern := normalizeError(lastError)
		index, exists := indexByPattern[pattern]
		if !exists {
			index = min(len(groups), maxErrorGroups)
			if len(groups) < maxErrorGroups {
				indexByPattern[pattern] = index
				groups = append(groups, model.ErrorGroup{ID: formatGroupID(pattern), Pattern: pattern, First: at})
			} else if len(groups) == maxErrorGroups {
				groups = append(groups, model.ErrorGroup{Pattern: "other errors", First: at})
			}
		}
		group := &groups[index]
		group.Count++
		if at.Before(group.First) {
			group.First = at
		}
		if at.After(group.Last) {
			group.Last, group.ExampleID, group.Example = at, entry.ID.String(), truncate.Text(lastError, storage.MaxAttemptErrorBytes)
		}
		if position, found := slices.BinarySearch(group.Channels, entry.Channel); !found {
			group.Channels = slices.Insert(group.Channels, position, entry.Channel)
		}
	})
	slices.SortFunc(groups, func(a, b model.ErrorGroup) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), strings.Compare(a.Pattern, b.Pattern))
	})
	return groups, err
}

func formatGroupID(pattern string) string {
	digest := sha256.Sum256([]byte(pattern))
	return hex.EncodeToString(digest[:8])
}

// normalizeError returns the first line of text, with a wildcard for each id or number, or for each list of them.
func normalizeError(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	var pattern []byte
	// listEnd is the length of pattern at its last wildcard, if only separators have followed that, and otherwise -1.
	listEnd := -1
	for line != "" && len(pattern) <= maxPatternBytes {
		word := cutWord(line)
		switch {
		case word == "":
			_, size := utf8.DecodeRuneInString(line)
			word = line[:size]
			if !strings.ContainsAny(word, " ,/") {
				listEnd = -1
			}
			pattern = append(pattern, word...)
		case !isVariable(word):
			pattern, listEnd = append(pattern, word...), -1
		case listEnd >= 0:
			pattern = pattern[:listEnd]
		default:
			pattern = append(pattern, wildcard...)
			listEnd = len(pattern)
		}
		line = line[len(word):]
	}
	return truncate.Text(string(pattern), maxPatternBytes)
}

// cutWord returns the word that starts text, or "". A word has letters and digits, with wordPunctuation between them or a sign before them.
func cutWord(text string) string {
	end := 0
	for i, char := range text {
		switch {
		case char < utf8.RuneSelf && (unicode.IsLetter(char) || unicode.IsDigit(char)):
			end = i + 1
		case unicode.In(char, unicode.Latin, unicode.Cyrillic, unicode.Greek):
			end = i + utf8.RuneLen(char)
		case i == 0 && char != '-', !strings.ContainsRune(wordPunctuation, char):
			return text[:end]
		case i > end+1:
			return text[:end]
		}
	}
	return text[:end]
}

// isVariable reports whether word is likely to differ between two occurrences of one error.
func isVariable(word string) bool {
	if strings.ContainsAny(word, "0123456789@") || (len(word) >= minHexIDLength && strings.Trim(word, "abcdefABCDEF-") == "") {
		return true
	}
	upperCount := 0
	for _, char := range word {
		if unicode.IsUpper(char) {
			upperCount++
		}
	}
	// An identifier in camel case has fewer capitals, and a constant has only capitals.
	return len(word) >= minRandomIDLength && 3*upperCount > len(word) && strings.ToUpper(word) != word
}
