package abi_test

import (
	"maps"
	"testing"

	"github.com/sluice/sluice/abi"
)

func FuzzRegistersRoundTrip(f *testing.F) {
	f.Add("return.total", "12\nreturn.other=1\n")
	f.Add("return.empty", "")
	f.Fuzz(func(t *testing.T, name, value string) {
		abi.ParseRegisters(value)
		if abi.CheckRegister(name, value) != nil {
			return
		}
		expected := abi.Registers{"return.first": "=3\n", name: value}
		if actual := abi.ParseRegisters(abi.FormatRegisters(expected)); !maps.Equal(actual, expected) {
			t.Errorf("got %q, expected %q", actual, expected)
		}
	})
}

func TestParseHandle(t *testing.T) {
	for text, expected := range map[string]abi.Handle{"": 0, "7": 7, "-1": 0, "x": 0, "4294967296": 0} {
		if actual := abi.ParseHandle(text); actual != expected {
			t.Errorf("%q: got %d, expected %d", text, actual, expected)
		}
	}
}
