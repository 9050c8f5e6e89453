package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/runtime/model"
	"github.com/sluice/sluice/server/client"
)

// completionTimeout stops an unreachable server from blocking the shell.
const completionTimeout = 2 * time.Second

// registerCompletions derives each argument's completion from the command's usage line, such as "call CHANNEL [FILE]".
func (a *app) registerCompletions(root *cobra.Command) {
	channels := a.completeFromServer(listChannels, func(info runtime.ChannelInfo) string { return info.Name })
	tenants := a.completeFromServer(listTenants, func(info runtime.TenantInfo) string { return info.Name })
	completersByPlaceholder := map[string]cobra.CompletionFunc{
		"CHANNEL":  channels,
		"TENANT":   tenants,
		"CONFIG":   a.completeFromServer(listNotifyConfigs, func(info runtime.NotifyConfigInfo) string { return info.Name }),
		"SCHEDULE": a.completeFromServer(listSchedules, func(info runtime.ScheduleInfo) string { return info.Name }),
		"ENDPOINT": a.completeFromServer(listEndpoints, func(info runtime.EndpointInfo) string { return info.Name }),
		"QUEUE":    completeFromList(model.Queues...),
		"ROLE":     completeFromList(model.Roles...),
	}
	var register func(*cobra.Command)
	register = func(cmd *cobra.Command) {
		for _, child := range cmd.Commands() {
			register(child)
		}
		// The deploy command's first argument may be a directory instead of a channel.
		if cmd.HasSubCommands() || cmd.Name() == "deploy" {
			return
		}
		placeholders := strings.Fields(cmd.Use)[1:]
		cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, partial string) ([]string, cobra.ShellCompDirective) {
			if len(args) < len(placeholders) {
				word, _, _ := strings.Cut(strings.Trim(placeholders[len(args)], "[]"), "[")
				if complete := completersByPlaceholder[word]; complete != nil {
					return complete(cmd, args, partial)
				}
			}
			return nil, cobra.ShellCompDirectiveDefault
		}
		if cmd.Flags().Lookup("channels") != nil {
			cobra.CheckErr(cmd.RegisterFlagCompletionFunc("channels", channels))
		}
	}
	register(root)
	cobra.CheckErr(root.RegisterFlagCompletionFunc("tenant", tenants))
}

func completeFromList[T ~string](words ...T) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, partial string) ([]string, cobra.ShellCompDirective) {
		return filterCompletions(words, func(word T) string { return string(word) }, partial)
	}
}

// completeFromServer completes the names of the items that list returns. It offers nothing if the server does not respond.
func (a *app) completeFromServer[T any](list func(context.Context, *client.Client) ([]T, error), name func(T) string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, partial string) ([]string, cobra.ShellCompDirective) {
		var items []T
		if c, err := a.connect(); err == nil {
			defer c.Close()
			ctx, cancel := context.WithTimeout(cmd.Root().Context(), completionTimeout)
			defer cancel()
			items, _ = list(ctx, c)
		}
		return filterCompletions(items, name, partial)
	}
}

// filterCompletions returns the completions of the last name in partial, which may be a comma-separated list.
func filterCompletions[T any](items []T, name func(T) string, partial string) (words []string, _ cobra.ShellCompDirective) {
	listPrefix := partial[:strings.LastIndex(partial, ",")+1]
	for _, item := range items {
		if word := listPrefix + name(item); strings.HasPrefix(word, partial) {
			words = append(words, escapeControls(word))
		}
	}
	return words, cobra.ShellCompDirectiveNoFileComp
}
