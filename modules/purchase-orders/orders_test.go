package orders_test

import (
	"testing"

	"github.com/sluice/sluice/modules/internal/filetest"
)

func TestSampleHasThreeRejectedRows(t *testing.T) {
	accepted, results := filetest.EmitFile(t, filetest.ReadFile(t, "orders.csv"))
	const pipe = `{"order":"PO-1001","sku":"000583","description":"12\" pipe","qty":8,"unitPrice":14.50,"due":"2027-03-31","urgent":false}`
	if len(accepted) != 4 || accepted[1] != pipe {
		t.Errorf("got %q", accepted)
	}
	filetest.ExpectResultRows(t, results, `4,"qty: ""ten"" is not a number`, `6,"due: ""03/04/2027"" is ambiguous`, `7,"sku: is required`)
}

func TestCorrectedRowIsAccepted(t *testing.T) {
	accepted, results := filetest.EmitFile(t, filetest.ReadFile(t, "corrected.csv"))
	const valve = `{"order":"PO-1002","sku":"007731","description":"Valve Ø 40","qty":10,"unitPrice":1249.00,"due":"2027-04-15","urgent":true}`
	if len(accepted) != 1 || accepted[0] != valve {
		t.Errorf("got %q", accepted)
	}
	filetest.ExpectResultRows(t, results, `6,"due:`, `7,"sku:`)
}
