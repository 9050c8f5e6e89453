package hostfunc

import (
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestLimitsAreEnforced(t *testing.T) {
	const base = "http://a.example/"
	longPrefix, longQuery := strings.Repeat("@", maxURLPrefixBytes+1), strings.Repeat("q", maxURLBytes)
	for index, c := range []struct {
		name string
		args Args
	}{
		{"parseURL", Args{"http://" + longPrefix}},
		{"parseURL", Args{"a", base + "?" + longQuery}},
		{"updateURL", Args{base, "host", longPrefix}},
		{"updateURL", Args{base, "pathname", "?" + longPrefix}},
		{"updateURL", Args{base, "search", longQuery}},
		{"decodeText", Args{"latin1", make([]byte, maxTranscodedBytes+1)}},
	} {
		if _, err := functions[c.name](c.args); err == nil || !strings.Contains(err.Error(), "at most") {
			t.Errorf("case %d, %s: got %v, expected an error that states the limit", index, c.name, err)
		}
	}
	if _, err := updateURL(Args{base, "search", longPrefix}); err != nil {
		t.Errorf("a query of %d bytes: got %v, expected no error", len(longPrefix), err)
	}
}

// FuzzURL checks that a serialized URL parses again, since each setter depends on that.
func FuzzURL(f *testing.F) {
	f.Add("../a?b#c", "https://u:p@bücher.example:8/x/y", "/z")
	f.Add("/", "file://host", "")
	f.Add("custom:opaque ?a", "http://[::1]", "b:1")
	f.Fuzz(func(t *testing.T, input, base, value string) {
		if !utf8.ValidString(input+" "+base+" "+value) || len(input+base+value) > maxURLPrefixBytes/16 {
			return
		}
		components, _ := parseURL(Args{input, base})
		if components == nil {
			return
		}
		href := components.([]string)[0]
		for name := range urlSetters {
			if _, err := updateURL(Args{href, name, value}); err != nil {
				t.Errorf("setting the %s of %q to %q: %v", name, href, value, err)
			}
		}
	})
}

func FuzzDecodePercent(f *testing.F) {
	f.Add("%41%e2%82%AC+")
	f.Add("%4")
	f.Fuzz(func(t *testing.T, text string) {
		got := string(decodePercent([]byte(text)))
		if expected, err := url.PathUnescape(text); err == nil && got != expected {
			t.Errorf("decodePercent(%q) = %q, expected %q", text, got, expected)
		}
	})
}

// FuzzDecodeText checks that the text does not depend on where a stream is split.
func FuzzDecodeText(f *testing.F) {
	for _, label := range []string{"utf-8", "utf-16le", "utf-16be", "latin1", "shift_jis", "gb18030", "big5", "euc-kr", "iso-2022-jp"} {
		// The fuzz function ignores an unknown label.
		if _, _, err := decodeText(label, nil, false, true); err != nil {
			f.Fatalf("got %v for the label %q, expected no error", err, label)
		}
		for split := range uint(8) {
			f.Add(label, []byte("a\xf0\x9f\x98\x80\xd8\x3d\xde\xff"), split)
		}
	}
	f.Fuzz(func(t *testing.T, label string, input []byte, split uint) {
		expected, _, err := decodeText(label, input, false, true)
		if err != nil {
			return
		}
		head, consumedCount, headErr := decodeText(label, input[:split%uint(len(input)+1)], false, false)
		tail, _, tailErr := decodeText(label, input[consumedCount:], false, true)
		if head+tail != expected || !utf8.ValidString(expected) {
			t.Errorf("got %q and %q (%v, %v), expected %q", head, tail, headErr, tailErr, expected)
		}
	})
}
