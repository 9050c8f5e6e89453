package guesttest_test

import (
	"reflect"
	"testing"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/guest-sdk/guesttest"
)

func TestRecordErrorsMakeTheOutcomePartial(t *testing.T) {
	reject := func(c *guest.Context) error { return c.RejectRecord(3, []byte(`{"qty":"x"}`), "qty: not a number") }
	result := guesttest.RunQueued(reject, guesttest.Message{}, nil)
	expected := []guesttest.Rejected{{Line: 3, Record: []byte(`{"qty":"x"}`), Reason: "qty: not a number"}}
	if !result.Took(abi.EdgePartial) || !reflect.DeepEqual(result.Rejected, expected) {
		t.Errorf("got the edges %v and %+v, expected %s and %+v", result.Edges, result.Rejected, abi.EdgePartial, expected)
	}
	nested := guesttest.Run(func(c *guest.Context) error { return c.Call("rows", nil).Err() }, guesttest.Message{}, guesttest.Channels{"rows": reject})
	if nested.Err == nil {
		t.Error("got no error from RejectRecord in a callee")
	}
}
