package guesttest

import (
	"bytes"
	"fmt"
	"maps"

	"github.com/sluice/sluice/abi"
)

// keyStatus is what a handler knows about a state key.
type keyStatus int

const (
	keyUnread keyStatus = iota
	keyRead
	// keyStale was modified during a wait, after the handler read it.
	keyStale
	// keyRejected is stale, and the handler has tried to write it.
	keyRejected
)

func (t *task) getState(key string) abi.Answer {
	if t.keyStatuses == nil {
		t.keyStatuses = map[string]keyStatus{}
	}
	t.keyStatuses[key] = keyRead
	return lookupValue(t.message.State, key)
}

func (t *task) changeState(request abi.Request) abi.Answer {
	key, isDeletion := request.Name, request.Op == abi.OpStateDelete
	if _, exists := t.message.State[key]; t.keyStatuses[key] >= keyStale && (exists || !isDeletion) {
		t.keyStatuses[key] = keyRejected
		return abi.Answer{Status: abi.StatusFailed, Error: newStaleWriteError(key).Error()}
	}
	t.storeValue(key, request.Data, isDeletion)
	return abi.Answer{}
}

// storeValue copies the state map before it writes, so that the committed map is not modified.
func (t *task) storeValue(key string, value []byte, isDeletion bool) {
	state := map[string][]byte{}
	maps.Copy(state, t.message.State)
	state[key] = bytes.Clone(value)
	if isDeletion {
		delete(state, key)
	}
	t.message.State = state
}

// applyConcurrentWrites performs Message.ConcurrentWrites, once.
func (t *task) applyConcurrentWrites() {
	for key, value := range t.message.ConcurrentWrites {
		current, exists := t.message.State[key]
		if t.keyStatuses[key] == keyRead && (exists == (value == nil) || !bytes.Equal(current, value)) {
			t.keyStatuses[key] = keyStale
		}
		t.storeValue(key, value, value == nil)
	}
	t.message.ConcurrentWrites = nil
}

// checkStaleWrites returns the error of a rejected write whose key the handler has not read since.
func (t *task) checkStaleWrites() error {
	for key, status := range t.keyStatuses {
		if status == keyRejected {
			return newStaleWriteError(key)
		}
	}
	return nil
}

func newStaleWriteError(key string) error {
	return fmt.Errorf("conflict on the state key %q: it was modified after this message read it, before a wait; read the key again before writing it", key)
}
