package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sluice/sluice/internal/atomicfile"
	"github.com/sluice/sluice/queues/diskqueue"
	"github.com/sluice/sluice/runtime"
)

// The entries of the data directory.
const (
	tokenFile      = "token"
	addressFile    = "address"
	storeDirectory = "store"
	cacheDirectory = "cache"

	redisHistoryFile = "redis-history"
)

const tokenVariable = "SLUICE_TOKEN"

// dataDirectory is the path of the server's data directory, through which commands find a server on the same machine.
type dataDirectory string

func (a *app) resolveDataDirectory() (dataDirectory, error) {
	if a.data != "" {
		return dataDirectory(a.data), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("%w: name a data directory with --data", err)
	}
	return dataDirectory(filepath.Join(home, ".sluice")), nil
}

func (d dataDirectory) path(name string) string { return filepath.Join(string(d), name) }

// readLine returns the content of a one-line file, without a byte-order mark or surrounding white space.
func (d dataDirectory) readLine(name string) (string, error) {
	data, err := os.ReadFile(d.path(name))
	if err != nil {
		return "", err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return strings.TrimSpace(string(data)), err
}

// writeLine atomically creates a one-line file that only its owner may read.
// publish is os.Rename to replace an existing file, or os.Link to keep it.
func (d dataDirectory) writeLine(name, line string, publish func(from, to string) error) error {
	return atomicfile.WriteString(d.path(name), publish, line+"\n")
}

// writeAddress replaces the address file. On a full disk, deleting the old one first frees the space that it needs.
func (d dataDirectory) writeAddress(url string) error {
	err := d.writeLine(addressFile, url, os.Rename)
	if err != nil && os.Remove(d.path(addressFile)) == nil {
		err = d.writeLine(addressFile, url, os.Rename)
	}
	return err
}

func (d dataDirectory) readTokens() ([]string, error) {
	text, err := d.readLine(tokenFile)
	if err != nil {
		return nil, err
	}
	return parseTokens(d.path(tokenFile), text)
}

// ensureTokens returns the stored tokens, and first generates one if there is no file.
func (d dataDirectory) ensureTokens() ([]string, error) {
	if tokens, err := d.readTokens(); !errors.Is(err, fs.ErrNotExist) {
		return tokens, err
	}
	if err := d.writeLine(tokenFile, rand.Text(), os.Link); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return d.readTokens()
}

// readEnvironmentTokens returns the tokens in SLUICE_TOKEN, or nil if it is empty.
func readEnvironmentTokens() ([]string, error) {
	text := strings.TrimSpace(os.Getenv(tokenVariable))
	if text == "" {
		return nil, nil
	}
	return parseTokens(tokenVariable, text)
}

// parseTokens returns the one or two lines of text, which comes from source. A server accepts both, and a command sends the first.
func parseTokens(source, text string) ([]string, error) {
	tokens := strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
	for _, token := range tokens {
		if len(tokens) > 2 || token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return nil, fmt.Errorf("%s must hold the token alone: one line of ASCII without spaces, or two such lines while the token is replaced", source)
		}
	}
	return tokens, nil
}

// openTempRuntime opens a runtime on a temporary store, which cleanup deletes. It shares the data directory's compilation cache.
func (d dataDirectory) openTempRuntime(ctx context.Context, config runtime.Config) (rt *runtime.Runtime, cleanup func() error, err error) {
	tempDirectory, err := os.MkdirTemp("", "sluice-scratch-")
	if err != nil {
		return nil, nil, err
	}
	config.CacheDir, config.ParallelCompile = d.path(cacheDirectory), true
	if config.Store, err = diskqueue.Open(tempDirectory); err == nil {
		rt, err = runtime.Open(ctx, config)
	}
	if err != nil {
		return nil, nil, errors.Join(err, os.RemoveAll(tempDirectory))
	}
	return rt, func() error {
		defer os.RemoveAll(tempDirectory)
		cancelledCtx, cancel := context.WithCancel(ctx)
		cancel()
		return rt.Close(cancelledCtx)
	}, nil
}
