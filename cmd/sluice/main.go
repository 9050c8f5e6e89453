// Sluice is the server and its command-line client. docs/reference/cli.md is its manual.
package main

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	_ "time/tzdata" // Schedules name time zones, which Windows and small containers do not have.

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/sluice/internal/manifest"
	"github.com/sluice/sluice/server/api"
	"github.com/sluice/sluice/server/client"
)

// Exit statuses. 2 is unused, since Go exits with it on a panic.
const (
	exitError       = 1
	exitFailureEdge = 3
)

// errFailureEdge is returned by a command that has already printed a failed outcome.
var errFailureEdge = errors.New("the outcome is a failure")

// app holds the global flags.
type app struct {
	data   string
	server string
	tenant string
	caCert string
	json   bool
}

func main() {
	err := new(app).newRootCommand().Execute()
	if err == nil {
		return
	}
	if errors.Is(err, errFailureEdge) {
		os.Exit(exitFailureEdge)
	}
	if validationErrors, ok := errors.AsType[manifest.ValidationErrors](err); ok {
		for _, validationError := range validationErrors {
			fmt.Fprintln(os.Stderr, escapeError(validationError.String()))
		}
	}
	fmt.Fprintln(os.Stderr, "sluice:", escapeError(err.Error()))
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		printField("fallout", problem.FalloutID)
	}
	if opErr, ok := errors.AsType[*net.OpError](err); ok && opErr.Op == "dial" {
		fmt.Fprintln(os.Stderr, "Is the server running? Check its address, or start it.")
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		fmt.Fprintln(os.Stderr, "If a private authority signed the server's certificate, name its file with --ca-cert.")
	}
	os.Exit(exitError)
}

func (a *app) newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "sluice",
		Short:         "Run JavaScript, TypeScript and WebAssembly as message processors",
		Version:       getBuildVersion(),
		SilenceUsage:  true,
		SilenceErrors: true,
		// Suggestions span several lines, and errors are printed with line breaks escaped.
		DisableSuggestions: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			return errors.Join(rejectZeroFlags(cmd.Flags()), setFlagsFromEnvironment(cmd.Root().PersistentFlags()))
		},
	}
	root.SetFlagErrorFunc(newUsageError)
	flags := root.PersistentFlags()
	flags.StringVar(&a.data, "data", "", "the data `directory` (default ~/.sluice)")
	flags.StringVar(&a.server, "server", "", "the server's `URL` (default: the last server started on the data directory)")
	flags.StringVar(&a.tenant, "tenant", "", "the `tenant` for which the first token acts")
	flags.StringVar(&a.caCert, "ca-cert", "", "trust the certificate authorities in this PEM `file` instead of the system's")
	flags.BoolVar(&a.json, "json", false, "print JSON")
	root.AddCommand(a.newServeCommand(), a.newDeployCommand(), a.newCallCommand(), a.newEmitCommand(), a.newRequestCommand(), a.newReplyCommand())
	root.AddCommand(a.newCreateProjectCommand(), a.newBuildCommand(), a.newRunCommand(), a.newInspectCommand())
	root.AddCommand(a.newNotifyCommand(), a.newWaitCommand(), a.newNotificationCommand())
	root.AddCommand(a.newStatusCommand(), a.newDownloadCommand(), a.newCancelCommand(), a.newChannelCommand(), a.newQueueCommand(), a.newMessageCommand(), a.newWorkCommand(), a.newVersionCommand())
	root.AddCommand(a.newApplyCommand(), a.newScheduleCommand(), a.newHookCommand(), a.newEndpointCommand(), a.newTokenCommand(), a.newTenantCommand(), a.newWhoamiCommand())
	root.AddCommand(a.newBackupCommand(), a.newRestoreCommand(), a.newStoreGroupCommand(), a.newKeyCommand(), a.newStatsCommand(), a.newUsageCommand(), a.newLogsCommand(), a.newHealthCommand(),
		a.newDocumentCommand("metrics", "Print the metrics in the Prometheus text format", (*client.Client).Metrics),
		a.newDocumentCommand("openapi", "Print the server's OpenAPI document", (*client.Client).OpenAPI))
	a.registerCompletions(root)
	return root
}
