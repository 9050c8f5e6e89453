package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/mattn/go-isatty"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
	"github.com/sluice/sluice/server/client"
)

func (a *app) newStatusCommand() *cobra.Command {
	var (
		wait  waitFlags
		input bool
	)
	cmd := a.newClientCommand("status ID", "Show a queued message's state and outcome", func(cmd *cobra.Command, c *client.Client, args []string) error {
		if input {
			return a.printInput(cmd.Context(), c, args[0])
		}
		if wait.isRequested() {
			return a.awaitStatus(cmd.Context(), c, args[0], wait.timeout)
		}
		status, err := c.Status(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		return a.printStatus(cmd.Context(), c, status)
	})
	wait.addFlags(cmd.Flags())
	cmd.Flags().BoolVar(&input, "input", false, "print the message as it was sent")
	cmd.MarkFlagsMutuallyExclusive("input", "wait")
	cmd.MarkFlagsMutuallyExclusive("input", "timeout")
	return cmd
}

func (a *app) printInput(ctx context.Context, c *client.Client, id string) error {
	item, err := c.Outcomes().Get(ctx, id)
	switch {
	case err != nil:
		return err
	case a.json:
		return printJSON(api.NewItem(item, api.EncodeReadable))
	case item.InputTruncated:
		// A part must not be mistaken for the document, as it would be in a pipe.
		return fmt.Errorf("the message keeps only the first %d of its input's %d bytes: add --json to see them", len(item.Input.Document), item.InputSize)
	case item.InputRef != "":
		return downloadPayload(ctx, c, item.InputRef, "-")
	}
	return a.printResult(runtime.Result{Document: item.Input.Document, Registers: item.Input.Registers})
}

func (a *app) newCancelCommand() *cobra.Command {
	return a.newResourceCommand("cancel ID", "Cancel a message that has not succeeded", func(ctx context.Context, c *client.Client, id string) error {
		return c.Cancel(ctx, id)
	})
}

type waitFlags struct {
	wait    bool
	timeout time.Duration
}

func (w *waitFlags) addFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&w.wait, "wait", false, "wait for the outcome and print it")
	flags.DurationVar(&w.timeout, "timeout", 0, "wait for the outcome for at most this long")
}

func (w *waitFlags) isRequested() bool { return w.wait || w.timeout != 0 }

// awaitStatus waits for a message's outcome and prints it. A zero timeout means no limit.
func (a *app) awaitStatus(ctx context.Context, c *client.Client, id string, timeout time.Duration) error {
	waitCtx := ctx
	if timeout != 0 {
		var cancel context.CancelFunc
		waitCtx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	status, err := awaitWithProgress(waitCtx, c, id)
	switch {
	case err == nil:
		return a.printStatus(ctx, c, status)
	case waitCtx.Err() != nil:
		return fmt.Errorf("no outcome within %s: continue waiting with sluice status --wait %s", timeout, id)
	}
	return err
}

const redrawInterval = 250 * time.Millisecond

// awaitWithProgress is like Await, but draws a progress bar for a record file if standard error is a terminal.
func awaitWithProgress(ctx context.Context, c *client.Client, id string) (runtime.Status, error) {
	if !isatty.IsTerminal(os.Stderr.Fd()) {
		return c.Await(ctx, id)
	}
	// The bar's errors are ignored, since a failure to draw must not end the wait.
	var bar *progressbar.ProgressBar
	status, err := c.Watch(ctx, id, redrawInterval, func(status runtime.Status) {
		progress := status.Progress
		if progress == nil {
			return
		}
		if bar == nil {
			bar = progressbar.NewOptions64(progress.Size, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetWidth(25),
				progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false))
		}
		_ = bar.Set64(progress.Read)
		bar.Describe(formatRecordCounts(progress))
	})
	if bar != nil {
		_ = bar.Clear()
	}
	return status, err
}

func formatRecordCounts(progress *runtime.Progress) string {
	return fmt.Sprintf("%d records, %d rejected", progress.Records, progress.Rejected)
}
