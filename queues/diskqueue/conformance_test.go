package diskqueue

import (
	"testing"

	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/queues/queuetest"
)

func TestConformance(t *testing.T) {
	queuetest.Run(t, func(t *testing.T) queues.Store { return openStore(t, t.TempDir()) })
}
