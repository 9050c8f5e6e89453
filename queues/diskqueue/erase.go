package diskqueue

import (
	"bytes"
	"context"
	"errors"
	"io"
	"path/filepath"
	"runtime/debug"
	"slices"
	"time"

	"github.com/sluice/sluice/queues"
)

const (
	secretKeyName  = "secret.key"
	eraseReadPages = 256
)

var (
	_ queues.KeyFileProvider = (*Store)(nil)
	_ queues.Eraser          = (*Store)(nil)
)

// SecretKeyPath implements queues.KeyFileProvider.
func (s *Store) SecretKeyPath() string { return filepath.Join(filepath.Dir(s.path), secretKeyName) }

// EraseDeleted implements queues.Eraser. It overwrites the log and every unused page with zeros, and blocks writes until it returns.
func (s *Store) EraseDeleted(ctx context.Context) error {
	for {
		if erased, err := s.tryErase(ctx); erased || err != nil {
			return err
		}
		time.Sleep(time.Millisecond)
	}
}

// tryErase returns false if an open read transaction may still use a freed page.
func (s *Store) tryErase(ctx context.Context) (erased bool, err error) {
	s.writeLock.Lock()
	defer s.writeLock.Unlock()
	if err := s.checkUsable(ctx); err != nil {
		return false, err
	}
	err = s.runWrite(func(tx *writeTx) {
		tx.requireCheckpoint()
		// After a failed sync, a crash could still need the log and the freed pages.
		tx.changed = tx.changed || s.lastWriteError.Load() != nil
	})
	if err != nil {
		return false, err
	}
	if err := s.releasePendingPages(); err != nil || s.db.Stats().PendingPageN > 0 {
		return false, err
	}
	if s.log != nil {
		if err := s.log.erase(); err != nil {
			return false, translateError(err)
		}
	}
	pages, err := s.verify()
	if err != nil {
		return false, err
	}
	return true, translateError(errors.Join(s.zeroUnusedPages(ctx, pages), s.file.Sync()))
}

// releasePendingPages frees the pages that no reader uses any more, which bbolt does when a write begins.
func (s *Store) releasePendingPages() (err error) {
	defer s.recoverFault(debug.SetPanicOnFault(true), &err)
	tx, err := s.db.Begin(true)
	if err != nil {
		return translateError(err)
	}
	return tx.Rollback()
}

// zeroUnusedPages includes the pages past the last one in use, where a failed write leaves data.
func (s *Store) zeroUnusedPages(ctx context.Context, pages []pageUse) error {
	isUnused := func(id int) bool { return id >= len(pages) || pages[id] != pageInUse }
	buffer, zeros := make([]byte, eraseReadPages*s.pageSize), make([]byte, s.pageSize)
	for id, count := firstDataPage, 0; ctx.Err() == nil; id += max(count, 1) {
		for count = 0; count < eraseReadPages && isUnused(id+count); {
			count++
		}
		offset := int64(id) * s.pageSize
		length, readErr := s.file.ReadAt(buffer[:int64(count)*s.pageSize], offset)
		// Writing only the pages that hold data keeps the holes of a sparse file, so this needs no disk space.
		for page := range slices.Chunk(buffer[:length], len(zeros)) {
			if !bytes.Equal(page, zeros[:len(page)]) {
				if _, err := s.file.WriteAt(zeros[:len(page)], offset); err != nil {
					return err
				}
			}
			offset += s.pageSize
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		} else if readErr != nil {
			return readErr
		}
	}
	return ctx.Err()
}
