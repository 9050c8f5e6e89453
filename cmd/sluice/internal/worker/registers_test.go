package worker

import (
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/runtime"
)

func TestRegisterVariablesOmitCollisionsAndInvalidValues(t *testing.T) {
	got := buildRegisterVariables(runtime.Registers{
		"order.customerId": "7", "größe $x": "a=b",
		"a.b": "1", "A-b": "2",
		"sys.id": "host", "sys_id": "sender", "Sys.key": "sender",
		"nul": "\x00", "large": strings.Repeat("x", maxVariableBytes+1),
	})
	slices.Sort(got)
	expected := []string{"SLUICE_REGISTER_GR__E__X=a=b", "SLUICE_REGISTER_ORDER_CUSTOMERID=7", "SLUICE_REGISTER_SYS_ID=host"}
	if !slices.Equal(got, expected) {
		t.Errorf("got %.80q, expected %q", got, expected)
	}
}
