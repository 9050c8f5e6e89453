package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sluice/sluice/guest-sdk/guest"
)

// cachedSecrets holds the values that "secrets cache" has read.
var cachedSecrets = map[string]string{}

// useSecret runs "secrets ACTION NAME [TARGET]".
func useSecret(c *guest.Context, action, arguments string) (output string, err error) {
	name, target, _ := strings.Cut(arguments, " ")
	switch action {
	case "print":
		return c.Secret(name), nil
	case "cache":
		cachedSecrets[name] = c.Secret(name)
		return "", nil
	case "print-cached":
		return cachedSecrets[name], nil
	case "emit-cached":
		return "", c.Emit(target, []byte(cachedSecrets[name]))
	case "call-cached":
		return "", c.Call(target, []byte(cachedSecrets[name])).Err()
	case "log-cached":
		fmt.Println("value", cachedSecrets[name])
		return "", errors.New("value " + cachedSecrets[name])
	case "require":
		if c.Secret(name) == "" {
			return "", errors.New("the secret is not set")
		}
		return "", nil
	case "poll":
		for range 50 {
			if _, err := c.HTTP(guest.HTTPRequest{URL: target, Header: map[string][]string{"Authorization": {c.Secret(name)}}}); err != nil {
				return "", err
			}
			retained = [][]byte{make([]byte, 200_000)}
		}
		return "", nil
	default:
		return "", errors.New("unknown secrets action " + action)
	}
}
