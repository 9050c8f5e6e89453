//go:build !unix

package redistest

import "os"

// There are no such signals here, so sending one fails the test.
var pauseSignal, resumeSignal os.Signal
