// Fetch is a Sluice guest that posts its document to the URL in its config, and returns the response.
package main

import "github.com/sluice/sluice/guest-sdk/guest"

func init() { guest.Handle(handle) }

func main() {}

func handle(c *guest.Context) error {
	response, err := c.HTTP(guest.HTTPRequest{Method: "POST", URL: c.Config("url"), Body: c.Document()})
	c.SetDocument(response.Body)
	return err
}
