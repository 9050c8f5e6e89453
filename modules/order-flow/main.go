// Order-flow runs the integration in sluice.yaml on sample orders, with a Redis server and two mock services on loopback.
// Run it inside a clone.
package main

import (
	"context"
	"fmt"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/modules/internal/demoshell"
)

// flowTimeout limits the time from the server's start to the last order's final state.
const flowTimeout = 2 * time.Minute

var shopEvents = [][]string{
	{"id", "S-1", "customer", "acme", "shipping", "express", "sku", "DOCK", "quantity", "1"},
	{"id", "S-2", "customer", "globex", "sku", "CABLE", "quantity", "5"},
}

func main() {
	demoshell.Main(func(ctx context.Context) error {
		return demoshell.Run(ctx, func(sh *demoshell.Shell) error { return runFlow(ctx, sh, &report{}) })
	})
}

// runFlow starts the services and Sluice, prints what becomes of the orders, and stores that in result.
func runFlow(ctx context.Context, sh *demoshell.Shell, result *report) error {
	modulesDirectory := filepath.Join(sh.Root, "modules")
	if err := installPackages(ctx, modulesDirectory); err != nil {
		return err
	}

	demoshell.PrintHeading("Start Redis and the mocks, and add the sample files and stream entries")
	partner := &partnerMock{requests: map[string][]string{}}
	partnerServer, customersServer := httptest.NewServer(partner), httptest.NewServer(newCustomersMock())
	defer partnerServer.Close()
	defer customersServer.Close()
	redisClient, stopRedis, err := startRedis(ctx, sh.TempDirectory)
	if err != nil {
		return err
	}
	defer stopRedis()
	for _, event := range shopEvents {
		if err := redisClient.XAdd(ctx, &redis.XAddArgs{Stream: "orders", Values: event}).Err(); err != nil {
			return fmt.Errorf("add a stream entry: %w", err)
		}
	}
	manifest, err := prepareDirectory(sh.TempDirectory, filepath.Join(modulesDirectory, "order-flow"), strings.NewReplacer(
		"127.0.0.1:9101", partnerServer.Listener.Addr().String(),
		"127.0.0.1:9102", customersServer.Listener.Addr().String(),
		"127.0.0.1:9103", redisClient.Options().Addr,
	))
	if err != nil {
		return err
	}

	return sh.Serve(func() error {
		ctx, cancel := context.WithTimeout(ctx, flowTimeout)
		defer cancel()
		if err := result.collect(ctx, sh, partner); err != nil {
			return err
		}
		demoshell.PrintHeading("What each channel has done")
		_, err := sh.RunSluice(0, "stats", "--server", sh.ServerURL)
		return err
	}, "--apply", manifest)
}
