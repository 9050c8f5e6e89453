package abi

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Header holds HTTP fields by name.
type Header map[string][]string

// Get returns the first value of the field, or "". The name is case-insensitive.
func (h Header) Get(name string) string {
	for field, values := range h {
		if strings.EqualFold(field, name) && len(values) > 0 {
			return values[0]
		}
	}
	return ""
}

// Lines returns one "Name: value" string for each value, sorted by name.
func (h Header) Lines() (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(h)) {
		for _, value := range h[name] {
			lines = append(lines, name+": "+value)
		}
	}
	return lines
}

// ParseHeader parses the output of Lines, and converts the names to lower case.
func ParseHeader(lines []string) Header {
	header := make(Header, len(lines))
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ":")
		name = strings.ToLower(name)
		header[name] = append(header[name], strings.Trim(value, " \t"))
	}
	return header
}

// FormatHead encodes a response's status code and then its fields, with lower-case names, separated by line feeds.
func FormatHead(status int, header Header) string {
	return strings.Join(slices.Insert(ParseHeader(header.Lines()).Lines(), 0, strconv.Itoa(status)), "\n")
}

// ParseHead parses the output of FormatHead.
func ParseHead(head string) (status int, header Header) {
	lines := strings.Split(head, "\n")
	status, _ = strconv.Atoi(lines[0]) // Zero if there was no response.
	return status, ParseHeader(lines[1:])
}
