package schema

import (
	"fmt"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

// formatExamples has a valid value of each format whose errors come from Go's parsers, and so name their internals.
var formatExamples = map[string]string{
	"date":          "2025-12-31",
	"time":          "23:59:00Z",
	"date-time":     "2025-12-31T23:59:00Z",
	"period":        "2025-12-31T23:59:00Z/P1D",
	"email":         "ann@example.com",
	"ipv4":          "192.0.2.1",
	"ipv6":          "2001:db8::1",
	"uri":           "https://example.com/orders",
	"iri":           "https://example.com/orders",
	"uri-reference": "/orders?id=1",
	"iri-reference": "/orders?id=1",
	"uri-template":  "/orders/{id}",
}

// describeKind returns the reason for one failure.
func describeKind(errorKind jsonschema.ErrorKind) string {
	if format, ok := errorKind.(*kind.Format); ok && formatExamples[format.Want] != "" {
		return fmt.Sprintf("%.100q is not a valid %s: write it like %q", format.Got, format.Want, formatExamples[format.Want])
	}
	return errorKind.LocalizedString(english)
}
