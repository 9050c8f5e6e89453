package wasm

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

const (
	maxCacheBytes = 1 << 30
	maxCacheAge   = 30 * 24 * time.Hour
	entrySuffix   = ".compiled"
)

// diskCache stores each module's wazero cache in its own directory, so that entries can be deleted individually. It ignores
// maintenance errors, which at worst cause a recompilation.
type diskCache struct {
	dir string
	// needsPrune is true if an entry was used since the last prune.
	needsPrune atomic.Bool
}

func openDiskCache(dir string) (*diskCache, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the directory for compiled code: %w", err)
	}
	c := &diskCache{dir: dir}
	c.needsPrune.Store(true)
	return c, nil
}

// getEntryPath returns the directory for the module with this ModuleSpec.Hash.
func (c *diskCache) getEntryPath(hash string) string {
	return filepath.Join(c.dir, fmt.Sprintf("%x%s", sha256.Sum256([]byte(hash)), entrySuffix))
}

// hasEntry reports whether the module has an entry, which may be outdated or damaged.
func (c *diskCache) hasEntry(hash string) bool {
	_, err := os.Stat(c.getEntryPath(hash))
	return err == nil
}

func (c *diskCache) touch(entry string) {
	_ = os.Chtimes(entry, time.Time{}, time.Now())
	c.needsPrune.Store(true)
}

func (*diskCache) remove(entry string) { _ = os.RemoveAll(entry) }

// prune keeps the most recently loaded entries that fit in limit bytes.
func (c *diskCache) prune(limit int64) {
	dirEntries, _ := os.ReadDir(c.dir)
	var entries []fs.FileInfo
	for _, item := range dirEntries {
		if info, err := item.Info(); err == nil && strings.HasSuffix(item.Name(), entrySuffix) {
			entries = append(entries, info)
		}
	}
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, info := range entries {
		entry := filepath.Join(c.dir, info.Name())
		limit -= sumFileSizes(entry)
		if limit < 0 || time.Since(info.ModTime()) > maxCacheAge {
			c.remove(entry)
		}
	}
}

func sumFileSizes(dir string) (total int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			total += info.Size()
		}
		return nil
	})
	return total
}
