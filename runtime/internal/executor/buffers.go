package executor

import (
	"io"

	"github.com/sluice/sluice/runtime/internal/budget"
)

// bufferCharges is the memory that a run has charged to its tenant for documents outside its instance.
// Documents up to budget.UnchargedBytes are not charged.
type bufferCharges struct {
	// outputBytes is the charge for the step's output, and responseBytes for its latest HTTP response.
	outputBytes, responseBytes int64
}

// chargeOutput charges the document that the step wrote, which is allocated already. The tenant's
// next run then waits for memory if earlier results are still held, as for a client that reads slowly.
func (r *Run) chargeOutput() {
	if size := int64(len(r.task.Body.Bytes)); r.task.IsWritten && size > budget.UnchargedBytes {
		r.Budget.Charge(size)
		r.buffers.outputBytes += size
	}
}

func (r *Run) releaseBuffers() {
	r.Budget.Release(r.buffers.outputBytes + r.buffers.responseBytes)
	r.buffers = bufferCharges{}
}

// chargeResponse returns body as a reader that charges what it reads, and releases the previous response's charge.
// Like an instance that grows, it never waits: it fails with budget.ErrExhausted.
func (r *Run) chargeResponse(body io.Reader) io.Reader {
	r.Budget.Release(r.buffers.responseBytes)
	r.buffers.responseBytes = 0
	return &chargedResponse{body: body, run: r}
}

type chargedResponse struct {
	body      io.Reader
	run       *Run
	readBytes int64
}

func (c *chargedResponse) Read(p []byte) (int, error) {
	count, err := c.body.Read(p)
	c.readBytes += int64(count)
	if c.readBytes > budget.UnchargedBytes {
		charges := &c.run.buffers
		if err := c.run.Budget.TryAcquire(c.readBytes - charges.responseBytes); err != nil {
			return 0, err
		}
		charges.responseBytes = c.readBytes
	}
	return count, err
}
