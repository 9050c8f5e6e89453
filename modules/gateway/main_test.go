package main

import (
	"reflect"
	"testing"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/guest-sdk/guesttest"
)

func TestRepliesWithReadingOrError(t *testing.T) {
	for document, expected := range map[string]guest.Reply{
		`{"device":"freezer-2"}`: {IsSuccess: true, Data: []byte(`{"device":"freezer-2","celsius":-18.5}`), ContentType: "application/json"},
		`{"device":"oven"}`:      {ErrorMessage: `there is no device "oven"`},
	} {
		expected.Service, expected.ID = "device", "7"
		message := guesttest.Message{Document: []byte(document), Registers: abi.Registers{"request.service": "device", "request.id": "7"}}
		if got := guesttest.Run(replyWithReading, message, guesttest.Channels{"device": nil}); !reflect.DeepEqual(got.Replies, []guest.Reply{expected}) {
			t.Errorf("%s: got %+v, expected %+v", document, got.Replies, expected)
		}
	}
}
