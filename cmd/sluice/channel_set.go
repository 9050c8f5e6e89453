package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/client"
)

func (a *app) newChannelSetCommand() *cobra.Command {
	var (
		settings settingsFlags
		replace  bool
		revision string
	)
	cmd := a.newClientCommand("set CHANNEL [SETTING=VALUE]...", "Change a channel's settings", func(cmd *cobra.Command, c *client.Client, args []string) error {
		settings.pairs = args[1:]
		if settings.isEmpty() && !replace {
			return newUsageError(cmd, errors.New("nothing to set"))
		}
		patch, err := settings.buildPatch()
		if err != nil {
			return err
		}
		channels := c.Channels()
		if cmd.Flags().Changed("if-match") {
			channels = channels.IfMatch(revision)
		}
		info, err := applySettings(cmd.Context(), channels, args[0], patch, replace)
		if err != nil {
			return err
		}
		printWarnings("", info.Warnings)
		return printJSON(info)
	})
	cmd.Example = "  sluice channel set pricing timeout=5s retry.maxAttempts=3\n" +
		"  sluice channel set pricing --schema order.schema.json routes.success=audit,billing\n" +
		"  sluice channel set billing allow.hosts=api.example.com config.region=eu --secret-file apiKey=key.txt\n" +
		"  sluice channel set restock receive.config=delivery receive.key=17\n" +
		"  sluice channel set orders --replace processor=csv records.to=import-line records.dateOrder=dmy\n" +
		"  sluice channel set pricing --replace --file settings.json"
	settings.addFlags(cmd.Flags())
	cmd.Flags().BoolVar(&replace, "replace", false, "reset every other setting to its default, and create the channel if it does not exist")
	cmd.Flags().StringVar(&revision, "if-match", "", "fail unless the settings still have this `revision`, as channel show prints it")
	return cmd
}

func applySettings(ctx context.Context, channels client.Channels, name string, patch []byte, replace bool) (runtime.ChannelInfo, error) {
	if !replace {
		return channels.Patch(ctx, name, patch)
	}
	settings, err := decodeSettings(patch)
	if err != nil {
		return runtime.ChannelInfo{}, err
	}
	return channels.Put(ctx, name, settings)
}
