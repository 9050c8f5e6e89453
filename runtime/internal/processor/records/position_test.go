package records

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/processor"
)

// resumeFile processes file from position to its end, and returns the output, the added results rows and the counts.
func resumeFile(t *testing.T, r fileReader, file, position string) (output, results, counts string, err error) {
	t.Helper()
	r = r.withBatchSize(8)
	for next := []byte(position); next != nil; {
		task := &processor.Task{Host: r, Body: processor.Document{Bytes: []byte(file)}, MediaType: "text/plain; charset=ISO-8859-1", Position: next, Limits: testLimits}
		result := r.Run(abi.StepProcess, task)
		if result.Err != nil {
			return "", "", "", result.Err
		}
		output, results, next = output+string(task.Body.Bytes), results+string(result.RecordBatch.ResultRows), result.RecordBatch.NextPosition
		counts = fmt.Sprint(result.RecordBatch.RecordCount, result.RecordBatch.RejectedCount)
	}
	return output, results, counts, nil
}

// The positions were written by the release of store format 1, which read each file as UTF-8 whatever its charset.
func TestFormat1PositionResumes(t *testing.T) {
	for _, c := range []struct{ settings, file, position, output, resultsPrefix, counts string }{
		{
			settings: orderSettings, file: "sku,qty\na,1\nb,x\nZoë,3\nd,y\n",
			position: `{"version":1,"offset":16,"line":4,"records":2,"rejected":1,"columns":1273565831,"errors":["line 3: qty: \"x\" is not a number"]}`,
			output:   `{"sku":"Zoë","qty":3,"price":null,"due":null}` + "\n", resultsPrefix: "d,y,5,", counts: "4 2",
		},
		{
			settings: paymentSettings, file: byteOrderMark + "001Al    000100\n002Bo    0x0200\n003Zoë   000300\n004Di    0004\n005Ed    000500\n",
			position:      `{"version":1,"offset":35,"line":3,"records":2,"rejected":1,"columns":3759805145,"errors":["line 2: sum: \"0x0200\" is not a number"]}`,
			output:        `{"id":"003","name":"Zoë","sum":3.00,"note":""}` + "\n" + `{"id":"005","name":"Ed","sum":5.00,"note":""}` + "\n",
			resultsPrefix: "'004,Di,'0004,,4,", counts: "5 2",
		},
	} {
		output, results, counts, err := resumeFile(t, newFileReader(t, c.settings), c.file, c.position)
		assertEqual(t, "error", err, nil)
		assertEqual(t, "output", output, c.output)
		assertEqual(t, "start of the added results", results[:min(len(results), len(c.resultsPrefix))], c.resultsPrefix)
		assertEqual(t, "added results rows", strings.Count(results, "\r\n"), 1)
		assertEqual(t, "counts", counts, c.counts)
	}
}

func TestFormat1PositionWithWrongHeaderRequiresRestart(t *testing.T) {
	const position = `{"version":1,"offset":33,"line":5,"records":2,"rejected":0,"columns":368208846}`
	_, _, _, err := resumeFile(t, newFileReader(t, "{}"), "# of items,name\n1,Ann\n2,Bob\n3,Cy\n4,Di\n5,Ed\n", position)
	assertContains(t, fmt.Sprint(err), "redrive it with restart")
}
