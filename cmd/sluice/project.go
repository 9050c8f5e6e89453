package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/sluice/internal/project"
)

func (a *app) newCreateProjectCommand() *cobra.Command {
	var language string
	cmd := &cobra.Command{
		Use:     "new NAME",
		Short:   "Create a guest project in a new directory",
		Example: "  sluice new greet --lang ts",
		Args:    checkArgCount,
		RunE: func(_ *cobra.Command, args []string) error {
			source, err := project.Create(args[0], language)
			if err != nil {
				return err
			}
			text := fmt.Sprintf("created %s: in that directory, try sluice run, and see README.md", escapeControls(source.Path))
			return a.printLine(map[string]string{"name": source.Name, "folder": source.Path}, text)
		},
	}
	cmd.Flags().StringVar(&language, "lang", "go", "the `language`: ts, js, go or rust")
	return cmd
}

func (a *app) newBuildCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "build [DIR | SCRIPT]",
		Short: "Compile a project or bundle a script, and print the output's path",
		Args:  checkArgCount,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, restoreSignals := withInterrupt(cmd.Context())
			defer restoreSignals()
			source, err := openSource(args)
			if err != nil {
				return err
			}
			path, err := source.WriteOutput(ctx, os.Stderr)
			if err != nil {
				return err
			}
			return a.printLine(map[string]string{"name": source.Name, "file": path}, escapeControls(path))
		},
	}
}

// openSource opens the project, script or module at args[0], or the working directory if args is empty.
func openSource(args []string) (project.Source, error) {
	if len(args) == 0 {
		return project.Open(".")
	}
	return project.Open(args[0])
}

// withInterrupt returns a context that Ctrl-C or SIGTERM cancels, so that a command can clean up. A second signal terminates the process.
func withInterrupt(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, restoreSignals := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, restoreSignals)
	return ctx, restoreSignals
}
