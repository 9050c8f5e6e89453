package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/runtime"
)

// localRun holds the flags of sluice run, which runs one message on a temporary runtime.
type localRun struct {
	*app
	input       messageFlags
	settings    settingsFlags
	entry       string
	with, sinks []string
	deliver     bool
}

func (a *app) newRunCommand() *cobra.Command {
	r := &localRun{app: a}
	cmd := &cobra.Command{
		Use:   "run [DIR | SCRIPT | FILE.wasm] [INPUT]",
		Short: "Run one message with no server, and print its outcome",
		Example: "  sluice run handler.ts order.json\n" +
			"  sluice run greet greet/input.json --set config.greeting=Welcome\n" +
			"  sluice run modules/pricing order.json --with modules/stock --sink audit",
		Args: checkArgCount,
		RunE: func(cmd *cobra.Command, args []string) error {
			source, err := openSource(args)
			if err != nil {
				return err
			}
			channels, err := r.buildChannelList(source)
			if err != nil {
				return err
			}
			input := args[min(1, len(args)):]
			if sample := source.FindSample(); len(input) == 0 && sample != "" && !isStdinRedirected() {
				printField("input", sample)
				input = []string{sample}
			}
			message, err := r.input.readMessage(input)
			if err != nil {
				return err
			}
			ctx, restoreSignals := withInterrupt(cmd.Context())
			defer restoreSignals()
			return r.run(ctx, channels, message)
		},
	}
	flags := cmd.Flags()
	r.input.addFlags(flags)
	r.settings.addFlags(flags)
	addEntryFlag(cmd, &r.entry)
	flags.StringArrayVar(&r.settings.pairs, "set", nil, "a setting, as `[CHANNEL:]SETTING=VALUE`; may be repeated")
	flags.StringArrayVar(&r.with, "with", nil, "another channel, as `[NAME=]DIR|SCRIPT|FILE.wasm`; may be repeated")
	flags.StringSliceVar(&r.sinks, "sink", nil, "the `names` of channels that only store the messages emitted to them")
	flags.BoolVar(&r.deliver, "deliver", false, "also run the emitted and requested messages")
	return cmd
}

func isStdinRedirected() bool {
	info, err := os.Stdin.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice == 0
}

func (r *localRun) run(ctx context.Context, channels []localChannel, message runtime.Message) (err error) {
	data, err := r.resolveDataDirectory()
	if err != nil {
		return err
	}
	logger := slog.New(guestLogHandler{})
	if r.json {
		logger = r.newLogger(slog.LevelDebug)
	}
	rt, cleanup, err := data.openTempRuntime(ctx, runtime.Config{NoWorkers: !r.deliver, Logger: logger})
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, cleanup()) }()
	// Create the called channel last, since its settings may reference the others.
	for _, channel := range slices.Backward(channels) {
		if err := channel.create(ctx, rt); err != nil {
			return err
		}
	}
	result, err := rt.Call(ctx, channels[0].name, message)
	if err != nil {
		return err
	}
	if r.deliver {
		if err := awaitDelivery(ctx, rt, channels); err != nil && !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
	}
	return r.printReport(context.WithoutCancel(ctx), rt, channels, result)
}
