package storage

import (
	"context"
	"iter"

	"github.com/sluice/sluice/queues"
)

// ScanRecordsAfter yields the records whose keys start with prefix and sort after the key after. It ends at the first error.
func (s *TenantStore) ScanRecordsAfter(ctx context.Context, prefix, after string) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for request := (queues.ScanRequest{Prefix: prefix, After: after, Limit: 1024}); ; {
			page, err := s.driver.Scan(ctx, s.tenant, request)
			if err != nil {
				yield(Record{}, translateError(err))
			}
			if err != nil || len(page) == 0 {
				return
			}
			for _, record := range page {
				if !yield(record, nil) {
					return
				}
			}
			request.After = page[len(page)-1].Key
		}
	}
}
