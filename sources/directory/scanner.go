package directory

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
)

// claimRetryDelay is how long a file that could not be moved is left alone.
const claimRetryDelay = time.Minute

// ignoredNamePattern matches the files of unfinished transfers, editors' lock and backup files, and the hidden files of Windows.
var ignoredNamePattern = regexp.MustCompile(`(?i)\.(part|partial|filepart|tmp|temp|crdownload)$|^~\$|~$|^(thumbs\.db|desktop\.ini)$`)

// scanner finds and claims complete files.
type scanner struct {
	Config
	*spool
	// groupDirectory receives the claims.
	groupDirectory string
	logger         *slog.Logger
	observations   map[string]observation
}

// observation is a file's state at the last scan.
type observation struct {
	fs.FileInfo
	// unchangedSince is when this node first saw that state. A modification time can be set by the writer, or by another host's clock.
	unchangedSince time.Time
	notBefore      time.Time
	// wasOpen is true if a claim has found that a process has the file open for writing.
	wasOpen bool
}

func (o observation) matches(info fs.FileInfo) bool {
	return o.FileInfo != nil && os.SameFile(o.FileInfo, info) && o.Size() == info.Size() && o.ModTime().Equal(info.ModTime())
}

// listCompleteFiles scans the directory, and returns the names of the files that may be claimed, oldest first.
func (s *scanner) listCompleteFiles() (complete []string, err error) {
	names, err := s.listNames(".")
	if err := cmp.Or(s.checkIdentity(), err); err != nil {
		return nil, err
	}
	previous := s.observations
	s.observations = make(map[string]observation, len(previous))
	for _, name := range names {
		if !s.isCandidate(name) {
			continue
		}
		info, err := s.Lstat(name)
		if ignoreNotExist(err) != nil {
			return nil, err
		}
		if err != nil || info.IsDir() {
			continue
		}
		observed := previous[name]
		if !observed.matches(info) {
			observed = observation{FileInfo: info, unchangedSince: time.Now()}
		}
		s.observations[name] = observed
		_, hasMarker := slices.BinarySearch(names, name+s.Marker)
		if (s.Marker != "" && hasMarker || s.isOldEnough(observed)) && time.Until(observed.notBefore) <= 0 {
			complete = append(complete, name)
		}
	}
	slices.SortStableFunc(complete, func(a, b string) int { return s.observations[a].ModTime().Compare(s.observations[b].ModTime()) })
	return complete, nil
}

func (s *scanner) isCandidate(name string) bool {
	isMarker := s.Marker != "" && strings.HasSuffix(name, s.Marker)
	return s.matchesPattern(name) && !isMarker && !ignoredNamePattern.MatchString(name)
}

func (s *scanner) isOldEnough(observed observation) bool {
	return s.MinAge > 0 && time.Since(observed.unchangedSince) >= time.Duration(s.MinAge)
}

// claimFile moves the named file into a new claim, unless it is being written or has changed since the scan, which may be long ago.
func (s *scanner) claimFile(name string) error {
	observed, markerStamp := s.observations[name], s.getMarkerStamp(name, s.Marker)
	if markerStamp == "" && !s.isOldEnough(observed) {
		return nil
	}
	if observed.Mode().IsRegular() && s.isOpenForWriting(name) {
		if !observed.wasOpen {
			s.logger.Info("a file is still open for writing, and will be read when it is closed", "file", name)
		}
		observed.wasOpen = true
		s.observations[name] = observed
		return nil
	}
	// The time orders the claims. markerStamp lets any node remove this file's marker, and not that of a later file.
	claim := fmt.Sprintf("%020d_%s_%s", time.Now().UnixNano(), markerStamp, generateSuffix())
	directory := path.Join(s.groupDirectory, claim)
	if err := s.Mkdir(directory, directoryMode); err != nil {
		return err
	}
	info, err := s.Lstat(name)
	if err != nil || !observed.matches(info) {
		return ignoreNotExist(errors.Join(err, s.Remove(directory)))
	}
	err = s.Rename(name, path.Join(directory, name))
	if err == nil {
		return s.removeMarker(claim, name, s.Marker)
	}
	if ignoreNotExist(err) != nil {
		s.logger.Warn("a file cannot be moved, and will be retried", "file", name, "delay", claimRetryDelay, "error", err)
		observed.notBefore = time.Now().Add(claimRetryDelay)
		s.observations[name] = observed
	}
	return nil
}

// getMarkerStamp returns the modification time of the marker of the named file, or "" if there is none.
func (s *spool) getMarkerStamp(name, marker string) string {
	if marker == "" {
		return ""
	}
	info, err := s.Lstat(name + marker)
	if err != nil || info.IsDir() {
		return ""
	}
	return fmt.Sprint(info.ModTime().UnixNano())
}

// removeMarker removes the marker of the named file, if it is still the one that claim recorded.
func (s *spool) removeMarker(claim, name, marker string) error {
	if stamp := s.getMarkerStamp(name, marker); stamp == "" || !strings.Contains(claim, "_"+stamp+"_") {
		return nil
	}
	return ignoreNotExist(s.Remove(name + marker))
}
