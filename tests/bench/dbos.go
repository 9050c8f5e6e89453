package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/sluice/sluice/tests/bench/guests/steps"
)

// startDBOS runs DBOS in this process, on a PostgreSQL server of its own.
func startDBOS(e *env) func(string) (string, error) {
	ctx, err := dbos.NewContext(e.ctx, dbos.Config{AppName: "bench", DatabaseURL: startPostgres(e), Logger: slog.New(slog.DiscardHandler)})
	e.check(err)
	dbos.RegisterWorkflow(ctx, runDBOSWorkflow)
	e.check(dbos.Launch(ctx))
	e.Cleanup(func() { _ = dbos.Shutdown(ctx, 10*time.Second) })
	return func(input string) (string, error) {
		handle, err := dbos.RunWorkflow(ctx, runDBOSWorkflow, input)
		if err != nil {
			return "", err
		}
		return handle.GetResult()
	}
}

func runDBOSWorkflow(ctx dbos.Context, input string) (string, error) {
	return steps.RunAll(input, func(value string) (string, error) {
		return dbos.RunAsStep(ctx, func(context.Context) (string, error) { return steps.Transform(value), nil })
	})
}

// startPostgres returns the URL of a new server with the default settings, which sync each commit.
func startPostgres(e *env) string {
	output, err := exec.Command("pg_config", "--bindir").Output()
	if err != nil {
		e.Fatalf("cannot find PostgreSQL, which DBOS needs: install the postgresql package (%v)", err)
	}
	dataDirectory, port := e.TempDir(), strconv.Itoa(e.findFreePort())
	newCommand := func(program string, args ...string) *exec.Cmd {
		args = append([]string{filepath.Join(strings.TrimSpace(string(output)), program)}, args...)
		if os.Geteuid() == 0 { // PostgreSQL refuses to run as root.
			args = append([]string{"setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"}, args...)
		}
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Dir = dataDirectory
		return cmd
	}
	if os.Geteuid() == 0 {
		e.check(exec.Command("chown", "postgres", dataDirectory).Run())
	}
	if log, err := newCommand("initdb", "--pgdata=.", "--username=bench", "--auth=trust").CombinedOutput(); err != nil {
		e.Fatalf("initdb failed: %v\n%s", err, log)
	}
	e.startPeerServer(newCommand("postgres", "-D", ".", "-h", "127.0.0.1", "-p", port, "-k", ""), func() error {
		return newCommand("pg_isready", "--host=127.0.0.1", "--port="+port).Run()
	})
	return fmt.Sprintf("postgres://bench@127.0.0.1:%s/postgres?sslmode=disable", port)
}
