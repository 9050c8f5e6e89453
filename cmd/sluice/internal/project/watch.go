package project

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	// watchInterval is the polling interval. Unlike file system notifications, polling works on shared and network mounts.
	watchInterval = 150 * time.Millisecond
	// rebundleInterval is the delay before a script that did not build is built again. The fix may be in any file that it imports.
	rebundleInterval = time.Second
)

// Watch builds s and calls onBuild immediately, and again each time the source has changed and then stayed the same for one
// watchInterval, until ctx is done. A change made during a build triggers another. Consecutive calls may have the same arguments.
func (s Source) Watch(ctx context.Context, onBuild func(code Code, diagnostics string, err error)) {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	var inputs []string
	var rebundle <-chan time.Time
	build := func() {
		var diagnostics strings.Builder
		code, err := s.Build(ctx, &diagnostics)
		rebundle = nil
		if err == nil {
			inputs = code.inputs
		} else if s.isScript() {
			rebundle = time.After(rebundleInterval)
		}
		onBuild(code, diagnostics.String(), err)
	}
	handled := s.statFiles(nil)
	build()
	for previous := handled; ; {
		select {
		case <-ctx.Done():
			return
		case <-rebundle:
			build()
			continue
		case <-ticker.C:
		}
		current := s.statFiles(inputs)
		if maps.Equal(current, previous) && !maps.Equal(current, handled) {
			handled = current
			build()
		}
		previous = current
	}
}

type fileStat struct{ size, modified int64 }

// statFiles returns the size and modification time of each source file and of inputs. It skips unreadable files: an editor may be
// replacing them, and the build reports any that it needs.
func (s Source) statFiles(inputs []string) map[string]fileStat {
	stats := map[string]fileStat{}
	addStat := func(path string) {
		if info, err := os.Stat(path); err == nil {
			stats[path] = fileStat{info.Size(), info.ModTime().UnixNano()}
		}
	}
	for _, path := range inputs {
		addStat(path)
	}
	root, _ := filepath.EvalSymlinks(s.Path)
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, _ error) error {
		switch {
		case entry == nil:
		case path != root && !isSource(entry.Name()):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case !entry.IsDir():
			addStat(path)
		}
		return nil
	})
	return stats
}

// isSource reports whether name is neither hidden, build output, installed packages nor an editor's backup.
func isSource(name string) bool {
	return !isHidden(name) && name != "target" && name != "node_modules" && !strings.HasSuffix(name, moduleSuffix) && !strings.HasSuffix(name, "~")
}
