package groupcommit

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
)

var errClosed = errors.New("closed")

func TestQueueSplitsBatchesAtLimits(t *testing.T) {
	queue := Queue[int]{Limits: Limits{Count: 3, Size: 10}}
	for i, size := range []int{1, 1, 1, 4, 6, 20, 1} {
		if mustFlush := queue.Add(size, size); mustFlush != (i == 0) {
			t.Errorf("Add %d returned %t, expected %t", i, mustFlush, i == 0)
		}
	}
	var batches [][]int
	queue.Flush(func(batch []int) { batches = append(batches, slices.Clone(batch)) })
	if expected := [][]int{{1, 1, 1}, {4, 6}, {20}, {1}}; !reflect.DeepEqual(batches, expected) {
		t.Errorf("batches = %v, expected %v", batches, expected)
	}
	if !queue.Add(1, 1) {
		t.Error("Add to a flushed queue returned false, expected true")
	}
}

func TestGroupBatchesWithdrawsAndDrainsOnClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var batches [][]int
		unblock := make(chan struct{})
		group := NewGroup(Config{ClosedError: errClosed}, func(requests, results []int) {
			batches = append(batches, slices.Clone(requests))
			<-unblock
			copy(results, requests)
		})
		submit := func(ctx context.Context, request, expected int, expectedErr error) {
			go func() {
				if result, err := group.Submit(ctx, request, 0); result != expected || !errors.Is(err, expectedErr) {
					t.Errorf("Submit(%d) = %d, %v; expected %d, %v", request, result, err, expected, expectedErr)
				}
			}()
			synctest.Wait()
		}
		ctx, cancel := context.WithCancel(t.Context())
		submit(context.Background(), 1, 1, nil)
		submit(t.Context(), 2, 2, nil)
		submit(ctx, 3, 0, context.Canceled)
		submit(t.Context(), 4, 4, nil)
		cancel()
		go group.Close()
		synctest.Wait()
		submit(t.Context(), 5, 0, errClosed)
		close(unblock)
		synctest.Wait()
		if expected := [][]int{{1}, {2, 4}}; !reflect.DeepEqual(batches, expected) {
			t.Errorf("batches = %v, expected %v", batches, expected)
		}
	})
}

func TestGroupReturnsEachSubmitterItsOwnResult(t *testing.T) {
	group := NewGroup(Config{Limits: Limits{Count: 5}}, func(requests, results []int) { copy(results, requests) })
	var submitters sync.WaitGroup
	for submitter, ctx := range slices.Repeat([]context.Context{context.Background(), t.Context()}, 8) {
		submitters.Go(func() {
			for i := range 200 {
				request := submitter*1000 + i
				if result, err := group.Submit(ctx, request, 1); result != request || err != nil {
					t.Errorf("Submit(%d) = %d, %v", request, result, err)
				}
			}
		})
	}
	submitters.Wait()
	group.Close()
}
