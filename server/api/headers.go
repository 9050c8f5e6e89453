package api

import (
	"cmp"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/model"
)

// Header names, in canonical form.
const (
	HeaderRegister       = "Sluice-Register"
	HeaderEdges          = "Sluice-Edges"
	HeaderNotification   = "Sluice-Notification"
	HeaderTenant         = "Sluice-Tenant"
	HeaderIdempotencyKey = "Idempotency-Key"
	HeaderETag           = "Etag"
	HeaderIfMatch        = "If-Match"
	HeaderIfNoneMatch    = "If-None-Match"
)

// QueryRegistersLength is the query parameter that gives the number of bytes at the start
// of a call's or an emit's body that are registers, in the format of HeaderRegister.
const QueryRegistersLength = "registersLength"

// FitInHeaders reports whether registers and the other headers fit in nginx's default 4 KiB response header buffer.
func FitInHeaders(registers abi.Registers) bool {
	const maxBytes, bytesPerLine = 3 << 10, len(HeaderRegister + ": =\r\n")
	// Percent-encoding can triple a name or a value.
	return 3*registers.Size()+bytesPerLine*len(registers) <= maxBytes
}

// SetRegisters writes one header line for each register, sorted.
func SetRegisters(header http.Header, registers abi.Registers) {
	if len(registers) > 0 {
		header[HeaderRegister] = FormatRegisters(registers)
	}
}

// FormatRegisters returns name=value for each register, percent-encoded and sorted.
func FormatRegisters(registers abi.Registers) []string {
	lines := make([]string, 0, len(registers))
	for name, value := range registers {
		lines = append(lines, escape(name)+"="+escape(value))
	}
	slices.Sort(lines)
	return lines
}

// GetRegisters parses the HeaderRegister lines of header.
func GetRegisters(header http.Header) (abi.Registers, error) {
	return ParseRegisters(header[HeaderRegister])
}

// ParseRegisters parses lines of comma-separated, percent-encoded name=value pairs.
func ParseRegisters(lines []string) (abi.Registers, error) {
	if len(lines) == 0 {
		return nil, nil
	}
	registers := make(abi.Registers, len(lines))
	for item := range splitItems(lines) {
		rawName, rawValue, found := strings.Cut(item, "=")
		if !found {
			return nil, model.ErrInvalid.Errorf("%s: %.64q has no '=': write name=value, and a comma in a value as %%2C", HeaderRegister, item)
		}
		name, nameErr := url.PathUnescape(strings.TrimSpace(rawName))
		value, valueErr := url.PathUnescape(strings.TrimSpace(rawValue))
		if err := cmp.Or(nameErr, valueErr); err != nil {
			return nil, model.ErrInvalid.Errorf("%s: %.64q is not percent-encoded: write '%%' as %%25", HeaderRegister, item)
		}
		if _, repeated := registers[name]; repeated {
			return nil, model.ErrInvalid.Errorf("%s: %.64q is set twice: send it once", HeaderRegister, name)
		}
		registers[name] = value
	}
	return registers, nil
}

// SetEdges writes an outcome's edges as one header line.
func SetEdges(header http.Header, edges abi.Edges) {
	if len(edges) == 1 && edges[0] == abi.EdgeSuccess {
		header[HeaderEdges] = []string{abi.EdgeSuccess} // abi.EdgeSuccess needs no escaping.
		return
	}
	escaped := make([]string, len(edges))
	for i, edge := range edges {
		escaped[i] = escape(edge)
	}
	header[HeaderEdges] = []string{strings.Join(escaped, ", ")}
}

// GetEdges parses the HeaderEdges lines of header.
func GetEdges(header http.Header) (abi.Edges, error) {
	var edges abi.Edges
	for item := range splitItems(header[HeaderEdges]) {
		edge, err := url.PathUnescape(item)
		if err != nil {
			return nil, model.ErrInvalid.Errorf("%s: %w", HeaderEdges, err)
		}
		edges = append(edges, edge)
	}
	return edges, nil
}

// escape writes a space as %20, so that path and form decoders agree on the result.
func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// splitItems splits lines at commas, since proxies and fetch() join repeated header lines with them.
func splitItems(lines []string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, line := range lines {
			for item := range strings.SplitSeq(line, ",") {
				item = strings.TrimSpace(item)
				if item != "" && !yield(item) {
					return
				}
			}
		}
	}
}
