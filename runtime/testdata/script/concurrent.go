package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/guest-sdk/guest"
)

type commandResult struct {
	index  int
	output string
	err    error
}

// startCommands runs each of lines on its own goroutine.
func startCommands(c *guest.Context, lines []string) <-chan commandResult {
	results := make(chan commandResult, len(lines))
	for index, line := range lines {
		go func() {
			command, arguments, _ := strings.Cut(strings.TrimSpace(line), " ")
			output, err := runCommand(c, command, arguments)
			results <- commandResult{index, output, err}
		}()
	}
	return results
}

// runConcurrently implements the commands whose arguments are other commands, separated by "|".
func runConcurrently(c *guest.Context, command, arguments string) (string, error) {
	lines := strings.Split(arguments, "|")
	if command == "repeat" {
		countText, line, _ := strings.Cut(arguments, " ")
		count, _ := strconv.Atoi(countText)
		lines = slices.Repeat([]string{line}, count)
	}
	switch command {
	case "start":
		startCommands(c, lines)
		return "", nil
	case "race":
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		first := <-startCommands(c.WithContext(ctx), lines)
		return fmt.Sprintf("%d:%s", first.index, first.output), first.err
	}
	results, outputs := startCommands(c, lines), make([]string, len(lines))
	for range lines {
		result := <-results
		if result.err != nil {
			return "", result.err
		}
		outputs[result.index] = result.output
	}
	if command == "repeat" {
		outputs = slices.Compact(outputs)
	}
	return strings.Join(outputs, ","), nil
}

// runSteps runs commands that are separated by ";" in sequence, and joins their outputs.
func runSteps(c *guest.Context, lines string) (string, error) {
	var outputs []string
	for line := range strings.SplitSeq(lines, ";") {
		command, arguments, _ := strings.Cut(line, " ")
		output, err := runCommand(c, command, arguments)
		if err != nil {
			return "", err
		}
		outputs = append(outputs, output)
	}
	return strings.TrimSpace(strings.Join(outputs, " ")), nil
}
