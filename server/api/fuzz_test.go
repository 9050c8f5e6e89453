package api_test

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/http/httpguts"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/server/api"
)

// FuzzHeaders checks that registers and edges encode to valid header values and round-trip, even if a proxy joins the lines.
func FuzzHeaders(f *testing.F) {
	f.Add("order.region=eu, a=%2C", "a b", "two\r\nlines")
	f.Add("=,%", "é=", " + ")
	f.Fuzz(func(t *testing.T, rawHeader, name, value string) {
		registers, err := api.GetRegisters(http.Header{api.HeaderRegister: {rawHeader}})
		if err != nil {
			registers = abi.Registers{}
		}
		registers[name] = value
		header, edges := http.Header{}, abi.Edges{abi.EdgeSuccess, "x" + value}
		api.SetRegisters(header, registers)
		api.SetEdges(header, edges)
		header.Set(api.HeaderRegister, strings.Join(header[api.HeaderRegister], ", "))
		if !httpguts.ValidHeaderFieldValue(header.Get(api.HeaderRegister) + header.Get(api.HeaderEdges)) {
			t.Fatalf("the header is %q", header)
		}
		if got, err := api.GetRegisters(header); err != nil || !maps.Equal(got, registers) {
			t.Fatalf("%q came back as %q, %v", registers, got, err)
		}
		if got, err := api.GetEdges(header); err != nil || !slices.Equal(got, edges) {
			t.Fatalf("%q came back as %q, %v", edges, got, err)
		}
	})
}
