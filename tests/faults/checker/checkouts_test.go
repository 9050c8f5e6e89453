package checker

import "testing"

func TestCheckReportsCheckoutViolations(t *testing.T) {
	for name, test := range map[string]struct {
		change   func(*History, *Checkout)
		expected Kind
	}{
		"none":               {func(*History, *Checkout) {}, ""},
		"lost notification":  {func(_ *History, order *Checkout) { order.Pending = nil }, NotificationLost},
		"taken and pending":  {func(_ *History, order *Checkout) { order.Pending = order.Sent }, NotificationTwice},
		"later notification": {func(_ *History, order *Checkout) { order.AllowedResults = []string{Approved} }, WrongOutcome},
		"wrong total":        {func(h *History, _ *Checkout) { h.WarehouseState["reserved/A"] = "1" }, WrongState},
		"no compensation": {func(h *History, _ *Checkout) {
			h.WarehouseState = map[string]string{"reservation/o/x/0": "held", "reserved/A": "1"}
		}, WrongState},
	} {
		history := &History{
			WarehouseState: map[string]string{"reservation/o/x/0": "released", "reserved/A": "0"},
			Checkouts: []Checkout{{
				OrderID: "o", ItemCount: 1, Sent: []string{Withdrawn, Approved}, AllowedResults: []string{Withdrawn},
				Result: Withdrawn, Decision: Withdrawn, Pending: []string{Approved},
			}},
		}
		test.change(history, &history.Checkouts[0])
		var actual Kind
		for _, violation := range Check(history) {
			actual += violation.Kind
		}
		if actual != test.expected {
			t.Errorf("%s: got %q, expected %q", name, actual, test.expected)
		}
	}
}
