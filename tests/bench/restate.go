package main

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	restate "github.com/restatedev/sdk-go"
	"github.com/restatedev/sdk-go/ingress"
	restateserver "github.com/restatedev/sdk-go/server"

	"github.com/sluice/sluice/tests/bench/guests/steps"
)

// restateConfig changes only addresses, the data directory and telemetry. By default, Restate syncs its log.
const restateConfig = `
disable-telemetry = true
base-dir = %q
listen-mode = "tcp"
bind-ip = "127.0.0.1"
advertised-host = "127.0.0.1"
bind-port = %d
admin.bind-port = %d
ingress.bind-port = %d
`

// startRestate runs a Restate server whose one service is in this process.
func startRestate(e *env) func(string) (string, error) {
	programs, _ := filepath.Glob("node_modules/@restatedev/restate-server-*/bin/restate-server")
	if len(programs) == 0 {
		e.Fatalf("Restate's server is not installed: run `npm ci` in tests/bench")
	}
	configPath, adminPort, ingressPort := filepath.Join(e.TempDir(), "restate.toml"), e.findFreePort(), e.findFreePort()
	e.check(os.WriteFile(configPath, fmt.Appendf(nil, restateConfig, e.TempDir(), e.findFreePort(), adminPort, ingressPort), 0o600))
	deployment := fmt.Sprintf(`{"uri":%q}`, serveRestateService(e))
	e.startPeerServer(exec.Command(programs[0], "--config-file", configPath), func() error {
		return registerRestateDeployment(e.ctx, adminPort, deployment)
	})

	transport := &http.Transport{MaxIdleConnsPerHost: producers}
	e.Cleanup(transport.CloseIdleConnections)
	client := ingress.NewClient(fmt.Sprint("http://127.0.0.1:", ingressPort), ingress.WithHttpClient(&http.Client{Transport: transport}))
	return func(input string) (string, error) {
		return ingress.Service[string, string](client, "steps", "run").Request(e.ctx, input)
	}
}

// serveRestateService returns the URL of the service, which uses HTTP/2 so that Restate streams steps without a replay.
func serveRestateService(e *env) string {
	run := func(ctx restate.Context, input string) (string, error) {
		return steps.RunAll(input, func(value string) (string, error) {
			return restate.Run(ctx, func(restate.RunContext) (string, error) { return steps.Transform(value), nil })
		})
	}
	service := restate.NewService("steps").Handler("run", restate.NewServiceHandler(run))
	handler, err := restateserver.NewRestate().WithLogger(slog.DiscardHandler, true).Bind(service).Handler()
	e.check(err)
	web := httptest.NewUnstartedServer(handler)
	web.Config.Protocols = new(http.Protocols)
	web.Config.Protocols.SetUnencryptedHTTP2(true)
	web.Start()
	e.Cleanup(web.Close)
	return web.URL
}

func registerRestateDeployment(ctx context.Context, adminPort int, deployment string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, fmt.Sprintf("http://127.0.0.1:%d/deployments", adminPort), strings.NewReader(deployment))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("registering the deployment returned %s", response.Status)
	}
	return nil
}
