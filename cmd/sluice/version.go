package main

import (
	"fmt"
	goruntime "runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// getBuildVersion returns the tag or commit that Go stamped into the binary.
func getBuildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func (a *app) newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print this binary's version",
		Args:  checkArgCount,
		RunE: func(*cobra.Command, []string) error {
			platform := goruntime.GOOS + "/" + goruntime.GOARCH
			text := fmt.Sprintf("sluice %s %s %s", getBuildVersion(), goruntime.Version(), platform)
			return a.printLine(map[string]string{"version": getBuildVersion(), "go": goruntime.Version(), "platform": platform}, text)
		},
	}
}
