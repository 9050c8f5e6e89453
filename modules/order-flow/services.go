package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/modules/internal/demoshell"
)

// startRedis runs a Redis server without persistence on a free loopback port, and waits until it accepts connections.
func startRedis(ctx context.Context, directory string) (client *redis.Client, stop func(), err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, err
	}
	address := listener.Addr().(*net.TCPAddr)
	if err := listener.Close(); err != nil {
		return nil, nil, err
	}
	server := exec.CommandContext(ctx, "redis-server", "--bind", "127.0.0.1", "--port", fmt.Sprint(address.Port), "--save", "", "--dir", directory)
	output, err := server.StdoutPipe()
	if err != nil {
		return nil, nil, err
	}
	if err := server.Start(); err != nil {
		return nil, nil, fmt.Errorf("%w: install Redis, or run make programs", err)
	}
	var log strings.Builder
	for lines := bufio.NewScanner(output); !strings.Contains(log.String(), "Ready to accept connections"); {
		if !lines.Scan() {
			return nil, nil, errors.Join(fmt.Errorf("redis-server did not start:\n%s", log.String()), server.Wait())
		}
		fmt.Fprintln(&log, lines.Text())
	}
	client = redis.NewClient(&redis.Options{Addr: address.String()})
	return client, func() {
		// The server has nothing to save, and Wait reports only that it was killed.
		_ = errors.Join(client.Close(), server.Process.Kill(), server.Wait())
	}, nil
}

// installPackages installs the examples' npm packages in modulesDirectory.
func installPackages(ctx context.Context, modulesDirectory string) error {
	demoshell.PrintHeading("Install the XML parser")
	fmt.Println("$ npm ci --prefix modules")
	npm := exec.CommandContext(ctx, "npm", "ci", "--prefer-offline", "--no-audit", "--no-fund")
	npm.Dir, npm.Stdout, npm.Stderr = modulesDirectory, os.Stdout, os.Stderr
	return npm.Run()
}

// prepareDirectory gives workDirectory the channels, the sample files and the manifest of exampleDirectory, and returns the
// manifest's path. addresses replaces the manifest's fixed addresses with those of the running services.
func prepareDirectory(workDirectory, exampleDirectory string, addresses *strings.Replacer) (string, error) {
	manifest, err := os.ReadFile(filepath.Join(exampleDirectory, "sluice.yaml"))
	if err != nil {
		return "", err
	}
	path := filepath.Join(workDirectory, "sluice.yaml")
	return path, errors.Join(
		os.WriteFile(path, []byte(addresses.Replace(string(manifest))), 0o600),
		os.Symlink(filepath.Join(exampleDirectory, "channels"), filepath.Join(workDirectory, "channels")),
		os.CopyFS(filepath.Join(workDirectory, "incoming"), os.DirFS(filepath.Join(exampleDirectory, "samples"))),
	)
}
