package main

import (
	"slices"
	"testing"

	"github.com/spf13/cobra"
)

func TestArgCountFollowsUsageLine(t *testing.T) {
	for use, expected := range map[string][]int{
		"stats":                             {0},
		"notify CONFIG KEY [FILE]":          {2, 3},
		"list [CHANNEL] QUEUE":              {1, 2},
		"run [DIR | FILE.wasm] [INPUT]":     {0, 1, 2},
		"deploy [CHANNEL] (DIR | FILE | -)": {1, 2},
		"redrive (ID | --all CHANNEL)":      {1},
		"emit CHANNEL[,CHANNEL]... [FILE]":  {1, 2},
		"set CHANNEL [SETTING=VALUE]...":    {1, 2, 3, 4},
	} {
		var accepted []int
		for count := range 5 {
			if checkArgCount(&cobra.Command{Use: use}, make([]string, count)) == nil {
				accepted = append(accepted, count)
			}
		}
		if !slices.Equal(accepted, expected) {
			t.Errorf("%q accepts the argument counts %v, expected %v", use, accepted, expected)
		}
	}
}
