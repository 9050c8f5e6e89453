// Gateway is a channel that replies to the requests that the device channel has deferred.
package main

import (
	"encoding/json"
	"fmt"

	"github.com/sluice/sluice/guest-sdk/guest"
)

type reading struct {
	Device  string  `json:"device"`
	Celsius float64 `json:"celsius"`
}

// thermometers simulates real devices.
var thermometers = map[string]float64{"freezer-1": -21, "freezer-2": -18.5}

func init() { guest.Handle(replyWithReading) }

func main() {}

// replyWithReading may run twice, which is safe: a duplicate reply is delivered once.
func replyWithReading(c *guest.Context) (err error) {
	var r reading
	if err := json.Unmarshal(c.Document(), &r); err != nil {
		return fmt.Errorf("read the request: %w", err)
	}
	reply := guest.Reply{Service: c.Register("request.service"), ID: c.Register("request.id")}
	r.Celsius, reply.IsSuccess = thermometers[r.Device]
	if !reply.IsSuccess {
		reply.ErrorMessage = fmt.Sprintf("there is no device %q", r.Device)
		return c.Reply(reply)
	}
	reply.ContentType = "application/json"
	if reply.Data, err = json.Marshal(r); err != nil {
		return err
	}
	return c.Reply(reply)
}
