package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/modules/internal/demoshell"
)

const (
	pollInterval = 100 * time.Millisecond
	// invalidOrderID is the order whose CSV row is rejected.
	invalidOrderID = "C-3"
)

var validOrderIDs = []string{"C-1", "C-2", "C-4", "S-1", "S-2", "X-1"}

// report is what became of the sample orders.
type report struct {
	// responses has the endpoint's status and body for each of validOrderIDs, and then for invalidOrderID.
	responses     []string
	partnerOrders []string
	rejectedRows  string
}

// collect waits until each order has its final state, and prints the report as it fills it.
func (r *report) collect(ctx context.Context, sh *demoshell.Shell, partner *partnerMock) error {
	demoshell.PrintHeading("The endpoint reports each order's state")
	for _, id := range append(validOrderIDs, invalidOrderID) {
		url := sh.ServerURL + "/endpoints/default/orders/" + id
		response, err := pollUntilDone(ctx, func() (string, bool, error) {
			response, err := fetchState(ctx, sh, url)
			return response, id == invalidOrderID || strings.Contains(response, `"delivered"`) || strings.Contains(response, `"held"`), err
		})
		if err != nil {
			return fmt.Errorf("wait for the order %s, whose last response was %q: %w", id, response, err)
		}
		fmt.Println("GET", url, "->", response)
		r.responses = append(r.responses, response)
	}

	demoshell.PrintHeading("The partner has received")
	r.partnerOrders = partner.listOrders()
	fmt.Println(strings.Join(r.partnerOrders, "\n"))

	demoshell.PrintHeading("The invalid CSV row is in a results file, in incoming/csv/done")
	var err error
	r.rejectedRows, err = pollUntilDone(ctx, func() (string, bool, error) {
		// The input file moves last, so its results file is complete by then.
		paths, err := filepath.Glob(filepath.Join(sh.TempDirectory, "incoming", "csv", "done", "orders.*.csv"))
		if len(paths) < 2 {
			return "", false, err
		}
		content, err := os.ReadFile(paths[len(paths)-1])
		return string(content), true, err
	})
	fmt.Print(r.rejectedRows)
	return err
}

// pollUntilDone calls read until it is done or fails, or ctx ends, and returns its last value.
func pollUntilDone(ctx context.Context, read func() (value string, isDone bool, err error)) (string, error) {
	for {
		value, isDone, err := read()
		if isDone || err != nil {
			return value, err
		}
		backoff.Sleep(ctx, pollInterval)
		if ctx.Err() != nil {
			return value, ctx.Err()
		}
	}
}

// fetchState returns the status and body of the endpoint's response.
func fetchState(ctx context.Context, sh *demoshell.Shell, url string) (string, error) {
	token, err := os.ReadFile(filepath.Join(sh.DataDirectory, "token"))
	if err != nil {
		return "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return fmt.Sprintf("%d %s", response.StatusCode, body), err
}
