package guest

import (
	"bytes"
	"time"

	"github.com/sluice/sluice/abi"
)

// StateOptions configure a write to the channel's state.
type StateOptions struct {
	// TTL, when positive, deletes the key after this long.
	TTL time.Duration
}

// State reads a key of the channel's state, including this run's uncommitted writes. The value is nil
// only if the key is absent. The channel needs allow.state.
func (c *Context) State(key string) ([]byte, error) {
	answer, err := c.doOperation(abi.OpStateGet, key, nil, nil)
	switch {
	case answer.Status == abi.StatusNotFound:
		return nil, nil
	case err != nil:
		return nil, err
	}
	return append([]byte{}, answer.Data...), nil
}

// SetState writes a key when this run succeeds, or at its next wait. If another message modifies a key
// that the run has read before then, the run restarts. If key was last read before a wait and has been
// modified since, SetState returns an error, and the run fails unless it reads the key again.
func (c *Context) SetState(key string, value []byte, options ...StateOptions) error {
	var list optionList
	for _, o := range options {
		list.addDuration(abi.OptionTTL, o.TTL)
	}
	_, err := c.doOperation(abi.OpStateSet, key, bytes.Clone(value), list)
	return err
}

// DeleteState removes a key, with the same isolation as SetState.
func (c *Context) DeleteState(key string) error {
	_, err := c.doOperation(abi.OpStateDelete, key, nil, nil)
	return err
}

// CompareAndSetState is SetState if the key holds expected, where nil means that it is absent.
func (c *Context) CompareAndSetState(key string, expected, value []byte, options ...StateOptions) (swapped bool, err error) {
	current, err := c.State(key)
	if err != nil || (current == nil) != (expected == nil) || !bytes.Equal(current, expected) {
		return false, err
	}
	err = c.SetState(key, value, options...)
	return err == nil, err
}
