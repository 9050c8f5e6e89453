package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/sluice/internal/project"
	"github.com/sluice/sluice/runtime"
)

func (a *app) newInspectCommand() *cobra.Command {
	var entry string
	cmd := &cobra.Command{
		Use:   "inspect [DIR | SCRIPT | FILE.wasm]",
		Short: "Describe a module or a script, and report why it would be rejected or slow",
		Args:  checkArgCount,
		RunE: func(cmd *cobra.Command, args []string) error {
			source, err := openSource(args)
			if err != nil {
				return err
			}
			ctx, restoreSignals := withInterrupt(cmd.Context())
			defer restoreSignals()
			code, err := source.Build(ctx, os.Stderr)
			if err != nil {
				return err
			}
			inspection, err := inspectCode(ctx, code, entry)
			if err != nil {
				return err
			}
			if a.json {
				err = printJSON(inspection)
			} else {
				err = printInspection(inspection)
			}
			if err == nil && inspection.Refusal != "" {
				return errors.New("a deploy would reject this module")
			}
			return err
		},
	}
	addEntryFlag(cmd, &entry)
	return cmd
}

func inspectCode(ctx context.Context, code project.Code, entry string) (runtime.Inspection, error) {
	switch {
	case code.Script == nil:
		return runtime.Inspect(ctx, code.Module, entry)
	case entry != "":
		return runtime.Inspection{}, errScriptEntry
	}
	return runtime.InspectScript(ctx, *code.Script)
}

func printInspection(inspection runtime.Inspection) error {
	table := newTable()
	printRows := func(label string, values ...string) {
		for _, value := range values {
			if value != "" {
				fmt.Fprintf(table, "%s\t%s\n", label, escapeControls(value))
				label = ""
			}
		}
	}
	formatSize := func(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
	printRows("kind", cmp.Or(inspection.Kind, "unknown"))
	printRows("size", formatSize(inspection.Size))
	if memory := inspection.Memory; memory.Maximum > 0 {
		printRows("memory", formatSize(memory.Initial)+", up to "+formatSize(memory.Maximum))
	} else if memory.Initial > 0 {
		printRows("memory", formatSize(memory.Initial)+", up to the channel's limit")
	}
	printRows("steps", strings.Join(inspection.Steps, ", "))
	printRows("exports", inspection.Exports...)
	printRows("imports", inspection.Imports...)
	printRows("warnings", inspection.Warnings...)
	printRows("refused", strings.Split(inspection.Refusal, "\n")...)
	return table.Flush()
}
