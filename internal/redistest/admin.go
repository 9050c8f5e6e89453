package redistest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

var background = context.Background()

// AdminClient returns a client for administrative commands.
func (s *Server) AdminClient() *redis.Client { return s.admin }

func (s *Server) runCommand(args ...any) {
	s.t.Helper()
	s.requireSuccess(fmt.Sprint("send ", args, " to"), s.admin.Do(background, args...).Err())
}

// replyContains reports whether the reply to the command in args contains text.
func (s *Server) replyContains(text string, args ...any) bool {
	return strings.Contains(fmt.Sprint(s.admin.Do(background, args...).Val()), text)
}

func (s *Server) waitUntil(description string, condition func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(waitTimeout); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.requireSuccess("set up", errors.New("timed out waiting for "+description))
		}
	}
}

func (s *Server) isMaster() bool {
	return s.process != nil && s.replyContains("role:master", "INFO", "replication")
}

func (s *Server) waitForReplica(replica *Server) {
	s.t.Helper()
	s.waitUntil("the replica to catch up", func() bool {
		return replica.replyContains("master_link_status:up", "INFO", "replication") && s.replyContains("state=online", "INFO", "replication")
	})
}
