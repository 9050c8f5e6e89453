package model

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Duration is a time.Duration that JSON writes as "30s".
type Duration time.Duration

// Explain says how a duration is written.
func (Duration) Explain() string { return `a duration such as "500ms", "30s" or "72h"` }

func (d Duration) String() string {
	text := time.Duration(d).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// MaxDuration keeps every sum of a time and a duration far from overflow.
const MaxDuration = 100 * 365 * 24 * time.Hour

// ParseDuration reads a duration that is not negative.
func ParseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
	if d > MaxDuration {
		return 0, fmt.Errorf("%.64q is more than 100 years: use a shorter time", text)
	}
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%.64q is not %s", text, Duration(0).Explain())
	}
	return d, nil
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := ParseDuration(string(text))
	if err != nil {
		return err
	}
	*d = Duration(parsed)
	return nil
}

// Size is a number of bytes that JSON writes as "64MiB".
type Size int64

// The binary units.
const (
	KiB Size = 1 << (10 * (iota + 1))
	MiB
	GiB
)

// Explain says how a size is written.
func (Size) Explain() string { return `a size such as "512KiB" or "64MiB"` }

func (s Size) String() string {
	unit := 0
	units := [...]string{"B", "KiB", "MiB", "GiB"}
	for ; s != 0 && s%KiB == 0 && unit < len(units)-1; unit++ {
		s /= KiB
	}
	return strconv.FormatInt(int64(s), 10) + units[unit]
}

// ParseSize reads a size. It refuses a comma, which could be a decimal mark or a separator.
func ParseSize(text string) (Size, error) {
	bytes, err := humanize.ParseBytes(strings.TrimSpace(text))
	if err != nil || bytes > math.MaxInt64 || strings.Contains(text, ",") {
		return 0, fmt.Errorf("%.64q is not %s", text, Size(0).Explain())
	}
	return Size(bytes), nil
}

// MarshalText implements encoding.TextMarshaler.
func (s Size) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	parsed, err := ParseSize(string(text))
	if err != nil {
		return err
	}
	*s = parsed
	return nil
}
