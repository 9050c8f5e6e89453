package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/runtime"
)

// secretKeyVariable has no flag, since a flag would be visible in the process list.
const secretKeyVariable = "SLUICE_SECRET_KEY"

func (a *app) newKeyCommand() *cobra.Command {
	generate := &cobra.Command{
		Use: "generate", Short: "Print a new key for " + secretKeyVariable, Args: checkArgCount,
		RunE: func(*cobra.Command, []string) error {
			key := runtime.GenerateSecretKey()
			return a.printLine(map[string]string{"key": key}, key)
		},
	}
	return newCommandGroup("key", "Manage the key that encrypts secrets", generate, a.newRotateKeyCommand())
}

func (a *app) newRotateKeyCommand() *cobra.Command {
	var force bool
	cmd := a.newStoreCommand("rotate", "Encrypt every secret with a new key", func(ctx context.Context, n *node, _ []string) error {
		if err := n.checkStoreExists(); err != nil {
			return err
		}
		store, err := n.openStore(ctx)
		if err != nil {
			return err
		}
		summary, err := runtime.RotateSecretKey(ctx, store, runtime.RotateOptions{SecretKey: os.Getenv(secretKeyVariable), Force: force})
		if err != nil {
			return err
		}
		return a.printRotationSummary(summary)
	})
	cmd.Long = "Encrypt every secret with a new key. If it is interrupted, run it again.\n\n" +
		"On disk, stop the server first. The new key is generated into the key file, unless " + secretKeyVariable + " is set.\n" +
		"On Redis, first restart every node with " + secretKeyVariable + "=NEW,OLD, and run this with the same value."
	cmd.Flags().BoolVar(&force, "force", false, "proceed even if the current key is lost; its secrets must then be set again")
	return cmd
}

func (a *app) printRotationSummary(summary runtime.RotationSummary) error {
	if a.json {
		return printJSON(summary)
	}
	for _, channel := range summary.UnreadableChannels {
		fmt.Fprintf(os.Stderr, "Warning: the channel %s has secrets that could not be decrypted: set them again.\n", escapeControls(channel))
	}
	if summary.Warning != "" {
		fmt.Fprintln(os.Stderr, "Warning:", escapeControls(summary.Warning))
	}
	_, err := fmt.Printf("The active key is %s; %d records were encrypted with it.\nKeep a copy of it, and keep the old key for the backups that were made with that.\n",
		describeKey(summary.Fingerprint, summary.KeyFile), summary.Records)
	return err
}

// describeKey names a key and, unless keyFile is empty, its location.
func describeKey(fingerprint, keyFile string) string {
	if keyFile == "" {
		return fingerprint
	}
	return fingerprint + ", in " + keyFile
}
