package budget

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/runtime/model"
)

func checkAllReleased(t *testing.T, node *Budget) {
	t.Helper()
	if node.Used() != 0 || node.sharesUsed.Load() != 0 || node.buffers != (bufferUsage{}) {
		t.Errorf("used is %d, sharesUsed %d and buffers %+v, expected zeros", node.Used(), node.sharesUsed.Load(), node.buffers)
	}
}

func TestGrowRefusesPastQuotaWithoutAffectingOtherTenant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := New(128 * mib)
		busy, other := node.NewShare(), node.NewShare()
		// The tenant's limit is 96 MiB, so one regular and one oversize reservation fit.
		for range 2 {
			if err := busy.NewReservation(t.Context()).Grow(16 * mib); err != nil {
				t.Fatal(err)
			}
		}
		start := time.Now()
		if err := other.NewReservation(t.Context()).Grow(16 * mib); err != nil || time.Since(start) != 0 {
			t.Errorf("the other tenant got %v after %s, expected nil at once", err, time.Since(start))
		}
		if err := busy.NewReservation(t.Context()).Grow(16 * mib); !errors.Is(err, model.ErrBusy) || time.Since(start) != MaxWait {
			t.Errorf("the third reservation got %v after %s, expected %v after %s", err, time.Since(start), model.ErrBusy, MaxWait)
		}
		if err := busy.NewReservation(t.Context()).Grow(UnchargedBytes); err != nil || busy.Used() != 32*mib {
			t.Errorf("a small reservation got %v with %d bytes used, expected nil and %d", err, busy.Used(), 32*mib)
		}
	})
}

// Each request reserves its body in parts, as a chunked one does, and then needs an instance.
func TestPartialReservationsDoNotDeadlock(t *testing.T) {
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			const instanceBytes = 24 * mib
			random, node := rand.New(rand.NewPCG(seed, 0)), New(128*mib)
			shares := []*Budget{node.NewShare(), node.NewShare()}
			var requests sync.WaitGroup
			for range 60 {
				share, partCount, partBytes := shares[random.IntN(2)], 1+random.IntN(8), 1+random.Int64N(2*mib)
				requests.Go(func() {
					reservation := share.NewReservation(t.Context())
					defer reservation.Release()
					for range partCount {
						if err := reservation.Grow(partBytes); err != nil {
							t.Errorf("seed %d: Grow: %v", seed, err)
							return
						}
						time.Sleep(time.Millisecond)
					}
					if err := share.Acquire(t.Context(), instanceBytes); err != nil {
						t.Errorf("seed %d: Acquire: %v", seed, err)
						return
					}
					time.Sleep(time.Millisecond)
					share.Release(instanceBytes)
				})
			}
			requests.Wait()
			checkAllReleased(t, node)
		})
	}
}

func TestReadAllReturnsSourceUpToMaxBytes(t *testing.T) {
	const maxBytes = 100_001
	node := New(mib)
	share := node.NewShare()
	for _, length := range []int{0, 1, initialBufferBytes, UnchargedBytes + 1, maxBytes - 1, maxBytes, 2 * maxBytes} {
		source := make([]byte, length)
		_, _ = rand.NewChaCha8([32]byte{}).Read(source)
		for _, expectedBytes := range []int64{-1, 0, int64(length), int64(length) / 2, int64(length) + 9} {
			reservation := share.NewReservation(t.Context())
			got, err := reservation.ReadAll(iotest.HalfReader(bytes.NewReader(source)), expectedBytes, maxBytes)
			if expected := source[:min(length, maxBytes)]; err != nil || !bytes.Equal(got, expected) || reservation.Size() != int64(cap(got)) {
				t.Errorf("length %d, expectedBytes %d: got %d bytes in a buffer of %d, %d reserved and %v, expected the first %d bytes",
					length, expectedBytes, len(got), cap(got), reservation.Size(), err, len(expected))
			}
			reservation.Release()
		}
	}
	checkAllReleased(t, node)
}

func TestReadAllRefusesSourceLargerThanTenantLimit(t *testing.T) {
	for _, expectedBytes := range []int64{-1, 2 * mib} {
		reservation := New(mib).NewShare().NewReservation(t.Context())
		source := io.LimitReader(rand.NewChaCha8([32]byte{}), 2*mib)
		if _, err := reservation.ReadAll(source, expectedBytes, 16*mib); !errors.Is(err, model.ErrTooLarge) {
			t.Errorf("expectedBytes %d: got %v, expected %v", expectedBytes, err, model.ErrTooLarge)
		}
	}
}
