package payments_test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/modules/internal/filetest"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/runtime/runtimetest"
)

const firstPayment = `{"recordType":"entry","transactionCode":"22","bank":"99000012","checkDigit":"3","account":"000731405","amount":1250.00,` +
	`"receiverId":"E-1001","receiver":"ANN LEE","trace":"990000010000001",` +
	`"company":"EXAMPLE WORKS","entryClass":"PPD","description":"PAYROLL","effectiveDate":"2027-03-31"}`

func callExample(t *testing.T, file string) runtime.Result {
	t.Helper()
	rt := runtimetest.New(t)
	if _, err := rt.Channels().Put(t.Context(), "example", filetest.LoadSettings(t)); err != nil {
		t.Fatal(err)
	}
	result, err := rt.Call(t.Context(), "example", runtime.Message{Document: []byte(file)})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestOnlyEntriesArePayments(t *testing.T) {
	for _, lineBreak := range []string{"\n", "\r\n", ""} {
		result := callExample(t, strings.ReplaceAll(filetest.ReadFile(t, "payments.ach"), "\n", lineBreak))
		payments := strings.Split(strings.TrimSpace(string(result.Document)), "\n")
		if len(payments) != 3 || payments[0] != firstPayment || result.Registers["called.records"] != "3" {
			t.Errorf("line break %q: got %q (%s), expected three payments, starting with %s", lineBreak, payments, result.ErrorDetail, firstPayment)
		}
	}
}

func TestTruncatedOrAlteredFileFails(t *testing.T) {
	original := filetest.ReadFile(t, "payments.ach")
	for expected, file := range map[string]string{
		"ends without the fileControl":        strings.Join(strings.SplitAfter(original, "\n")[:6], ""),
		"batchControl.totalCredit is 2237.45": strings.Replace(original, "0000125000", "0000925000", 1),
		"batchControl.totalDebit is 0.00":     strings.Replace(original, "\n622", "\n627", 1),
		"batchControl.entryHash":              strings.Replace(original, "99000012", "99000013", 1),
	} {
		if result := callExample(t, file); result.Succeeded() || !strings.Contains(result.ErrorDetail, expected) {
			t.Errorf("got %v %q, expected a failure with %q", result.Edges, result.ErrorDetail, expected)
		}
	}
}

func TestRejectedPaymentCanBeCorrected(t *testing.T) {
	accepted, results := filetest.EmitFile(t, strings.Replace(filetest.ReadFile(t, "payments.ach"), "ANN LEE", "       ", 1))
	if len(accepted) != 2 {
		t.Errorf("accepted %q, expected two payments", accepted)
	}
	filetest.ExpectResultRows(t, results, "3,receiver: is required")

	result := callExample(t, strings.Replace(results, "E-1001,,", "E-1001,ANN LEE,", 1))
	if actual := strings.TrimSpace(string(result.Document)); actual != firstPayment {
		t.Errorf("got %s (%v), expected %s", actual, result.Registers, firstPayment)
	}
}
