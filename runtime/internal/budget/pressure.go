package budget

import (
	"context"
	"sync/atomic"
)

// pressureSignal is a context that is created on demand, and cancelled when memory comes under pressure.
type pressureSignal struct {
	current atomic.Pointer[cancellableContext]
}

type cancellableContext struct {
	context.Context
	cancel context.CancelFunc
}

func (s *pressureSignal) getContext() context.Context {
	for {
		if ctx := s.current.Load(); ctx != nil {
			return ctx
		}
		ctx, cancel := context.WithCancel(context.Background())
		if !s.current.CompareAndSwap(nil, &cancellableContext{ctx, cancel}) {
			cancel()
		}
	}
}

// fireIf costs one load while nothing waits for the signal.
func (s *pressureSignal) fireIf(isUnderPressure bool) {
	if isUnderPressure && s.current.Load() != nil {
		if ctx := s.current.Swap(nil); ctx != nil {
			ctx.cancel()
		}
	}
}

// GetUsedFraction returns how much of its limit the share b uses or, if that is more, how much of the node's limit all shares use.
func (b *Budget) GetUsedFraction() float64 {
	return max(float64(b.used.Load())/float64(b.limit.Load()), float64(b.parent.sharesUsed.Load())/float64(b.parent.limit.Load()))
}

// AfterPressure calls release on a new goroutine once a request would take GetUsedFraction of the share b past a half.
// It is for a cache that holds memory of b. After stop, release is not started.
func (b *Budget) AfterPressure(release func()) (stop func()) {
	stopShare, stopNode := context.AfterFunc(b.pressure.getContext(), release), context.AfterFunc(b.parent.pressure.getContext(), release)
	return func() {
		stopShare()
		stopNode()
	}
}

// signalPressure is called on a share before it acquires bytes.
func (b *Budget) signalPressure(bytes int64) {
	b.pressure.fireIf(b.used.Load()+bytes > b.limit.Load()/2)
	b.parent.pressure.fireIf(b.parent.sharesUsed.Load()+bytes > b.parent.limit.Load()/2)
}
