package search

import (
	"testing"
	"unicode/utf8"
)

func TestNormalizeError(t *testing.T) {
	for expected, texts := range map[string][]string{
		"order * not found":           {"order 7 not found", "order A-1042 not found", "order 550e8400-e29b-41d4-a716-446655440000 not found", "order deadbeef not found", "order cus_NffrFeUfNVHib not found"},
		"balance is *, below *.":      {"balance is -1,200.50, below 0.", "balance is 3, below 10."},
		"dial tcp *: refused":         {"dial tcp 10.0.0.1:443: refused", "dial tcp 192.168.1.20:80: refused"},
		"no items [*] for *":          {"no items [1] for ann@example.com", "no items [4, 5, 6] for bob@example.org"},
		"expired at *":                {"expired at 2030-01-31T09:00:00Z", "expired at 2030/02/01 10:00:00.5+02:00"},
		`GET "/orders/*/items": EOF`:  {`GET "/orders/12/items": EOF`},
		"panic: NullPointerException": {"panic: NullPointerException\n\tat 0x1234"},
		"注文*が見つかりません":                 {"注文123が見つかりません"},
	} {
		for _, text := range texts {
			if got := normalizeError(text); got != expected {
				t.Errorf("normalizeError(%q): got %q, expected %q", text, got, expected)
			}
		}
	}
}

func FuzzNormalizeError(f *testing.F) {
	f.Add("order -1,2 of é\xff a@b")
	f.Fuzz(func(t *testing.T, text string) {
		if pattern := normalizeError(text); !utf8.ValidString(pattern) || len(pattern) > 4*maxPatternBytes {
			t.Errorf("normalizeError(%q): got %q, expected short UTF-8 text", text, pattern)
		}
	})
}
