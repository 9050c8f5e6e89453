//go:build !linux

package diskqueue

import bolt "go.etcd.io/bbolt"

// releaseMappedPages does nothing: the operating system decides when to evict the pages.
func releaseMappedPages(*bolt.Tx) {}
