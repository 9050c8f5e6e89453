package directory

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/runtime"
)

const (
	resultSuffix      = ".result"
	resultsFileSuffix = ".results.csv"
	errorSuffix       = ".error"

	// A message's status is read again after a tenth of the time that it has been watched, within these bounds.
	minPollInterval = 100 * time.Millisecond
	maxPollInterval = 30 * time.Second
)

// archiver moves each emitted file to doneDirectory or failedDirectory when its message has an outcome.
type archiver struct {
	Config
	*spool
	rt *runtime.Runtime
	// schedules has an entry for each message that had no outcome at its last poll.
	schedules map[string]pollSchedule
}

type pollSchedule struct{ first, next time.Time }

// run archives files until ctx ends or an error occurs.
func (a *archiver) run(ctx context.Context) error {
	for {
		start := time.Now()
		if err := a.pollMessages(ctx); err != nil {
			return err
		}
		// The second term bounds the share of time that listing a large backlog takes.
		if !backoff.Sleep(ctx, max(minPollInterval, min(time.Since(start), time.Second))) {
			return ctx.Err()
		}
	}
}

// pollMessages reads the statuses that are due, and archives the files of finished messages.
func (a *archiver) pollMessages(ctx context.Context) error {
	entries, err := a.listNames(a.emittedDirectory)
	if err != nil {
		return err
	}
	previous := a.schedules
	a.schedules = make(map[string]pollSchedule, len(previous))
	for _, entry := range entries {
		schedule, now := previous[entry], time.Now()
		if !schedule.next.After(now) {
			if err := cmp.Or(ctx.Err(), a.archiveIfFinished(ctx, entry)); err != nil {
				return err
			}
			schedule.first = cmp.Or(schedule.first, now)
			schedule.next = now.Add(min(now.Sub(schedule.first)/10, maxPollInterval))
		}
		a.schedules[entry] = schedule
	}
	return nil
}

// archiveIfFinished archives the file in entry, a subdirectory of emittedDirectory, if its message has an outcome.
func (a *archiver) archiveIfFinished(ctx context.Context, entry string) error {
	directory := path.Join(a.emittedDirectory, entry)
	id, emittedSize, _ := strings.Cut(entry, "_")
	name, err := a.findFile(directory)
	if name == "" {
		return err
	}
	status, err := a.rt.Status(ctx, id)
	switch {
	case errors.Is(err, runtime.ErrNotFound) && !a.matchesPattern(name):
		return nil // The message may be in the store of another server that reads this directory.
	case errors.Is(err, runtime.ErrNotFound), errors.Is(err, runtime.ErrDamaged):
		status = runtime.Status{State: runtime.Failed, ErrorDetail: fmt.Sprintf("the file was emitted, but its outcome is unknown: %v", err)}
	case err != nil || !status.State.Final():
		return err
	}
	info, err := a.Lstat(path.Join(directory, name))
	if err != nil {
		return ignoreNotExist(err)
	}
	if strconv.FormatInt(info.Size(), 10) != emittedSize {
		status.ErrorDetail = fmt.Sprintf("the file changed after it was read: it has %d bytes, but its message (%s) had %s. Raise minAge, or use a marker", info.Size(), status.State, emittedSize)
		status.State = runtime.Failed
	}
	destination, attachments := doneDirectory, map[string]io.Reader{}
	if status.State != runtime.Succeeded {
		destination, attachments[errorSuffix] = failedDirectory, strings.NewReader(cmp.Or(status.ErrorDetail, string(status.State))+"\n")
	}
	if len(status.Document) > 0 {
		attachments[resultSuffix] = bytes.NewReader(status.Document)
	}
	for suffix, ref := range map[string]string{resultSuffix: status.DocumentRef, resultsFileSuffix: status.PayloadRef} {
		if ref == "" {
			continue
		}
		// A message that was purged before its outcome was read has no payloads.
		if payload, err := a.rt.Outcomes().Payload(ctx, ref); err == nil {
			attachments[suffix] = payload
		} else if !errors.Is(err, runtime.ErrNotFound) {
			return err
		}
	}
	return a.archiveFile(directory, name, destination, id, attachments)
}

// archiveFile writes attachments, by suffix, and then moves the named file from directory to destination. The
// new name depends only on the arguments, so a repeat after a crash or on another node changes nothing.
func (s *spool) archiveFile(directory, name, destination, id string, attachments map[string]io.Reader) error {
	if err := s.MkdirAll(destination, directoryMode); err != nil {
		return err
	}
	archivedPath := path.Join(destination, formatArchivedName(name, id))
	for suffix, content := range attachments {
		if err := s.writeSynced(archivedPath+suffix, content); err != nil {
			return err
		}
	}
	if err := ignoreNotExist(s.Rename(path.Join(directory, name), archivedPath)); err != nil {
		return err
	}
	_ = s.Remove(directory) // The next poll removes it otherwise.
	return nil
}

// formatArchivedName inserts id before the extension of name, and shortens the result so that every suffix fits in a file name.
func formatArchivedName(name, id string) string {
	const maxNameBytes, maxExtensionBytes = 255 - len(resultsFileSuffix), 16
	extension := path.Ext(name)
	if len(extension) > maxExtensionBytes {
		extension = ""
	}
	stem, tail := strings.TrimSuffix(name, extension), "."+id+extension
	for stem != "" && len(stem)+len(tail) > maxNameBytes {
		_, size := utf8.DecodeLastRuneInString(stem)
		stem = stem[:len(stem)-size]
	}
	return stem + tail
}
