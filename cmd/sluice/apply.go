package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/sluice/internal/manifest"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
	"github.com/sluice/sluice/server/client"
)

func (a *app) newApplyCommand() *cobra.Command {
	var (
		file   string
		only   []string
		dryRun bool
	)
	cmd := a.newClientCommand("apply", "Make channels, schedules, endpoints and notify configurations match a manifest", func(cmd *cobra.Command, c *client.Client, _ []string) error {
		m, err := readManifest(file)
		if err == nil && cmd.Flags().Changed("only") {
			err = m.Keep(only)
		}
		if err != nil {
			return err
		}
		ctx, restoreSignals := withInterrupt(cmd.Context())
		defer restoreSignals()
		target, err := newRemoteTarget(ctx, c)
		if err != nil {
			return err
		}
		data, err := a.resolveDataDirectory()
		if err != nil {
			return err
		}
		plan, err := data.planManifest(ctx, m, target, runtime.Limits{})
		if err == nil && !dryRun {
			err = plan.Apply(ctx)
		}
		if err != nil {
			return err
		}
		return a.printPlan(plan, dryRun)
	})
	cmd.Example = "  sluice apply -f sluice.yaml --dry-run\n  sluice apply -f modules/sluice.yaml --only stock,audit,pricing"
	cmd.Flags().StringVarP(&file, "file", "f", "sluice.yaml", "the manifest's `file`; - is standard input")
	cmd.Flags().StringSliceVar(&only, "only", nil, "apply only the resources with these `names`")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "print the differences without applying them")
	return cmd
}

func readManifest(file string) (*manifest.Manifest, error) {
	input, err := openInput(file)
	if err != nil {
		return nil, fmt.Errorf("%w: name the manifest's file", err)
	}
	defer input.Close()
	return manifest.Read(file, input)
}

func newRemoteTarget(ctx context.Context, c *client.Client) (manifest.Target, error) {
	target := manifest.Target{Channels: c.Channels(), Notifications: c.Notifications(), Schedules: c.Schedules(), Endpoints: c.Endpoints()}
	target.Deploy = func(ctx context.Context, channel runtime.Channel) (runtime.ChannelInfo, error) {
		return deployRemotely(ctx, c, channel)
	}
	identity, err := c.WhoAmI(ctx)
	if err != nil {
		return target, err
	}
	tenant, err := c.Tenants().Get(ctx, identity.Tenant)
	target.Caps = tenant.Caps
	if runtime.CodeOf(err) == runtime.ErrForbidden {
		err = nil // The server still validates each change against the caps.
	}
	return target, err
}

// planManifest compares m with target, and validates the changes on a temporary runtime.
func (d dataDirectory) planManifest(ctx context.Context, m *manifest.Manifest, target manifest.Target, limits runtime.Limits) (plan *manifest.Plan, err error) {
	tempRuntime, cleanup, err := d.openTempRuntime(ctx, runtime.Config{NoWorkers: true, Limits: limits, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return nil, err
	}
	defer func() { err = cmp.Or(err, cleanup()) }()
	return m.Plan(ctx, target, tempRuntime, os.Stderr)
}

func (a *app) printPlan(plan *manifest.Plan, dryRun bool) error {
	var out strings.Builder
	counts := map[manifest.Action]int{}
	for _, change := range plan.Changes {
		counts[change.Action]++
		fmt.Fprintf(&out, "%s/%s %s", change.Kind, change.Name, change.Action)
		if len(change.Unknown) > 0 {
			fmt.Fprintf(&out, " (sent without comparing: %s)", strings.Join(change.Unknown, ", "))
		}
		out.WriteString("\n")
		if dryRun || change.Action == manifest.Updated {
			writeDifferences(&out, change.Differences)
		}
		for _, warning := range change.Warnings {
			fmt.Fprintf(&out, "  warning: %s\n", escapeControls(warning))
		}
	}
	fmt.Fprintf(&out, "%d created, %d updated, %d unchanged", counts[manifest.Created], counts[manifest.Updated], counts[manifest.Unchanged])
	if dryRun {
		out.WriteString(" (dry run)")
	}
	return a.printLine(api.NewList(plan.Changes), out.String())
}

func writeDifferences(out *strings.Builder, differences []manifest.Difference) {
	for _, d := range differences {
		for _, side := range [][2]string{{"-", d.Old}, {"+", d.New}} {
			if side[1] != "" {
				fmt.Fprintf(out, "  %s %s: %s\n", side[0], escapeControls(d.Path), escapeControls(truncateValue([]byte(side[1]))))
			}
		}
	}
}
