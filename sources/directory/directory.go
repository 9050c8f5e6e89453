// Package directory is a source that emits the files of a directory, and moves each to done/ or failed/ after its outcome.
//
// A file's location is its state, and each transition is one rename, so several nodes can share a directory and any can
// resume after a crash. A complete file moves to .sluice/claimed/TENANT/GROUP/CLAIM/, which gives it an identity apart from
// its name. The commit that stores its message stores CLAIM/SIZE as the group's position, and the file then moves to
// .sluice/emitted/TENANT/ID_SIZE/. Each pattern has its own group, so sources that share a directory do not contend for a position.
package directory

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/internal/fieldpath"
	"github.com/sluice/sluice/runtime"
)

const (
	defaultMinAge = 3 * time.Second
	// The directory is scanned twice in each MinAge, within these bounds.
	minScanInterval = 10 * time.Millisecond
	maxScanInterval = 500 * time.Millisecond
	// claimBatchSize is how many claims share one sync of the directory.
	claimBatchSize = 32
)

// Config describes the directory. A zero field takes its default.
type Config struct {
	// Path is the directory, which is created if its parent exists. Subdirectories are not read.
	Path string `json:"path"`
	// Pattern selects files by name, as in path.Match. Default "*".
	Pattern string `json:"pattern"`
	// MinAge is how long a file must be seen unchanged before it is read. Default 3s or, if Marker is set, never.
	MinAge runtime.Duration `json:"minAge" range:"1ns to 876000h"`
	// Marker is a suffix, such as ".ok". A file is read as soon as a file with its name and that suffix exists.
	Marker string `json:"marker"`
}

type source struct{ Config }

// New checks config, and returns its source. It does not access the directory.
func New(config Config) (runtime.Source, error) {
	config.Pattern = cmp.Or(config.Pattern, "*")
	_, patternErr := path.Match(config.Pattern, "")
	switch {
	case config.Path == "":
		return nil, runtime.ErrInvalid.Errorf("path is required: name the directory to read")
	case patternErr != nil || strings.Contains(config.Pattern, "/"):
		return nil, fieldpath.Wrap("pattern", runtime.ErrInvalid.Errorf("pattern is %.64q: use a pattern for a file's name, such as *.csv", config.Pattern))
	case strings.ContainsAny(config.Marker, `/\*?`):
		return nil, fieldpath.Wrap("marker", runtime.ErrInvalid.Errorf("marker is %.64q: use the suffix that follows a file's name, such as .ok", config.Marker))
	case config.MinAge < 0:
		return nil, fieldpath.Wrap("minAge", runtime.ErrInvalid.Errorf("minAge is negative: use a duration such as 3s"))
	case config.MinAge == 0 && config.Marker == "":
		config.MinAge = runtime.Duration(defaultMinAge)
	}
	return source{config}, nil
}

// matchesPattern reports whether the named file belongs to this source, and not to another that reads the same directory.
func (c *Config) matchesPattern(name string) bool {
	isMatch, _ := path.Match(c.Pattern, name) // New has checked the pattern.
	return isMatch
}

// getClaimGroup returns the name of the group that holds this source's new claims.
func (c *Config) getClaimGroup() string {
	digest := sha256.Sum256([]byte(c.Pattern))
	return fmt.Sprintf("%x", digest[:8])
}

// Run implements runtime.Source.
func (s source) Run(ctx context.Context, sink *runtime.Sink) error {
	files, err := openSpool(s.Path, sink.Runtime().TenantName())
	if err == nil {
		defer files.Close()
		group, groupCtx := errgroup.WithContext(ctx)
		group.Go(func() error { return s.emitFiles(groupCtx, files, sink) })
		group.Go(func() error { return (&archiver{Config: s.Config, spool: files, rt: sink.Runtime()}).run(groupCtx) })
		err = group.Wait()
	}
	return fmt.Errorf("reading the directory %s: %w", s.Path, err)
}

// emitFiles claims and emits complete files until ctx ends or an error occurs.
func (s source) emitFiles(ctx context.Context, files *spool, sink *runtime.Sink) error {
	emitter := newEmitter(s.Config, files, sink, s.getClaimGroup())
	scanner := &scanner{Config: s.Config, spool: files, groupDirectory: emitter.groupDirectory, logger: sink.Logger()}
	if err := files.MkdirAll(emitter.groupDirectory, directoryMode); err != nil {
		return err
	}
	interval := s.getScanInterval()
	for {
		// Earlier claims come first, since one may have left its marker behind.
		err := s.emitAllGroups(ctx, files, sink)
		if err == nil {
			err = claimAndEmit(ctx, scanner, emitter)
		}
		// After a conflict, another node is emitting the same claims.
		if err != nil && !errors.Is(err, runtime.ErrConflict) {
			return err
		}
		if !backoff.Sleep(ctx, interval) {
			return ctx.Err()
		}
	}
}

// emitAllGroups emits the matching claims of every group, which includes those that were made before the pattern was changed.
func (s source) emitAllGroups(ctx context.Context, files *spool, sink *runtime.Sink) error {
	groups, err := files.listNames(files.claimedDirectory)
	if err != nil {
		return err
	}
	for _, group := range groups {
		if err := newEmitter(s.Config, files, sink, group).emitClaims(ctx); err != nil {
			return err
		}
	}
	return nil
}

// claimAndEmit scans the directory once, and emits the files that are complete.
func claimAndEmit(ctx context.Context, scanner *scanner, emitter *emitter) error {
	names, err := scanner.listCompleteFiles()
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(names, claimBatchSize) {
		for _, name := range batch {
			if err := scanner.claimFile(name); err != nil {
				return err
			}
		}
		if err := emitter.emitClaims(ctx); err != nil {
			return err
		}
	}
	return nil
}

// getScanInterval returns half of MinAge, within the bounds. A source that waits only for markers has the longest interval.
func (s source) getScanInterval() time.Duration {
	if s.MinAge == 0 {
		return maxScanInterval
	}
	return min(max(time.Duration(s.MinAge)/2, minScanInterval), maxScanInterval)
}
