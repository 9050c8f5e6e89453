package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/sluice/sluice/runtime"
)

// messenger is what the runtime, its HTTP client and the command line all offer.
type messenger interface {
	Call(context.Context, string, runtime.Message, ...runtime.CallOptions) (runtime.Result, error)
	Emit(context.Context, string, runtime.Message, ...runtime.EmitOptions) (string, error)
	Await(context.Context, string) (runtime.Status, error)
	Request(context.Context, string, runtime.Message, ...runtime.RequestOptions) (runtime.Status, error)
	Reply(context.Context, runtime.Reply) error
	Notify(ctx context.Context, config, key string, data []byte, options ...runtime.NotifyOptions) (string, error)
	Wait(ctx context.Context, config, key string, timeout time.Duration, options ...runtime.WaitOptions) (*runtime.Notification, error)
	TryScript(context.Context, string, runtime.Trial) (runtime.TrialResult, error)
	Logs(context.Context, ...runtime.LogOptions) (runtime.Page[runtime.LogEntry], error)
	Usage(context.Context, ...runtime.UsageOptions) (runtime.Page[runtime.HourlyUsage], error)
}

type outcomes interface {
	List(context.Context, string, runtime.Queue, ...runtime.PageOptions) (runtime.Page[runtime.Item], error)
	Redrive(context.Context, string, ...runtime.RedriveOptions) error
	Upgrade(context.Context, string) error
}

type messages interface {
	Search(context.Context, runtime.Filter, ...runtime.PageOptions) (runtime.Page[runtime.Item], error)
	Redrive(context.Context, runtime.Filter, ...runtime.RepairOptions) (runtime.RepairResult, error)
	Flow(context.Context, string, ...runtime.PageOptions) (runtime.Page[runtime.FlowNode], error)
}

type workers interface {
	Claim(context.Context, string, time.Duration) (*runtime.Job, error)
	Complete(context.Context, string, runtime.Completion) error
}

// adapter gives access to a runtime through one of its interfaces: Go, HTTP or the CLI.
type adapter struct {
	messenger
	outcomes
	messages     messages
	upload       func(ctx context.Context, channel string, module []byte, entry string, options ...runtime.DeployOptions) (runtime.ChannelInfo, error)
	uploadScript func(ctx context.Context, channel string, script runtime.Script, options ...runtime.DeployOptions) (runtime.ChannelInfo, error)
	// work echoes an external channel's jobs until ctx ends.
	work func(ctx context.Context, channel string) error
	// backUp writes a backup to a new file.
	backUp func(ctx context.Context, path string) (runtime.BackupSummary, error)
	// url is set for HTTP.
	url string
}

func newGoAdapter(_ *env, rt *runtime.Runtime) adapter {
	return adapter{
		messenger: rt, outcomes: rt.Outcomes(), messages: rt.Messages(), work: echoJobs(rt.Workers()),
		upload: func(ctx context.Context, channel string, module []byte, entry string, _ ...runtime.DeployOptions) (runtime.ChannelInfo, error) {
			return rt.Deploy(ctx, runtime.Channel{Name: channel, Module: module, Entry: entry})
		},
		uploadScript: func(ctx context.Context, channel string, script runtime.Script, _ ...runtime.DeployOptions) (runtime.ChannelInfo, error) {
			return rt.Deploy(ctx, runtime.Channel{Name: channel, Script: &script})
		},
		backUp: func(ctx context.Context, path string) (runtime.BackupSummary, error) {
			backup, err := rt.CreateBackup(ctx)
			if err != nil {
				return runtime.BackupSummary{}, err
			}
			file := must(os.Create(path))
			_, err = io.Copy(file, backup)
			return backup.Summary, errors.Join(err, file.Close(), backup.Close())
		},
	}
}

func newHTTPAdapter(e *env, rt *runtime.Runtime) adapter {
	url := e.serveAPI(rt)
	c := e.newClient(url)
	return adapter{
		messenger: c, outcomes: c.Outcomes(), messages: c.Messages(), work: echoJobs(c.Workers()), upload: c.Deploy, uploadScript: c.DeployScript, url: url,
		backUp: func(ctx context.Context, path string) (runtime.BackupSummary, error) {
			file := must(os.Create(path))
			summary, err := c.Backup(ctx, file)
			return summary, errors.Join(err, file.Close())
		},
	}
}

func newCLIAdapter(e *env, rt *runtime.Runtime) adapter {
	c := newCommandLine(e, e.serveAPI(rt))
	return adapter{messenger: c, outcomes: c, messages: messageCommands{c}, work: c.work, upload: c.upload, uploadScript: c.uploadScript, backUp: c.backUp}
}

func echoJobs(w workers) func(context.Context, string) error {
	return func(ctx context.Context, channel string) error {
		for {
			job, err := w.Claim(ctx, channel, 20*time.Second)
			if job != nil {
				err = w.Complete(ctx, job.Lease.Token, runtime.Completion{Document: job.Message.Document})
			}
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
		}
	}
}
