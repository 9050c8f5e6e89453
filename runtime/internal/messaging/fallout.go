package messaging

import (
	"context"
	"errors"
	"strings"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/internal/truncate"
	"github.com/sluice/sluice/runtime/model"
)

// maxFalloutRegisterBytes limits the total size of the registers that are stored with a rejected message.
const maxFalloutRegisterBytes = 16 << 10

// recordRejection stores s in the fallout queue if cause means that the message is invalid, and returns cause with the entry's ID.
// It commits immediately, since the error may fail the sender's run and discard its effects.
func (p *Producer) recordRejection(ctx context.Context, origin Origin, s *Submission, cause error) error {
	coded, ok := errors.AsType[*model.Error](cause)
	if !ok || (coded.Code != model.ErrInvalid && coded.Code != model.ErrInvalidDocument && coded.Code != model.ErrChannelNotFound) {
		return cause
	}
	channel, envelope := s.Channel, s.newEnvelope(origin)
	if s.target == nil {
		channel, envelope.SentTo = "", truncate.Text(s.Channel, abi.MaxNameBytes)
	}
	envelope.ContentType, envelope.Registers = truncate.Text(envelope.ContentType, abi.MaxNameBytes), sanitizeRegisters(envelope.Registers)
	id := storage.NewID()
	var batch storage.Batch
	batch.RejectMessage(id, channel, envelope, truncate.Text(cause.Error(), truncate.MaxErrorBytes), p.Store.Now())
	batch.EnforceQuota()
	if p.Store.Commit(ctx, &batch) != nil {
		// The sender still has the message, and needs cause more than the commit's error.
		return cause
	}
	return &model.Error{Code: coded.Code, Cause: coded.Cause, FalloutID: id.String()}
}

// sanitizeRegisters returns a truncated copy of registers, which may be malformed, that can be stored.
func sanitizeRegisters(registers abi.Registers) abi.Registers {
	sanitized, totalBytes := abi.Registers{}, 0
	for name, value := range registers {
		name, value = strings.ReplaceAll(truncate.Text(name, abi.MaxNameBytes), "=", "\uFFFD"), truncate.Text(value, 1<<10)
		totalBytes += len(name) + len(value)
		if totalBytes > maxFalloutRegisterBytes {
			break
		}
		sanitized[name] = value
	}
	return sanitized
}
