package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/queues/diskqueue"
	"github.com/sluice/sluice/queues/redisqueue"
	"github.com/sluice/sluice/runtime"
)

func (a *app) newStoreGroupCommand() *cobra.Command {
	var salvagePath string
	check := a.newStoreCommand("check", "Verify a stopped server's store, and report any damage", func(ctx context.Context, n *node, _ []string) (err error) {
		var report runtime.CheckReport
		if salvagePath == "" {
			report, err = n.checkStore(ctx, nil)
		} else {
			err = writeNewFile(salvagePath, func(file io.Writer) (err error) {
				report, err = n.checkStore(ctx, file)
				return err
			})
		}
		if err != nil {
			return err
		}
		return a.printCheckReport(report, salvagePath)
	})
	check.Flags().StringVar(&salvagePath, "salvage", "", "copy the readable data to this new backup `file`")
	return newCommandGroup("store", "Maintain a stopped server's store", check)
}

// openStoreReadOnly does not migrate the store, so the release that wrote it can still use it.
func (n *node) openStoreReadOnly(ctx context.Context) (queues.Store, error) {
	if err := n.checkStoreExists(); err != nil {
		return nil, err
	}
	if n.redis != "" {
		return redisqueue.OpenWith(ctx, n.redis, redisqueue.Options{ReadOnly: true})
	}
	return diskqueue.OpenSnapshot(n.data.path(storeDirectory))
}

func (n *node) checkStore(ctx context.Context, salvage io.Writer) (report runtime.CheckReport, err error) {
	store, err := n.openStoreReadOnly(ctx)
	if err != nil {
		return report, err
	}
	return runtime.CheckStore(ctx, store, runtime.CheckOptions{Salvage: salvage, SecretKey: os.Getenv(secretKeyVariable)})
}

// printCheckReport returns an error if report lists damage, so that the exit status is non-zero.
func (a *app) printCheckReport(report runtime.CheckReport, salvagePath string) (err error) {
	if a.json {
		err = printJSON(report)
	} else {
		for _, damage := range report.Damage {
			fmt.Println("damaged:", escapeControls(damage))
		}
		err = a.printBackupSummary(report.BackupSummary, "Restoring them needs it.")
	}
	switch {
	case err != nil || len(report.Damage) == 0:
		return err
	case salvagePath == "":
		return errors.New("the store is damaged: add --salvage FILE to copy what is readable to a backup")
	default:
		return fmt.Errorf("the store is damaged, and what is readable is in %s: load that into an empty store with sluice restore", salvagePath)
	}
}
