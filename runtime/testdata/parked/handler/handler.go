// Package handler is the code of the guests whose parked messages the stored format fixtures hold.
package handler

import (
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
)

const waitTimeout = 50 * 365 * 24 * time.Hour

var initTime = time.Now()

// New returns a handler that emits its random and time values to the channel "before", parks as its
// document says, and returns "VALUES|VALUE READ BEFORE PARKING|ANSWER". draw supplies one of the values.
func New(draw func() uint64) guest.Handler {
	return func(c *guest.Context) error {
		scenario := string(c.Document())
		values := c.Register("sys.id")
		for _, value := range []uint64{draw(), rand.Uint64(), uint64(initTime.UnixNano()), uint64(time.Now().UnixNano())} {
			values += " " + strconv.FormatUint(value, 10) //nolint:modernize // The stored fixtures were built from this source.
		}
		if err := c.Emit("before", []byte(values)); err != nil {
			return err
		}
		read, err := prepare(c, scenario)
		if err != nil {
			return err
		}
		answer, err := park(c, scenario)
		if err != nil {
			return err
		}
		c.SetDocument([]byte(values + "|" + string(read) + "|" + string(answer)))
		if scenario == "state" {
			return c.SetState("balance", append(read, answer...))
		}
		return nil
	}
}

func prepare(c *guest.Context, scenario string) (read []byte, err error) {
	switch scenario {
	case "set-state":
		return nil, c.SetState("balance", []byte("100"))
	case "state":
		return c.State("balance")
	case "sleep-loop":
		for range 3 {
			if err := c.Emit("ticks", nil); err != nil {
				return nil, err
			}
			time.Sleep(time.Second)
		}
	case "http":
		response, err := c.HTTP(guest.HTTPRequest{URL: c.Config("url"), Header: map[string][]string{"Authorization": {c.Secret("key")}}})
		return response.Body, err
	}
	return nil, nil
}

func park(c *guest.Context, scenario string) (answer []byte, err error) {
	switch scenario {
	case "set-state":
		return nil, nil
	case "request":
		result := c.Request("service", []byte("question"), guest.RequestOptions{Sync: true, Timeout: waitTimeout})
		return result.Document(), result.Err()
	case "sleep":
		const duration = 20 * time.Second
		start := time.Now()
		time.Sleep(duration)
		return strconv.AppendBool(nil, time.Since(start) >= duration), nil
	}
	answer, err = c.Wait("resume", c.Register("sys.id"), waitTimeout)
	if scenario == "http" {
		answer = strconv.AppendBool(append(answer, ' '), c.Secret("key") == "fixture-secret")
	}
	return answer, err
}
