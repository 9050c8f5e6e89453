package records

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"testing"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/processor"
)

// BenchmarkFile is for profiling the processor alone. The published figures come from make bench.
func BenchmarkFile(b *testing.B) {
	file := []byte("sku,note,qty,price,due\n")
	for i := 0; len(file) < 8<<20; i++ {
		file = fmt.Appendf(file, "SKU-%06d,%s,%d,%d.%02d,2027-%02d-%02d\n", i, []string{"hex bolt M8", `"washer, zinc"`, "copper pipe 15 mm"}[i%3], i%500, i%900, i%100, 1+i%12, 1+i%28)
	}
	for name, settings := range map[string]string{
		"valid":   `{"fields": [{"name": "sku", "required": true}, {"name": "note"}, {"name": "qty", "type": "integer", "min": 0}, {"name": "price", "type": "decimal"}, {"name": "due", "type": "date"}]}`,
		"invalid": `{"fields": [{"name": "sku", "type": "integer"}]}`,
	} {
		b.Run(name, func(b *testing.B) {
			r := newFileReader(b, settings)
			b.SetBytes(int64(len(file)))
			for b.Loop() {
				for position := []byte{}; position != nil; {
					result := r.Run(abi.StepProcess, &processor.Task{Host: r, Body: processor.Document{Bytes: file}, Position: position, Limits: testLimits})
					assertEqual(b, "error", result.Err, nil)
					position = result.RecordBatch.NextPosition
				}
			}
		})
	}
	b.Run("encoding/csv", func(b *testing.B) {
		b.SetBytes(int64(len(file)))
		for b.Loop() {
			parser := csv.NewReader(bytes.NewReader(file))
			parser.ReuseRecord = true
			for err := error(nil); err == nil; {
				_, err = parser.Read()
			}
		}
	})
}
