// Demo builds Sluice, starts a server in a temporary directory, and shows
// the commands that apply a manifest, call and emit. Run it inside a clone.
package main

import (
	"context"

	"github.com/sluice/sluice/modules/internal/demoshell"
)

func main() {
	demoshell.Main(func(ctx context.Context) error {
		return demoshell.Run(ctx, func(sh *demoshell.Shell) error {
			return sh.Serve(func() error { return runSteps(sh) })
		})
	})
}

// step is a command and its expected exit status.
type step struct {
	heading string
	args    []string
	status  int
}

const (
	exitFailureEdge  = 3
	samplesDirectory = "modules/pricing/"
)

func runSteps(sh *demoshell.Shell) error {
	// --only excludes the channel that needs a Rust toolchain.
	apply := []string{"apply", "-f", "modules/sluice.yaml", "--only", "stock,audit,pricing"}
	for _, step := range []step{
		{"Build three of the manifest's modules, and deploy each as a channel", apply, 0},
		{"Applying it again changes nothing", apply, 0},
		{"Call: pricing calls stock, emits to audit, and returns a quote", []string{"call", "pricing", samplesDirectory + "order.json"}, 0},
		{"An order that stock cannot fill takes the edge backorder", []string{"call", "pricing", samplesDirectory + "backorder.json"}, 0},
		{"A failure is an edge too", []string{"call", "audit", samplesDirectory + "order.json"}, exitFailureEdge},
	} {
		demoshell.PrintHeading(step.heading)
		if _, err := sh.RunSluice(step.status, step.args...); err != nil {
			return err
		}
	}
	demoshell.PrintHeading("Emit: the order is on disk before its id comes back")
	id, err := sh.RunSluice(0, "emit", "pricing", samplesDirectory+"review.json")
	if err != nil {
		return err
	}
	if _, err = sh.RunSluice(0, "status", id, "--wait"); err != nil {
		return err
	}
	demoshell.PrintHeading("What each channel has done")
	_, err = sh.RunSluice(0, "stats")
	return err
}
