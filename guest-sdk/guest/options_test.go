package guest_test

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/internal/variadic"
)

// recordingTask records the effective value of each option of each operation.
type recordingTask struct {
	abi.Task
	options []map[string]any
}

func (t *recordingTask) Do(request abi.Request) (abi.Answer, error) {
	values := map[string]any{}
	for _, option := range request.Options {
		if !request.Op.Spec().AcceptsOption(option.Name) {
			return abi.Answer{}, errors.New("abi.Operations does not list the option " + option.Name + " of " + string(request.Op))
		}
		values[option.Name] = request.Option(option.Name)
	}
	values[abi.OptionPass] = request.Values(abi.OptionPass)
	t.options = append(t.options, values)
	return abi.Answer{}, nil
}

// assertMerged checks that operation sends the same options for a list of structs as for their variadic.Merge.
func assertMerged[T any](t *testing.T, operation func(*guest.Context, ...T) error, options ...T) {
	t.Helper()
	task := new(recordingTask)
	_, _, err := guest.Run(task, func(c *guest.Context) error {
		return errors.Join(operation(c, options...), operation(c, variadic.Merge(options)))
	})
	if err != nil {
		t.Fatal(err)
	}
	if actual, expected := task.options[0], task.options[1]; !reflect.DeepEqual(actual, expected) {
		t.Errorf("%T: got %v, expected %v", options, actual, expected)
	}
}

func TestOptionsAreMergedAsInTheRuntime(t *testing.T) {
	emit := guest.EmitOptions{Pass: []string{"order"}, ContentType: "text/plain", Priority: new(7), Delay: time.Second, OrderKey: "a", WaitForRoom: time.Second}
	override := guest.EmitOptions{Pass: []string{"card"}, Priority: new(0)}
	assertMerged(t, func(c *guest.Context, options ...guest.CallOptions) error { return c.Call("a", nil, options...).Err() },
		guest.CallOptions{Pass: []string{"order"}, Into: "a", Timeout: time.Second, ContentType: "text/plain"}, guest.CallOptions{Pass: []string{"card"}, Into: "b"})
	assertMerged(t, func(c *guest.Context, options ...guest.EmitOptions) error { return c.Emit("a", nil, options...) }, emit, override)
	assertMerged(t, func(c *guest.Context, options ...guest.RequestOptions) error {
		return c.Request("a", nil, options...).Err()
	},
		guest.RequestOptions{Sync: true, Timeout: time.Second, TTL: time.Second, Into: "a", EmitOptions: emit}, guest.RequestOptions{EmitOptions: override})
	assertMerged(t, func(c *guest.Context, options ...guest.NotifyOptions) error {
		return c.Notify("a", "key", nil, options...)
	},
		guest.NotifyOptions{All: true}, guest.NotifyOptions{TTL: time.Second})
	assertMerged(t, func(c *guest.Context, options ...guest.StateOptions) error { return c.SetState("key", nil, options...) },
		guest.StateOptions{TTL: time.Second}, guest.StateOptions{})
}
