package payments_test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/modules/internal/filetest"
)

func TestRejectedPaymentsAreReportedAndCanBeCorrected(t *testing.T) {
	accepted, results := filetest.EmitFile(t, filetest.ReadFile(t, "payments.txt"))
	const first = `{"account":"0012345678","payee":"Möbelwerk Süd","amount":1249.50,"currency":"EUR","date":"2027-03-31","reference":"INV 2027-0042"}`
	if len(accepted) != 3 || accepted[0] != first {
		t.Errorf("got %q", accepted)
	}
	filetest.ExpectResultRows(t, results, `3,"amount:`, `4,"date:`, `6,"currency:`)

	accepted, results = filetest.EmitFile(t, strings.Replace(results, "'00000O4210", "42.10", 1))
	const water = `{"account":"0055501234","payee":"City Water","amount":42.10,"currency":"EUR","date":"2027-04-01","reference":"000731"}`
	if len(accepted) != 1 || accepted[0] != water {
		t.Errorf("got %q", accepted)
	}
	filetest.ExpectResultRows(t, results, `4,"date:`, `6,"currency:`)
}
