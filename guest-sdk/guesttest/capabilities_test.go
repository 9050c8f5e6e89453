package guesttest_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/guest-sdk/guesttest"
)

func TestCapabilitiesUseStubs(t *testing.T) {
	handler := func(c *guest.Context) error {
		response, sendErr := c.HTTP(guest.HTTPRequest{URL: c.Config("url"), Header: abi.Header{"Key": {c.Secret("key")}}})
		signed, signErr := c.HostCall("sign", response.Body)
		_, swapErr := c.CompareAndSetState("last", []byte("old"), fmt.Appendf(nil, "%d %s", response.Status, signed))
		if len(c.Document()) > 0 {
			return errors.New("no")
		}
		return errors.Join(sendErr, signErr, swapErr)
	}
	channels := guesttest.Channels{
		guesttest.HTTP: func(c *guest.Context) error {
			c.Return("status", "201")
			c.SetDocument([]byte(c.Register("http.method") + c.Register("http.url") + c.Register("http.header.key")))
			return nil
		},
		guesttest.HostFunction("sign"): func(c *guest.Context) error {
			c.SetDocument(fmt.Appendf(nil, "%s!", c.Document()))
			return nil
		},
	}
	for document, expected := range map[string]string{"": "201 GET/a/k!", "fail": "old"} {
		result := guesttest.Run(handler, guesttest.Message{
			Document: []byte(document), Config: map[string]string{"url": "/a"}, Secrets: map[string]string{"key": "/k"}, State: map[string][]byte{"last": []byte("old")},
		}, channels)
		if actual := string(result.State["last"]); actual != expected {
			t.Errorf("got %q and the error %v, expected %q", actual, result.Err, expected)
		}
	}
}

func TestWriteAfterWaitConflictsWithConcurrentWrite(t *testing.T) {
	handler := func(c *guest.Context) error {
		value, _ := c.State("k")
		_, _ = c.Wait("approval", "", time.Hour)
		if string(c.Document()) == "read again" {
			value, _ = c.State("k")
		}
		_ = c.SetState("k", append(value, '!'))
		return nil
	}
	for _, test := range []struct {
		document, concurrent, expected string
		isConflict                     bool
	}{{"", "new", "new", true}, {"read again", "new", "new!", false}, {"", "old", "old!", false}} {
		result := guesttest.RunQueued(handler, guesttest.Message{
			Document: []byte(test.document), State: map[string][]byte{"k": []byte("old")}, ConcurrentWrites: map[string][]byte{"k": []byte(test.concurrent)},
		}, guesttest.Channels{guesttest.NotifyConfig("approval"): nil})
		if string(result.State["k"]) != test.expected || strings.Contains(fmt.Sprint(result.Err), `state key "k"`) != test.isConflict {
			t.Errorf("%+v: got the value %q and the error %v", test, result.State["k"], result.Err)
		}
	}
}
