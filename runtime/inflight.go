package runtime

import "sync/atomic"

var errClosed = ErrClosed.Errorf("the runtime is closed: send this request to another node, or retry after a restart")

// closedBit is set in inFlightCounter.count once no more operations may begin.
const closedBit = 1 << 62

// inFlightCounter counts the operations in progress, so that Close can wait for them.
type inFlightCounter struct {
	count *atomic.Int64
	// drained receives when count reaches zero after closeAndWait was called.
	drained chan struct{}
}

func newInFlightCounter() inFlightCounter {
	return inFlightCounter{count: new(atomic.Int64), drained: make(chan struct{}, 1)}
}

// tryBegin counts one operation, and returns false if the counter is closed.
func (c inFlightCounter) tryBegin() bool {
	if c.count.Add(1)&closedBit == 0 {
		return true
	}
	c.end()
	return false
}

func (c inFlightCounter) end() {
	if c.count.Add(-1) == closedBit {
		select {
		case c.drained <- struct{}{}:
		default:
		}
	}
}

// closeAndWait refuses new operations, and returns when the last one has ended.
func (c inFlightCounter) closeAndWait() {
	if c.count.Add(closedBit) != closedBit {
		<-c.drained
	}
}
