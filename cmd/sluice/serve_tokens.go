package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// catchHangups keeps SIGHUP from ending the process, and returns the channel that receives it.
func catchHangups() <-chan os.Signal {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	return hangups
}

// reloadTokensOnHangup reads the first tokens again after each receive from hangups, until ctx ends.
func (n *node) reloadTokensOnHangup(ctx context.Context, hangups <-chan os.Signal) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-hangups:
		}
		if err := n.loadFirstTokens(n.data.readTokens); err != nil {
			n.server.Logger.Error("SIGHUP: the first token is unchanged", "error", err)
		} else {
			n.server.Logger.Info("SIGHUP: reloaded the first token")
		}
	}
}

// loadFirstTokens sets the server's first tokens from the environment or, if that has none, from readFile.
func (n *node) loadFirstTokens(readFile func() ([]string, error)) error {
	tokens, err := readEnvironmentTokens()
	if err == nil && tokens == nil {
		tokens, err = readFile()
	}
	if err == nil {
		n.server.FirstTokens.Set(tokens...)
	}
	return err
}
