package guest

import (
	"time"

	"github.com/sluice/sluice/abi"
)

// NotifyOptions configure Notify.
type NotifyOptions struct {
	// TTL overrides the TTL of the notify configuration.
	TTL time.Duration
	// All delivers the notification to every waiter on its key, not only the first.
	All bool
}

// Notify stores a notification when this run succeeds, or at its next wait.
func (c *Context) Notify(config, key string, data []byte, options ...NotifyOptions) error {
	var list optionList
	list.addText(abi.OptionKey, key)
	for _, o := range options {
		list.addDuration(abi.OptionTTL, o.TTL)
		list.addFlag(abi.OptionAll, o.All)
	}
	_, err := c.doOperation(abi.OpNotify, config, data, list)
	return err
}

// Wait takes the oldest notification on the key and returns its data, or else an
// error that matches ErrTimeout. It commits the effects so far. In a queued
// message it may last for days, and survives restarts.
func (c *Context) Wait(config, key string, timeout time.Duration) ([]byte, error) {
	var list optionList
	list.addText(abi.OptionKey, key)
	list.addText(abi.OptionTimeout, timeout.String())
	answer, err := c.doOperation(abi.OpWait, config, nil, list)
	return answer.Data, err
}
