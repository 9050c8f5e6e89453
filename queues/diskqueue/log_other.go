//go:build !linux

package diskqueue

import (
	"errors"
	"os"
)

func syncData(file *os.File) error { return file.Sync() }

func allocateFile(string, int64) error { return errors.ErrUnsupported }

// measureFreeBytes returns 0, for unknown, so every commit is written to the bbolt file directly.
func measureFreeBytes(*os.File) uint64 { return 0 }
