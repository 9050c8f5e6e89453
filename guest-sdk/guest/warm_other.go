//go:build !wasip1

package guest

// warmAllocator does nothing outside a module, where no memory snapshot is taken.
func warmAllocator() {}
