package main

import (
	_ "embed"
	"maps"
	"testing"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/guesttest"
)

//go:embed request.json
var sample []byte

func TestDefersAndForwardsRequestToGateway(t *testing.T) {
	message := guesttest.Message{Document: sample, Registers: abi.Registers{abi.SysID: "7", abi.SysChannel: "device"}}
	got := guesttest.RunQueued(forwardToGateway, message, guesttest.Channels{"gateway": nil})
	expected := abi.Registers{"request.id": "7", "request.service": "device"}
	if got.Deferred != replyTimeout || len(got.Emitted) != 1 || !maps.Equal(got.Emitted[0].Registers, expected) {
		t.Errorf("got %+v, expected a deferral of %s and one emit with %v", got, replyTimeout, expected)
	}
}

func TestValidationRequiresDevice(t *testing.T) {
	for document, valid := range map[string]bool{string(sample): true, "{}": false, "freezer-2": false} {
		if got := guesttest.Validate(validate, guesttest.Message{Document: []byte(document)}, nil); (got.Err == nil) != valid {
			t.Errorf("%s: got the error %v, expected valid=%v", document, got.Err, valid)
		}
	}
}
