package main

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	goruntime "runtime"
	"runtime/metrics"
	"strconv"
	"time"

	"github.com/sluice/sluice/runtime"
)

const (
	linesChannel = "lines"
	linesHeader  = "sku,note,qty,price,due\n"
	// blockRows come to about 2 MB. Files repeat one such block.
	blockRows      = 40_000
	largeFileBytes = 200e6
	heapBytesLimit = 100e6
)

func init() {
	register(scenario{name: "records/parse", subject: callFile, peer: "encoding/csv", baseline: readFile, target: 0.5})
	register(scenario{name: "records/large", subject: func(e *env) round {
		f := newRecordFileFixture(e, true)
		f.reportHeap()
		return f.round(1, 10)
	}})
	for _, isValid := range []bool{true, false} {
		register(scenario{
			name:    map[bool]string{true: "records/scale/good", false: "records/scale/bad"}[isValid],
			subject: func(e *env) round { return newRecordFileFixture(e, isValid).round(1, 10) },
			peer:    "Sluice, in ten files", target: 0.91,
			baseline: func(e *env) round { return newRecordFileFixture(e, isValid).round(10, 1) },
		})
	}
}

// generateOrderLines generates a block of rows, the same on every run.
func generateOrderLines(isValid bool) (block []byte) {
	random := rand.New(rand.NewPCG(seed, 0))
	notes := []string{"hex bolt M8", `"washer, zinc"`, "copper pipe 15 mm", "Dichtung für Pumpe"}
	for range blockRows {
		qty := "many"
		if isValid {
			qty = strconv.Itoa(1 + random.IntN(500))
		}
		block = fmt.Appendf(block, "SKU-%06d,%s,%s,%d.%02d,2027-%02d-%02d\n", random.IntN(1e6), notes[random.IntN(len(notes))],
			qty, random.IntN(900), random.IntN(100), 1+random.IntN(12), 1+random.IntN(28))
	}
	return block
}

// recordFileFixture sends a channel files whose rows are all valid, or all invalid.
type recordFileFixture struct {
	*env
	rt      *runtime.Runtime
	block   []byte
	isValid bool
}

func putLines(e *env, rt *runtime.Runtime) {
	_, err := rt.Channels().Put(e.ctx, linesChannel, runtime.Settings{Processor: "csv", Records: &runtime.Records{Fields: []runtime.Field{
		{Name: "sku", Required: true}, {Name: "note"}, {Name: "qty", Type: "integer", Min: "1"}, {Name: "price", Type: "decimal"}, {Name: "due", Type: "date"},
	}}})
	e.check(err)
}

func newRecordFileFixture(e *env, isValid bool) recordFileFixture {
	rt := e.openRuntime(onDisk)
	putLines(e, rt)
	return recordFileFixture{e, rt, generateOrderLines(isValid), isValid}
}

func (f recordFileFixture) checkCounts(result runtime.Result, blocks int) error {
	expected, count := strconv.Itoa(blocks*blockRows), "called.rejected"
	if f.isValid {
		count = "called.accepted"
	}
	if result.Registers["called.records"] != expected || result.Registers[count] != expected {
		return fmt.Errorf("%s is not %s: %v %s", count, expected, result.Registers, result.ErrorDetail)
	}
	return nil
}

func callFile(e *env) round {
	f := newRecordFileFixture(e, true)
	file := append([]byte(linesHeader), f.block...)
	return e.newSerialRound(func(int) (runtime.Result, error) {
		return f.rt.Call(e.ctx, linesChannel, runtime.Message{Document: file})
	}, func(_ int, result runtime.Result) error {
		if lines := bytes.Count(result.Document, []byte("}\n")); lines != blockRows {
			return fmt.Errorf("the result has %d records, expected %d", lines, blockRows)
		}
		return f.checkCounts(result, 1)
	})
}

func readFile(e *env) round {
	file := append([]byte(linesHeader), generateOrderLines(true)...)
	return e.newSerialRound(func(int) (rows int, err error) {
		parser := csv.NewReader(bytes.NewReader(file))
		for parser.ReuseRecord = true; err == nil; rows++ {
			if _, err = parser.Read(); errors.Is(err, io.EOF) {
				return rows, nil
			}
		}
		return rows, err
	}, func(_, rows int) error {
		if rows != 1+blockRows {
			return fmt.Errorf("read %d rows, expected %d", rows, 1+blockRows)
		}
		return nil
	})
}

// emit streams a file in, and waits for its outcome.
func (f recordFileFixture) emit(blocks int) {
	parts := []io.Reader{bytes.NewReader([]byte(linesHeader))}
	for range blocks {
		parts = append(parts, bytes.NewReader(f.block))
	}
	id, err := f.rt.EmitFrom(f.ctx, linesChannel, io.MultiReader(parts...), -1, runtime.Message{})
	f.check(err)
	status, err := f.rt.Await(f.ctx, id)
	f.check(err)
	f.check(f.checkCounts(status.Result, blocks))
}

// round times count files as one operation.
func (f recordFileFixture) round(count, blocks int) round {
	return f.newSerialRound(func(int) (struct{}, error) {
		for range count {
			f.emit(blocks)
		}
		return struct{}{}, nil
	}, func(int, struct{}) error { return nil })
}

// reportHeap prints a row with the most that a large file adds to the heap, garbage included.
func (f recordFileFixture) reportHeap() {
	heap := func() float64 {
		reading := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
		metrics.Read(reading)
		return float64(reading[0].Value.Uint64())
	}
	goruntime.GC()
	before, peak, done := heap(), make(chan float64, 1), make(chan struct{})
	go func() {
		for maximum := before; ; maximum = max(maximum, heap()) {
			select {
			case <-done:
				peak <- maximum
				return
			case <-time.After(time.Millisecond):
			}
		}
	}()
	blocks, start := largeFileBytes/len(f.block)+1, time.Now()
	func() {
		defer close(done)
		f.emit(blocks)
	}()
	added := <-peak - before
	printFigure("records/large/memory", fmt.Sprintf("%d MB file in %s: heap %+.1f MB at most", blocks*len(f.block)/1e6, roundToThreeDigits(time.Since(start)), added/1e6),
		"under 100 MB", added < heapBytesLimit)
}
