package messaging

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

const (
	idempotencyKeyPrefix = "once/"
	digestBytes          = 18
)

// IdempotencyRecord identifies an operation that may be retried. The stored record holds a digest
// of the operation's content, followed by its result. The zero value stores nothing and is never a duplicate.
type IdempotencyRecord struct {
	idempotencyKey string
	recordKey      string
	contentDigest  []byte
	ttl            time.Duration
}

// NewIdempotencyRecord returns the record for key within scope, or the zero value if key is empty. A retry must have the same content.
func NewIdempotencyRecord(scope, key string, content []byte) IdempotencyRecord {
	if key == "" {
		return IdempotencyRecord{}
	}
	keyDigest, contentDigest := sha256.Sum256([]byte(scope+"\x00"+key)), sha256.Sum256(content)
	return IdempotencyRecord{key, idempotencyKeyPrefix + base64.RawURLEncoding.EncodeToString(keyDigest[:digestBytes]), contentDigest[:digestBytes], model.DefaultIdempotencyTTL}
}

// newSubmitIdempotencyRecord scopes the key of a single message to its channel, so that each step of a job can use the same key.
func newSubmitIdempotencyRecord(key string, submissions []Submission) IdempotencyRecord {
	if key == "" {
		return IdempotencyRecord{}
	}
	scope, content := "emit/", sha256.New()
	for i := range submissions {
		s := &submissions[i]
		options := &s.Options
		if options.KeyAlone {
			continue
		}
		fmt.Fprintf(content, "%q %q %q %q %d %d", s.Channel, s.Message.ContentType, s.Message.Registers, options.OrderKey, options.EffectivePriority(), options.Delay)
		if s.documentDigest == nil {
			sum := sha256.Sum256(s.Message.Document)
			s.documentDigest = sum[:]
		}
		content.Write(s.documentDigest)
	}
	if first := &submissions[0]; first.IsRequest {
		scope = "request/" + first.Channel
	} else if len(submissions) == 1 {
		scope += first.Channel
	}
	record := NewIdempotencyRecord(scope, key, content.Sum(nil))
	record.ttl = cmp.Or(submissions[0].Options.IdempotencyTTL, record.ttl)
	return record
}

// Topic returns a wakeup topic that is unique to the record, or "" for the zero value.
func (r IdempotencyRecord) Topic() string { return r.recordKey }

// StageResult makes batch store result for later retries, or fail with a conflict if the record exists.
func (r IdempotencyRecord) StageResult(batch *storage.Batch, result string, now time.Time) {
	if r.idempotencyKey == "" {
		return
	}
	batch.ExpectVersion(r.recordKey, 0)
	batch.SetRecord(r.recordKey, append(bytes.Clone(r.contentDigest), result...), now.Add(r.ttl))
}

// LoadResult returns the original operation's result, or "" if there is none. The original commit may not have been
// replicated or synced yet, and a read does not wait for that, so LoadResult makes an empty commit before it returns a result.
func (r IdempotencyRecord) LoadResult(ctx context.Context, store *storage.TenantStore) (string, error) {
	result, err := r.readResult(ctx, store)
	if result == "" {
		return "", err
	}
	if err := store.Commit(ctx, new(storage.Batch)); err != nil {
		return "", err
	}
	return result, nil
}

func (r IdempotencyRecord) readResult(ctx context.Context, store *storage.TenantStore) (string, error) {
	if r.idempotencyKey == "" {
		return "", nil
	}
	stored, err := store.GetRecord(ctx, r.recordKey)
	if err != nil || stored.Version == 0 {
		return "", err
	}
	if result, isSameContent := bytes.CutPrefix(stored.Value, r.contentDigest); isSameContent {
		return string(result), nil
	}
	return "", model.ErrIdempotencyMismatch.Errorf("the idempotency key %.64q was used for a different message in the last 24 hours: use a new key for a new message", r.idempotencyKey)
}

// Commit commits batch and returns "". If the operation is a duplicate, it commits nothing and returns the original result.
func (r IdempotencyRecord) Commit(ctx context.Context, store *storage.TenantStore, batch *storage.Batch) (originalResult string, err error) {
	for {
		err := store.Commit(ctx, batch)
		if conflict, ok := errors.AsType[*storage.ConflictError](err); !ok || r.idempotencyKey == "" || conflict.Key != r.recordKey {
			return "", err
		}
		if result, err := r.readResult(ctx, store); result != "" || err != nil {
			return result, err
		}
		// The record expired between the commit and the read.
	}
}
