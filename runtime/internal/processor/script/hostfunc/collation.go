package hostfunc

import (
	"cmp"
	"sync"

	"golang.org/x/text/collate"
	"golang.org/x/text/language"
)

// maxCollatedBytes bounds the prefix that is collated, and so the time and memory of a comparison.
const maxCollatedBytes = 4 << 10

// collators has collators for the root locale. One is not safe for concurrent use.
var collators = sync.Pool{New: func() any { return collate.New(language.Und) }}

func init() {
	Register("compareText", func(args Args) (any, error) { return compareText(args.String(0), args.String(1)), nil })
}

// compareText orders by the collation of the first maxCollatedBytes, and then by the remaining bytes.
func compareText(first, second string) int {
	collator := collators.Get().(*collate.Collator)
	defer collators.Put(collator)
	firstLength, secondLength := min(len(first), maxCollatedBytes), min(len(second), maxCollatedBytes)
	return cmp.Or(collator.CompareString(first[:firstLength], second[:secondLength]), cmp.Compare(first[firstLength:], second[secondLength:]))
}
