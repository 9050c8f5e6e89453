package runtime_test

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"

	"github.com/sluice/sluice/runtime"
)

func TestRejectedRecordIsNotLoggedAsFailedMessage(t *testing.T) {
	t.Parallel()
	s, serverLog := newDiskFixture(t), new(bytes.Buffer)
	n := s.openNode(runtime.Config{Logger: slog.New(slog.NewTextHandler(serverLog, nil))})
	n.putImportChannel("")
	n.finishMessage("import", "sku,qty\na,1\nb,many\n")
	n.closeNow()
	expectEqual(s, "the failures in the log", strings.Count(serverLog.String(), `msg="a message failed"`), 0)
	expectEqual(s, "the files with rejected records in the log", strings.Count(serverLog.String(), `msg="a message has rejected records"`), 1)
}
