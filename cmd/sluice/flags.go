package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice/sluice/runtime"
)

// setFlagsFromEnvironment sets each flag that was not given from its variable, such as SLUICE_MAX_MODULE for --max-module.
func setFlagsFromEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := "SLUICE_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value := strings.TrimSpace(os.Getenv(variable)); value != "" && !flag.Changed {
			if cause := cmp.Or(flag.Value.Set(value), rejectZeroFlag(flag)); cause != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", variable, cause))
			}
		}
	})
	return err
}

func newUsageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w: see %s --help", err, cmd.CommandPath())
}

// usagePlaceholder matches one argument of a usage line: [OPTIONAL], [REPEATED]..., (ONE | OTHER) or REQUIRED.
var usagePlaceholder = regexp.MustCompile(`\[.*?\]\S*|\(.*?\)|\S+`)

// checkArgCount accepts the numbers of arguments that cmd.Use describes. Its error shows the command's usage line.
func checkArgCount(cmd *cobra.Command, args []string) error {
	placeholders := usagePlaceholder.FindAllString(cmd.Use, -1)[1:]
	hasTooMany := len(args) > len(placeholders) && !strings.HasSuffix(cmd.Use, "...")
	required := slices.DeleteFunc(placeholders, func(placeholder string) bool { return placeholder[0] == '[' })
	if len(args) < len(required) || hasTooMany {
		return fmt.Errorf("wrong number of arguments: use %s", cmd.UseLine())
	}
	return nil
}

// newCommandGroup returns a command that only contains subcommands.
func newCommandGroup(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:   name,
		Short: short,
		// Without Args and RunE, cobra would print help and exit with 0 for a misspelt subcommand.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(commands...)
	return cmd
}

// sizeFlag is a pflag.Value for a size such as "64MiB".
type sizeFlag struct{ *runtime.Size }

func (sizeFlag) Type() string { return "size" }

func (f sizeFlag) String() string {
	if *f.Size == 0 {
		return "" // An empty value hides the default in the help text.
	}
	return f.Size.String()
}

func (f sizeFlag) Set(text string) (err error) {
	*f.Size, err = runtime.ParseSize(text)
	return err
}

// positiveFlags are the flags whose Go option treats 0 as the default or as no limit, as every --max-* flag's does.
var positiveFlags = []string{"anonymous-rate", "idempotency-ttl",
	"attempts", "client-timeout", "concurrency", "confirmation-timeout", "lease", "limit", "memory",
	"sleep-between-attempts", "stored-bytes", "timeout", "ttl",
}

// zeroAllowed is the annotation of a flag in positiveFlags for which 0 has a meaning in one command.
const zeroAllowed = "zeroAllowed"

// rejectZeroFlags checks the flags that were given on the command line.
func rejectZeroFlags(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(flag *pflag.Flag) { err = errors.Join(err, rejectZeroFlag(flag)) })
	return err
}

// rejectZeroFlag checks a flag that was set explicitly.
func rejectZeroFlag(flag *pflag.Flag) error {
	mustBePositive := slices.Contains(positiveFlags, flag.Name) || strings.HasPrefix(flag.Name, "max-")
	// These are the zero values of an integer, a duration and a size.
	isZero := slices.Contains([]string{"0", "0s", ""}, flag.Value.String())
	if mustBePositive && isZero && flag.Annotations[zeroAllowed] == nil {
		return fmt.Errorf("--%s is 0: use a value greater than 0, or leave it out", flag.Name)
	}
	return nil
}
