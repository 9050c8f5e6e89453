package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/server/client"
)

func (a *app) newDownloadCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "download REF [FILE]",
		Short: "Download a results file, or a large document",
		Long: "Download the file that a status names as payloadRef, documentRef or inputRef.\n" +
			"FILE must be new. Without it, the file goes to standard output.",
		Args: checkArgCount,
		RunE: a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			return downloadPayload(cmd.Context(), c, args[0], append(args, "-")[1])
		}),
	}
}

// downloadPayload writes the payload ref to a new file, or to standard output if file is "-".
func downloadPayload(ctx context.Context, c *client.Client, ref, file string) error {
	payload, err := c.Outcomes().Payload(ctx, ref)
	if err != nil {
		return err
	}
	defer payload.Close()
	if file == "-" {
		err = printStream(payload)
	} else {
		err = saveNewFile(file, payload)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the file was cut short: get it again with sluice download %s", ref)
	}
	return err
}

// saveNewFile writes content to name, and removes the file if that fails. It never overwrites a file, which may contain manual corrections.
func saveNewFile(name string, content io.Reader) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists: remove it, or choose another name", name)
	} else if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(name))
	}
	return nil
}
