package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/sluice/internal/worker"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/client"
)

func (a *app) newWorkCommand() *cobra.Command {
	w := worker.Worker{MaxOutput: runtime.Limits{}.WithDefaults().Document}
	cmd := &cobra.Command{
		Use:   "work CHANNEL -- COMMAND [ARGUMENT]...",
		Short: "Run a command for each message of an external channel",
		Long: "Run a command for each message of an external channel.\n" +
			"The document is its standard input, and its standard output is the result.\n" +
			"The register order.customerId is $SLUICE_REGISTER_ORDER_CUSTOMERID, and the file\n" +
			"$SLUICE_REGISTERS has them all as JSON. Lines of name=value in the file\n" +
			"$SLUICE_RETURN become return.* registers.\n" +
			"Exit status 0 completes the job, 75 asks for a retry, and any other fails it.",
		Example: "  sluice work shout -- tr a-z A-Z",
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 1 || len(args) < 2 {
				return newUsageError(cmd, errors.New("give a channel, then --, then a command"))
			}
			if w.Concurrency < 1 {
				return newUsageError(cmd, errors.New("--concurrency must be at least 1"))
			}
			// A misspelt command would otherwise fail every message in the queue.
			_, err := exec.LookPath(args[1])
			return err
		},
		RunE: a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			ctx, restoreSignals := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer restoreSignals()
			w.Server, w.Channel, w.Command, w.Log = c.Workers(), args[0], args[1:], a.newLogger(slog.LevelInfo)
			defer context.AfterFunc(ctx, func() {
				restoreSignals() // A second signal terminates the process immediately.
				w.Log.Info("draining")
			})()
			return w.Run(ctx)
		}),
	}
	cmd.Flags().IntVar(&w.Concurrency, "concurrency", 1, "the maximum number of concurrent jobs")
	cmd.Flags().Var(sizeFlag{&w.MaxOutput}, "max-output", "the maximum size of the command's output for one job")
	return cmd
}
