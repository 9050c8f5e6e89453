package runtime_test

import (
	"bytes"
	"strconv"
	"testing"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/runtime"
)

func TestGoFunctionMayReuseBuffers(t *testing.T) {
	t.Parallel()
	emitted := newSink()
	n := newDiskFixture(t).openNode(runtime.Config{Functions: functions{"sink": emitted.newFunction(), "reuse": newFunction(func(c *guest.Context) error {
		clear(c.Document())
		var buffer bytes.Buffer
		for i := range 3 {
			buffer.Reset()
			buffer.WriteString(strconv.Itoa(i))
			if err := c.Emit("sink", buffer.Bytes()); err != nil {
				return err
			}
		}
		c.SetDocument(buffer.Bytes())
		clear(buffer.Bytes())
		return nil
	})}})
	input := []byte("input")
	result, err := n.rt.Call(t.Context(), "reuse", runtime.Message{Document: input})
	n.must(err)
	n.expectResult(result, "success", "2")
	expectEqual(t, "the caller's document", string(input), "input")
	emitted.expectDocuments(n, "sink", "0", "1", "2")
}
