package runtime

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/sluice/sluice/runtime/internal/backup"
	"github.com/sluice/sluice/runtime/internal/catalog/keyring"
	"github.com/sluice/sluice/runtime/internal/storage"
)

// BackupReader reads a complete backup, in the format that Restore takes. It must be closed.
type BackupReader struct {
	Summary BackupSummary
	// Size is the number of bytes to read.
	Size int64

	file *os.File
}

// Read implements io.Reader.
func (r *BackupReader) Read(p []byte) (int, error) { return r.file.Read(p) }

// Close deletes the temporary file.
func (r *BackupReader) Close() error {
	return errors.Join(r.file.Close(), os.RemoveAll(r.file.Name()))
}

// CreateBackup copies every tenant of a disk store as it is at one instant, while the runtime keeps working. The copy is
// a temporary file in the store's directory, so a slow reader delays nothing. On another store it fails with ErrConflict.
func (rt *Runtime) CreateBackup(ctx context.Context) (*BackupReader, error) {
	n := rt.node
	return rt.withDefaultTenant().runOperation(func() (*BackupReader, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(n.awaiting, cancel)()
		reader := new(BackupReader)
		err := n.store.ReadSnapshot(ctx, func(snapshot *storage.Client) error { return n.writeBackup(ctx, snapshot, reader) })
		if err == nil {
			return reader, nil
		}
		if reader.file != nil {
			err = errors.Join(err, reader.Close())
		}
		return nil, err
	})
}

func (n *node) writeBackup(ctx context.Context, snapshot *storage.Client, reader *BackupReader) error {
	source, err := keyring.Load(n.config.SecretKey, n.store.SecretKeyPath())
	if err != nil {
		return err
	}
	if reader.file, err = os.CreateTemp(filepath.Dir(n.store.SecretKeyPath()), "backup-"); err != nil {
		return ErrUnavailable.Errorf("cannot create the backup's temporary file: %w", err)
	}
	_ = os.Remove(reader.file.Name()) // This leaves nothing behind after a crash. It fails on Windows, where Close removes the file.
	reader.Summary, err = backup.WriteSnapshot(ctx, snapshot, reader.file, source)
	if _, isFileError := errors.AsType[*os.PathError](err); isFileError {
		return ErrStoreFull.Errorf("cannot write the backup's temporary file (%w): free disk space in the store's directory", err)
	} else if err != nil {
		return err
	}
	if reader.Size, err = reader.file.Seek(0, io.SeekCurrent); err == nil {
		_, err = reader.file.Seek(0, io.SeekStart)
	}
	return err
}
