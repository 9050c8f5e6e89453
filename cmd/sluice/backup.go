package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice/sluice/internal/atomicfile"
	"github.com/sluice/sluice/runtime"
)

func (a *app) newBackupCommand() *cobra.Command {
	var cmd *cobra.Command
	cmd = a.newStoreCommand("backup FILE", "Copy a stopped server's store, or with --server a running disk server's, to a new file", func(ctx context.Context, n *node, args []string) error {
		write := writeBackup
		// SLUICE_SERVER is often set for other commands, so only the flag selects a running server.
		if cmd.Flags().Changed("server") {
			if cmd.Flags().Changed("redis") {
				return errors.New("--server and --redis name different stores: give one")
			}
			write = a.downloadBackup
		}
		summary, err := write(ctx, n, args[0])
		if err != nil {
			return err
		}
		return a.printBackupSummary(summary, "Keep a copy of it, apart from the backup: restoring the secrets needs it.")
	})
	return cmd
}

func (a *app) downloadBackup(ctx context.Context, _ *node, path string) (summary runtime.BackupSummary, err error) {
	c, err := a.connect()
	if err != nil {
		return summary, err
	}
	defer c.Close()
	err = writeNewFile(path, func(file io.Writer) (err error) {
		summary, err = c.Backup(ctx, file)
		return err
	})
	return summary, err
}

func (a *app) newRestoreCommand() *cobra.Command {
	var force bool
	cmd := a.newStoreCommand("restore FILE", "Restore a backup into an empty store, on disk or in Redis", func(ctx context.Context, n *node, args []string) error {
		summary, err := restoreBackup(ctx, n, args[0], force)
		if err != nil {
			return err
		}
		return a.printBackupSummary(summary, "Every node needs it.")
	})
	cmd.Flags().BoolVar(&force, "force", false, "restore even if the secret key is lost; the secrets must then be set again")
	return cmd
}

// newStoreCommand returns a command that opens the store directly instead of connecting to a server.
func (a *app) newStoreCommand(use, short string, run func(ctx context.Context, n *node, args []string) error) *cobra.Command {
	n := new(node)
	// Only these flags are read from environment variables: SLUICE_FORCE must not override a safety check.
	flags := pflag.NewFlagSet(use, pflag.ContinueOnError)
	flags.StringVar(&n.redis, "redis", "", "use the Redis at this `URL` instead of the data directory")
	cmd := &cobra.Command{
		Use: use, Short: short, Args: checkArgCount,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if err := setFlagsFromEnvironment(flags); err != nil {
				return err
			}
			if n.data, err = a.resolveDataDirectory(); err != nil {
				return err
			}
			return run(cmd.Context(), n, args)
		},
	}
	cmd.Flags().AddFlagSet(flags)
	return cmd
}

// checkStoreExists prevents a mistyped --data from creating an empty store.
func (n *node) checkStoreExists() error {
	if _, err := os.Stat(n.data.path(storeDirectory)); err != nil && n.redis == "" {
		return fmt.Errorf("there is no store in %s: name the server's directory with --data, or its Redis with --redis", n.data)
	}
	return nil
}

// printBackupSummary prints summary. If the secrets need a key, it describes the key and appends keyAdvice.
func (a *app) printBackupSummary(summary runtime.BackupSummary, keyAdvice string) error {
	if summary.KeyFingerprint != "" {
		fmt.Fprintf(os.Stderr, "The secrets are encrypted with the key %s. %s\n", describeKey(summary.KeyFingerprint, summary.KeyFile), keyAdvice)
	}
	if summary.PlaintextSecrets {
		fmt.Fprintf(os.Stderr, "Warning: the secrets are not encrypted, since %s is not set.\n", secretKeyVariable)
	}
	return a.printLine(summary, fmt.Sprintf("%d entries and %d records, %s", summary.Entries, summary.Records, humanize.IBytes(uint64(summary.Bytes))))
}

func writeBackup(ctx context.Context, n *node, path string) (summary runtime.BackupSummary, err error) {
	err = writeNewFile(path, func(file io.Writer) error {
		store, err := n.openStoreReadOnly(ctx)
		if err == nil {
			summary, err = runtime.Backup(ctx, store, file, runtime.BackupOptions{SecretKey: os.Getenv(secretKeyVariable)})
		}
		return err
	})
	return summary, err
}

// writeNewFile creates path atomically, and only if write succeeds. It fails if path exists.
func writeNewFile(path string, write func(io.Writer) error) error {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s exists already: name a new file", path)
	}
	return atomicfile.Write(path, os.Rename, write)
}

func restoreBackup(ctx context.Context, n *node, path string, force bool) (summary runtime.BackupSummary, err error) {
	file, err := os.Open(path)
	if err != nil {
		return summary, err
	}
	defer file.Close()
	store, err := n.openStore(ctx)
	if err != nil {
		return summary, err
	}
	return runtime.Restore(ctx, store, file, runtime.RestoreOptions{SecretKey: os.Getenv(secretKeyVariable), Force: force})
}
