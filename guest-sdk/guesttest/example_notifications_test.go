package guesttest_test

import (
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/guest-sdk/guesttest"
)

// A wait commits the notifications before it, so a later failure does not discard them.
func ExampleNotifyConfig() {
	approveOne := func(c *guest.Context) error {
		if c.Register(abi.SysKey) != "A-1" {
			return guest.ErrTimeout
		}
		c.SetDocument([]byte(`"yes"`))
		return nil
	}
	result := guesttest.RunQueued(func(c *guest.Context) error {
		for _, order := range []string{"A-1", "A-2"} {
			data, err := c.Wait("approval", order, 72*time.Hour)
			fmt.Printf("%q %t %v\n", data, errors.Is(err, guest.ErrTimeout), c.Notify("seen", order, nil))
		}
		fmt.Println(c.Notify("unknown", "", nil) != nil, c.Call("nested", nil).Edges())
		return errors.New("out of stock")
	}, guesttest.Message{}, guesttest.Channels{
		guesttest.NotifyConfig("approval"): approveOne,
		guesttest.NotifyConfig("seen"):     nil,
		"nested": func(c *guest.Context) error {
			_, err := c.Wait("approval", "A-1", time.Hour)
			return err
		},
	})
	fmt.Println(result.Waits, result.Notified)
	// Output:
	// "\"yes\"" false <nil>
	// "" true <nil>
	// true [fail_operation]
	// [{approval A-1 72h0m0s} {approval A-2 72h0m0s}] [{seen A-1 [] 0s false}]
}
