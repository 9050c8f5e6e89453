// Waiter waits and sleeps, and returns how many hours had passed after each.
package main

import (
	"errors"
	"strconv"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
)

func init() { guest.Handle(wait) }
func main() {}

func wait(c *guest.Context) error {
	start := time.Now()
	var hours []byte
	for _, d := range []time.Duration{24 * time.Hour, 0, 46 * time.Hour} {
		if d == 0 {
			time.Sleep(2 * time.Hour)
		} else if _, err := c.Wait("never", "key", d); !errors.Is(err, guest.ErrTimeout) {
			return errors.Join(errors.New("the wait did not time out"), err)
		}
		hours = append(strconv.AppendInt(hours, int64(time.Since(start).Round(time.Hour).Hours()), 10), ' ')
	}
	c.SetDocument(hours)
	return nil
}
