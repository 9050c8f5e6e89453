// Script is a guest for tests. Its document is a list of commands, one a line.
package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
)

func init() { guest.Handle(run) }
func main() {}

var (
	retained  [][]byte
	spinCount int
	// lastRead is the value that read-state got, to which write-state adds one byte.
	lastRead []byte
)

func run(c *guest.Context) error {
	var output []string
	for line := range strings.Lines(string(c.Document())) {
		command, arguments, _ := strings.Cut(strings.TrimSpace(line), " ")
		result, err := runCommand(c, command, arguments)
		if err != nil {
			return err
		}
		if result != "" {
			output = append(output, result)
			c.SetDocument([]byte(strings.Join(output, "\n")))
		}
	}
	return nil
}

func runCommand(c *guest.Context, command, arguments string) (result string, err error) {
	first, second, _ := strings.Cut(arguments, " ")
	// A script for another channel has semicolons for line breaks.
	script := []byte(strings.ReplaceAll(second, ";", "\n"))
	pass := strings.Fields(c.Register("pass"))
	switch command {
	case "print":
		return arguments, nil
	case "get":
		return first + "=" + c.Register(first), nil
	case "set":
		c.SetRegister(first, second)
	case "random":
		return fmt.Sprint(rand.Uint64()), nil
	case "now":
		return fmt.Sprint(time.Now().UnixNano()), nil
	case "sleep":
		d, err := time.ParseDuration(first)
		time.Sleep(d)
		return "", err
	case "spin":
		for {
			spinCount++
		}
	case "exhaust-memory":
		for {
			retained = append(retained, make([]byte, 1<<20))
		}
	case "flood":
		for {
			fmt.Println("flood")
		}
	case "fail":
		return "", errors.New(arguments)
	case "retry-until":
		if c.Register("sys.attempt") != first {
			return "", guest.Retry(errors.New("not yet"))
		}
	case "call":
		result := c.Call(first, script, guest.CallOptions{Pass: pass, Into: c.Register("into")})
		return fmt.Sprintf("%s[%s]", strings.Join(result.Edges(), ","), result.Document()), nil
	case "must":
		return "", c.Call(first, script).Err()
	case "request":
		result := c.Request(first, script, guest.RequestOptions{Sync: true})
		return fmt.Sprintf("%s[%s]", strings.Join(result.Edges(), ","), result.Document()), nil
	case "defer":
		d, _ := time.ParseDuration(first)
		_, err = c.Defer(d)
		return "", err
	case "reply":
		return "", c.Reply(guest.Reply{Service: first, ID: c.Register("sys.id"), Data: script, IsSuccess: true})
	case "notify":
		key, data, _ := strings.Cut(second, " ")
		return "", c.Notify(first, key, []byte(data))
	case "wait":
		key, limit, _ := strings.Cut(second, " ")
		timeout, _ := time.ParseDuration(limit)
		data, err := c.Wait(first, key, timeout)
		if errors.Is(err, guest.ErrTimeout) {
			return "timed out", nil
		}
		return "got " + string(data), err
	case "secret":
		return fmt.Sprint(len(c.Secret(first))), nil
	case "secrets":
		return useSecret(c, first, second)
	case "fetch":
		response, err := c.HTTP(guest.HTTPRequest{URL: first + c.Secret("key")})
		return fmt.Sprintf("%d %s %s", response.Status, response.Header.Get("X-Count"), response.Body), err
	case "post":
		response, _ := c.HTTP(guest.HTTPRequest{Method: "POST", URL: first}) // The status is 0 without a response.
		return fmt.Sprint(response.Status), nil
	case "read-state":
		lastRead, err = c.State(first)
		return "", err
	case "write-state":
		return "", c.SetState(first, append(lastRead, '.'))
	case "try-write-state":
		return fmt.Sprint(c.SetState(first, append(lastRead, '.')) == nil), nil
	case "count":
		old, err := c.State(first)
		return fmt.Sprint(len(old)), errors.Join(err, c.SetState(first, append(old, '.')))
	case "map":
		for letter := range map[string]bool{"a": true, "b": true, "c": true, "d": true, "e": true, "f": true, "g": true, "h": true, "i": true} {
			result += letter
		}
		return result, nil
	case "forward":
		return "", c.Emit(first, c.Document())
	case "recurse":
		return "", c.Call(first, c.Document()).Err()
	case "emit":
		return "", c.Emit(first, script, guest.EmitOptions{Pass: pass})
	case "checkpoint":
		return "", c.Checkpoint()
	case "all", "race", "repeat", "start":
		return runConcurrently(c, command, arguments)
	case "steps":
		return runSteps(c, arguments)
	default:
		return "", errors.New("unknown command " + command)
	}
	return "", nil
}
