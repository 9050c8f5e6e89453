// Package backup copies a store's whole content to a file, and from there to an empty store of any kind.
//
// A file is the line "sluice backup 2", the line "secret key: FINGERPRINT", and then a gzip stream of
// storage.BackupItem values in encoding/gob. Format 1 has no second line, and holds secrets as plaintext.
package backup

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"encoding/gob"
	"errors"
	"io"
	"strings"

	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

const (
	signature   = "sluice backup "
	format1Line = signature + "1\n"
	format2Line = signature + "2\n"
	// keyLinePrefix starts a line for the operator. A restore finds the required keys in the records themselves.
	keyLinePrefix = "secret key: "
)

func countItem(s *model.BackupSummary, item *storage.BackupItem) {
	s.Bytes += int64(len(item.Body))
	if item.Queue == "" {
		s.Records++
	} else {
		s.Entries++
	}
}

type itemVisitor = func(*storage.BackupItem) error

// writeFile writes the items that export visits. If export fails, it omits the gzip trailer, so that the file is detected as truncated.
func writeFile(file io.Writer, keyFingerprint string, export func(itemVisitor) error) error {
	buffered := bufio.NewWriterSize(file, 1<<20)
	_, _ = buffered.WriteString(format2Line + keyLinePrefix + cmp.Or(keyFingerprint, "none") + "\n") // Flush reports an error.
	compressed, _ := gzip.NewWriterLevel(buffered, gzip.BestSpeed)                                   // The level is valid.
	encoder := gob.NewEncoder(compressed)
	if err := export(func(item *storage.BackupItem) error { return encoder.Encode(item) }); err != nil {
		return err
	}
	return errors.Join(compressed.Close(), buffered.Flush())
}

// readFile calls visit for each item in file, from the start.
func readFile(file io.ReadSeeker, visit itemVisitor) error {
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	buffered := bufio.NewReader(file)
	switch line, _ := buffered.ReadSlice('\n'); {
	case !strings.HasPrefix(string(line), signature):
		return model.ErrInvalid.Errorf("the file is not a backup: give one that sluice backup wrote")
	case string(line) == format2Line:
		if _, err := buffered.ReadSlice('\n'); err != nil {
			return newDamagedFileError(err)
		}
	case string(line) != format1Line:
		return model.ErrInvalid.Errorf("the backup is from a newer release of Sluice: upgrade")
	}
	compressed, err := gzip.NewReader(buffered)
	if err != nil {
		return newDamagedFileError(err)
	}
	for decoder := gob.NewDecoder(compressed); ; {
		var item storage.BackupItem
		if err := decoder.Decode(&item); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return newDamagedFileError(err)
		}
		if err := visit(&item); err != nil {
			return err
		}
	}
}

func newDamagedFileError(cause error) error {
	return model.ErrInvalid.Errorf("the backup is cut short or damaged (%s): copy it again", cause.Error())
}
