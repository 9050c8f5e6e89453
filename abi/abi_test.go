package abi_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/abi"
)

var (
	namespaces = rapid.SampledFrom([]string{"order", "orders", "Order", "called", "default", "sys", "return", "*"})
	registers  = rapid.MapOf(rapid.StringMatching(`(order|orders|called|default|sys|return)(\.[ab]){0,2}`), rapid.StringN(0, 3, -1))
)

func TestNamespace(t *testing.T) {
	for name, expected := range map[string]string{"order.a.b": "order", "sys": "default", "Sys.id": "Sys", ".a": ""} {
		if actual := abi.Namespace(name); actual != expected {
			t.Errorf("Namespace(%q) = %q, expected %q", name, actual, expected)
		}
	}
}

func TestCheckRegister(t *testing.T) {
	longestName := strings.Repeat("n", abi.MaxNameBytes)
	for name, isValid := range map[string]bool{
		"région.a b": true, "sys": true, longestName: true,
		"": false, "sys.id": false, "a=b": false, "a\nb": false, "\xff": false, longestName + "n": false,
	} {
		if err := abi.CheckRegister(name, "two\nlines"); (err == nil) != isValid {
			t.Errorf("%q: got the error %v, expected valid = %t", name, err, isValid)
		}
	}
	if abi.CheckRegister("a", "\xff") == nil {
		t.Error("got no error for a value that is not UTF-8")
	}
}

func TestCheckResponseNamespace(t *testing.T) {
	for namespace, isValid := range map[string]bool{"called": true, "return": true, "": false, "sys": false, "*": false, "a.b": false} {
		if err := abi.CheckResponseNamespace(namespace); (err == nil) != isValid {
			t.Errorf("%q: got the error %v, expected valid = %t", namespace, err, isValid)
		}
	}
}

func TestSuccessEdgesAcceptsCustomEdgesAndRejectsFailureEdges(t *testing.T) {
	for customEdge, expected := range map[string]abi.Edges{"": {"success"}, "success": {"success"}, "review": {"success", "review"}} {
		if actual, err := abi.SuccessEdges(customEdge); err != nil || !slices.Equal(actual, expected) {
			t.Errorf("%q: got %v and the error %v, expected %v", customEdge, actual, err, expected)
		}
	}
	for status := abi.StatusFailed; status <= abi.StatusCancelled; status++ {
		if actual, err := abi.SuccessEdges(status.Edge()); err == nil {
			t.Errorf("the edge of status %d: got %v, expected an error", status, actual)
		}
	}
}

func TestPassCopiesOnlyWhatIsListed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		source, listed := registers.Draw(t, "registers"), rapid.SliceOf(namespaces).Draw(t, "listed")
		expected := maps.Clone(source)
		maps.DeleteFunc(expected, func(name, _ string) bool {
			isReserved := strings.HasPrefix(name, "sys.") || strings.HasPrefix(name, "return.")
			return isReserved || !slices.Contains(listed, "*") && !slices.Contains(listed, abi.Namespace(name))
		})
		actual := abi.Registers(source).Pass(listed)
		clear(source)
		if !maps.Equal(actual, expected) {
			t.Fatalf("got %v, expected %v", actual, expected)
		}
	})
}

func TestReceiveReplacesOneNamespace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		callerRegisters, calleeRegisters := registers.Draw(t, "caller"), registers.Draw(t, "callee")
		expected := maps.Clone(callerRegisters)
		maps.DeleteFunc(expected, func(name, _ string) bool { return strings.HasPrefix(name, "called.") })
		for name, value := range calleeRegisters {
			if rest, ok := strings.CutPrefix(name, "return."); ok {
				expected["called."+rest] = value
			}
		}
		if actual := abi.Registers(callerRegisters).Receive("called", calleeRegisters); !maps.Equal(actual, expected) {
			t.Fatalf("got %v, expected %v", actual, expected)
		}
	})
}

func TestOnlyOperationsWithAnOutcomeFillTheResponseNamespace(t *testing.T) {
	for _, op := range abi.Ops {
		alwaysFills := op == abi.OpCall || op == abi.OpTaskResult
		for isSync, expected := range map[string]bool{"false": alwaysFills, "true": alwaysFills || op == abi.OpRequest} {
			request := abi.Request{Op: op, Options: []abi.Option{{Name: abi.OptionSync, Value: isSync}}}
			if actual := request.FillsResponseNamespace(); actual != expected {
				t.Errorf("%s with isSync %s: got %t, expected %t", op, isSync, actual, expected)
			}
		}
	}
}
