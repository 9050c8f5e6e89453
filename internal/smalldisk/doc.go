// Package smalldisk runs a test on a file system that it can fill. It needs Linux's user namespaces.
package smalldisk
