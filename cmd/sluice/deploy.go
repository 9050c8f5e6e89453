package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/sluice/internal/project"
	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/client"
)

const uploadRetryDelay = time.Second

var errScriptEntry = errors.New("a script takes no --entry, since its handler is its default export: leave it out")

// deployment holds the target channel and the options of sluice deploy.
type deployment struct {
	*app
	channel, entry string
	warmupPaths    []string
	options        runtime.DeployOptions
}

func (a *app) newDeployCommand() *cobra.Command {
	var watch bool
	d := deployment{app: a}
	cmd := &cobra.Command{
		Use:   "deploy [CHANNEL] (DIR | FILE | -)",
		Short: "Upload a script or a module, or build and upload a project, and create its channel if it does not exist",
		Example: "  sluice deploy handler.ts\n" +
			"  sluice deploy pricing build/v2.wasm\n" +
			"  sluice deploy modules/pricing --watch    # the channel is named after the directory",
		Args: checkArgCount,
		RunE: func(cmd *cobra.Command, args []string) error {
			path := args[len(args)-1]
			if len(args) == 2 {
				d.channel = args[0]
			}
			var err error
			if d.options.Warmup, err = project.ReadWarmup(d.warmupPaths); err != nil {
				return err
			}
			if path == "-" {
				if watch || len(args) == 1 {
					return newUsageError(cmd, errors.New("standard input needs a channel's name, and cannot be watched"))
				}
				module, err := readInput()
				if err != nil {
					return err
				}
				return d.upload(cmd.Context(), project.Code{Module: module})
			}
			source, err := project.Open(path)
			if err != nil {
				return err
			}
			if len(args) == 1 {
				d.channel = source.Name
			}
			ctx, restoreSignals := withInterrupt(cmd.Context())
			defer restoreSignals()
			if watch {
				return d.watch(ctx, source)
			}
			code, err := source.Build(ctx, os.Stderr)
			if err != nil {
				return err
			}
			return d.upload(ctx, code)
		},
	}
	addEntryFlag(cmd, &d.entry)
	addForceFlag(cmd, &d.options)
	cmd.Flags().StringArrayVar(&d.warmupPaths, "warmup", nil, "a `file` with a sample document to process before the snapshot; repeatable")
	cmd.Flags().BoolVar(&watch, "watch", false, "build and deploy again on each change, until Ctrl-C")
	return cmd
}

func addEntryFlag(cmd *cobra.Command, entry *string) {
	cmd.Flags().StringVar(entry, "entry", "", "the `export` that processes a message (default process)")
}

func addForceFlag(cmd *cobra.Command, options *runtime.DeployOptions) {
	cmd.Flags().BoolVar(&options.Force, "force", false, "replace a processor that is not wasm, and run its queued messages on the module")
}

// upload resolves the server on each call, since a restarted server may have a new address.
func (d deployment) upload(ctx context.Context, code project.Code) error {
	c, err := d.connect()
	if err != nil {
		return err
	}
	defer c.Close()
	channel := code.NewChannel(d.channel, d.entry)
	channel.Force, channel.Warmup = d.options.Force, d.options.Warmup
	info, err := deployRemotely(ctx, c, channel)
	if err != nil {
		return err
	}
	return d.printDeployed(info)
}

// deployRemotely uploads the module or script of channel. It ignores channel.Settings.
func deployRemotely(ctx context.Context, c *client.Client, channel runtime.Channel) (runtime.ChannelInfo, error) {
	options := runtime.DeployOptions{Force: channel.Force, Warmup: channel.Warmup}
	switch {
	case channel.Script == nil:
		return c.Deploy(ctx, channel.Name, channel.Module, channel.Entry, options)
	case channel.Entry != "":
		return runtime.ChannelInfo{}, errScriptEntry
	}
	return c.DeployScript(ctx, channel.Name, *channel.Script, options)
}

func (a *app) printDeployed(info runtime.ChannelInfo) error {
	if a.json {
		return printJSON(info)
	}
	printWarnings("", info.Warnings)
	_, err := fmt.Printf("deployed %s, version %.12s\n", info.Name, info.Version)
	return err
}

// watch redeploys source on each change. If a build or an upload fails, the last deployed version keeps running.
func (d deployment) watch(ctx context.Context, source project.Source) error {
	if _, err := d.resolveServer(); err != nil {
		return err
	}
	var deployed *project.Code
	var lastErrorText string
	source.Watch(ctx, func(code project.Code, diagnostics string, err error) {
		if err == nil && lastErrorText == "" && deployed != nil && code.Equal(*deployed) {
			return
		}
		if err == nil {
			err = d.uploadWithRetries(ctx, code)
		}
		// Print each error once: if it is logged to a file in the watched directory, it triggers another build.
		if ctx.Err() != nil || (err != nil && lastErrorText == diagnostics+err.Error()) {
			return
		}
		fmt.Fprint(os.Stderr, diagnostics)
		if err != nil {
			lastErrorText = diagnostics + err.Error()
			printField("not deployed", err.Error())
		} else {
			deployed, lastErrorText = &code, ""
		}
		printField("watching", source.Path)
	})
	return nil
}

// uploadWithRetries retries upload for as long as the server is unreachable or busy.
func (d deployment) uploadWithRetries(ctx context.Context, code project.Code) error {
	for isFirstAttempt := true; ; isFirstAttempt = false {
		err := d.upload(ctx, code)
		if _, isUnreachable := errors.AsType[net.Error](err); ctx.Err() != nil || (!isUnreachable && !runtime.CodeOf(err).Transient()) {
			return err
		}
		if isFirstAttempt {
			printField("waiting for the server", err.Error())
		}
		backoff.Sleep(ctx, uploadRetryDelay)
	}
}
