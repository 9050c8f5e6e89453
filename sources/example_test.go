package sources_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strconv"

	"github.com/sluice/sluice/queues/diskqueue"
	"github.com/sluice/sluice/runtime"
)

// outbox is a source whose rows never change once they are written. Its position is the number of rows that are stored.
type outbox struct {
	rows []string
	done chan<- struct{}
}

func (o outbox) Run(ctx context.Context, sink *runtime.Sink) error {
	cursor, err := sink.LoadCursor(ctx, "outbox")
	if err != nil {
		return err
	}
	storedCount, _ := strconv.Atoi(cursor.Position()) // The first position is "".
	for index := storedCount; index < len(o.rows); index++ {
		item := runtime.SourceItem{Message: runtime.Message{Document: []byte(o.rows[index])}, Position: strconv.Itoa(index + 1)}
		if err := cursor.Emit(ctx, item); err != nil {
			return err
		}
		fmt.Println("emitted", o.rows[index])
	}
	close(o.done)
	return nil
}

// A source that stores its position with each item emits every item once, across restarts.
func Example_customSource() {
	ctx := context.Background()
	directory, err := os.MkdirTemp("", "sluice")
	exitOnError(err)
	defer os.RemoveAll(directory)
	for _, rows := range [][]string{{"a", "b"}, {"a", "b", "c"}} {
		store, err := diskqueue.Open(directory)
		exitOnError(err)
		rt, err := runtime.Open(ctx, runtime.Config{Store: store})
		exitOnError(err)
		_, err = rt.Channels().Put(ctx, "orders", runtime.Settings{Processor: "external"})
		exitOnError(err)

		done := make(chan struct{})
		exitOnError(rt.StartSource("outbox", "orders", outbox{rows, done}))
		<-done
		exitOnError(rt.Close(ctx))
		fmt.Println("closed")
	}
	// Output:
	// emitted a
	// emitted b
	// closed
	// emitted c
	// closed
}

func exitOnError(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
