package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/sluice/internal/certs"
	"github.com/sluice/sluice/server/client"
)

// withClient returns a cobra RunE function that passes run a client of the server.
func (a *app) withClient(run func(cmd *cobra.Command, c *client.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := a.connect()
		if err != nil {
			return err
		}
		defer c.Close()
		return run(cmd, c, args)
	}
}

func (a *app) connect() (*client.Client, error) {
	config, err := a.resolveServer()
	if err != nil {
		return nil, err
	}
	config.Tenant = a.tenant
	if a.caCert != "" {
		if config.Transport, err = certs.NewTransport(a.caCert); err != nil {
			return nil, fmt.Errorf("--ca-cert: %w", err)
		}
	}
	return client.New(config)
}

// resolveServer returns the server's URL and token from the flags and environment variables, or else from the data directory.
func (a *app) resolveServer() (config client.Config, err error) {
	config.URL = a.server
	tokens, err := readEnvironmentTokens()
	if tokens != nil {
		config.Token = tokens[0]
	}
	if err != nil || (config.URL != "" && config.Token != "") {
		return config, err
	}
	data, err := a.resolveDataDirectory()
	if err != nil {
		return config, err
	}
	recordedURL, err := data.readLine(addressFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return config, err
	}
	config.URL = cmp.Or(config.URL, recordedURL, "http://"+defaultListen)
	if config.Token != "" {
		return config, nil
	}
	if config.URL != recordedURL && isRemoteHost(config.URL) {
		return config, fmt.Errorf("the data directory's token is not sent to another machine: set %s", tokenVariable)
	}
	if tokens, err = data.readTokens(); errors.Is(err, fs.ErrNotExist) {
		return config, fmt.Errorf("there is no token in %s: run sluice serve, name its directory with --data, or set %s", data, tokenVariable)
	}
	if err == nil {
		config.Token = tokens[0]
	}
	return config, err
}

// isRemoteHost reports whether the host of the URL address is not the loopback interface.
func isRemoteHost(address string) bool {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" {
		return false // client.New rejects the URL.
	}
	return parsed.Hostname() != "localhost" && !net.ParseIP(parsed.Hostname()).IsLoopback()
}
