package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
	"github.com/sluice/sluice/server/client"
)

// printList prints items as the API's JSON, or as a table. heading has tab-separated column names, and formatRow returns an item's cells.
func (a *app) printList[T any](items []T, heading string, formatRow func(T) []string) error {
	return a.printTable(api.NewList(items), runtime.Page[T]{Items: items}, heading, formatRow)
}

// printTable prints value if --json is set, and otherwise one row for each item of page, then its next cursor.
func (a *app) printTable[V, T any](value V, page runtime.Page[T], heading string, formatRow func(T) []string) error {
	if a.json {
		return printJSON(value)
	}
	defer printField("next cursor", page.Next)
	table := newTable()
	fmt.Fprintln(table, heading)
	for _, item := range page.Items {
		cells := formatRow(item)
		for i, cell := range cells {
			cells[i] = escapeControls(cmp.Or(cell, "-"))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

// newClientCommand returns a command that takes the arguments that use describes, and calls run with a client of the server.
func (a *app) newClientCommand(use, short string, run func(cmd *cobra.Command, c *client.Client, args []string) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: checkArgCount, RunE: a.withClient(run)}
}

// newListCommand returns a "list" command that prints the result of list with printList.
func (a *app) newListCommand[T any](short string, list func(context.Context, *client.Client) ([]T, error), heading string, formatRow func(T) []string) *cobra.Command {
	return a.newClientCommand("list", short, func(cmd *cobra.Command, c *client.Client, _ []string) error {
		items, err := list(cmd.Context(), c)
		if err != nil {
			return err
		}
		return a.printList(items, heading, formatRow)
	})
}

// newShowCommand returns a command that prints the resource that get returns, as JSON.
func (a *app) newShowCommand[T any](use, short string, get func(ctx context.Context, c *client.Client, name string) (T, error)) *cobra.Command {
	return a.newResourceCommand(use, short, func(ctx context.Context, c *client.Client, name string) error {
		resource, err := get(ctx, c, name)
		if err != nil {
			return err
		}
		return printJSON(resource)
	})
}

// newResourceCommand returns a command whose only argument is the name or ID of a resource on the server.
func (a *app) newResourceCommand(use, short string, run func(ctx context.Context, c *client.Client, name string) error) *cobra.Command {
	return a.newClientCommand(use, short, func(cmd *cobra.Command, c *client.Client, args []string) error {
		return run(cmd.Context(), c, args[0])
	})
}
