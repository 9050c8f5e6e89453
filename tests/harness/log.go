package harness

import (
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"
)

// Log is what one process has written to standard error.
type Log struct {
	mu   sync.Mutex
	text strings.Builder
	// updated is closed, and replaced, by each write.
	updated chan struct{}
	// ended is closed once the process has exited.
	ended chan struct{}
}

func newLog() *Log { return &Log{updated: make(chan struct{}), ended: make(chan struct{})} }

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.updated)
	l.updated = make(chan struct{})
	return l.text.Write(p)
}

func (l *Log) snapshot() (text string, updated <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String(), l.updated
}

func (l *Log) String() string {
	text, _ := l.snapshot()
	return text
}

// WaitForMatch waits until the log matches a regular expression, and returns the match and its groups.
func (l *Log) WaitForMatch(t testing.TB, pattern string) []string {
	t.Helper()
	expression, timeout := regexp.MustCompile(pattern), time.After(Timeout)
	for ended := false; ; {
		text, updated := l.snapshot()
		if match := expression.FindStringSubmatch(text); match != nil {
			return match
		}
		if ended {
			t.Fatalf("the process did not log %q", pattern)
		}
		select {
		case <-updated:
		case <-l.ended:
			ended = true
		case <-timeout:
			ended = true
		}
	}
}
