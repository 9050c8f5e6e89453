package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
)

func parsePrintedID(status runtime.Status, err error) (string, error) {
	return string(bytes.TrimSpace(status.Document)), err
}

func (c commandLine) Call(ctx context.Context, channel string, m runtime.Message, _ ...runtime.CallOptions) (runtime.Result, error) {
	status, err := c.run(ctx, m.Document, "call", channel)
	return status.Result, err
}

func (c commandLine) Emit(ctx context.Context, channel string, m runtime.Message, options ...runtime.EmitOptions) (string, error) {
	args := []string{"emit", channel}
	for _, option := range options {
		args = append(args, "--order-key", option.OrderKey)
	}
	return parsePrintedID(c.run(ctx, m.Document, args...))
}

func (c commandLine) Await(ctx context.Context, id string) (runtime.Status, error) {
	return c.run(ctx, nil, "status", id, "--wait")
}

func (c commandLine) Request(ctx context.Context, channel string, m runtime.Message, options ...runtime.RequestOptions) (status runtime.Status, err error) {
	if len(options) > 0 && options[0].Sync {
		return c.run(ctx, m.Document, "request", channel)
	}
	status.ID, err = parsePrintedID(c.run(ctx, m.Document, "request", channel, "--async"))
	return status, err
}

func (c commandLine) Reply(ctx context.Context, reply runtime.Reply) error {
	_, err := c.run(ctx, reply.Data, "reply", reply.Service, reply.ID)
	return err
}

func (c commandLine) Notify(ctx context.Context, config, key string, data []byte, _ ...runtime.NotifyOptions) (string, error) {
	return parsePrintedID(c.run(ctx, data, "notify", config, key))
}

func (c commandLine) Wait(ctx context.Context, config, key string, timeout time.Duration, _ ...runtime.WaitOptions) (*runtime.Notification, error) {
	status, err := c.run(ctx, nil, "wait", config, key, "--timeout", timeout.String())
	return &runtime.Notification{Data: status.Document}, err
}

func (c commandLine) List(ctx context.Context, channel string, queue runtime.Queue, _ ...runtime.PageOptions) (runtime.Page[runtime.Item], error) {
	return c.listItems(ctx, "queue", "list", channel, string(queue))
}

func (c commandLine) listItems(ctx context.Context, args ...string) (page runtime.Page[runtime.Item], err error) {
	list, err := c.runJSON[api.List[api.Item]](ctx, args...)
	for _, item := range list.Items {
		page.Items = append(page.Items, item.ToRuntime())
	}
	page.Next = list.Next
	return page, err
}

func (c commandLine) Redrive(ctx context.Context, id string, options ...runtime.RedriveOptions) error {
	args, input := []string{"queue", "redrive", id}, []byte(nil)
	for _, option := range options {
		if option.Edit != nil {
			args, input = []string{"message", "edit", id, "-"}, option.Edit.Document
		} else if option.Restart {
			args = append(args, "--restart")
		}
	}
	_, err := c.run(ctx, input, args...)
	return err
}

func (c commandLine) Upgrade(ctx context.Context, id string) error {
	_, err := c.run(ctx, nil, "queue", "upgrade", id)
	return err
}

func (c commandLine) Logs(ctx context.Context, options ...runtime.LogOptions) (page runtime.Page[runtime.LogEntry], err error) {
	printed, err := c.run(ctx, nil, "logs", options[0].Channels[0], "--limit", fmt.Sprint(options[0].Limit), "--json")
	for line := range bytes.Lines(printed.Document) {
		var entry runtime.LogEntry
		if err := json.Unmarshal(line, &entry); err != nil {
			return page, err
		}
		page.Items = append(page.Items, entry)
	}
	return page, err
}

func (c commandLine) Usage(ctx context.Context, _ ...runtime.UsageOptions) (runtime.Page[runtime.HourlyUsage], error) {
	return c.runJSON[runtime.Page[runtime.HourlyUsage]](ctx, "usage")
}

// TryScript uses sluice run, which is the command line's way to run a script without deploying it.
func (c commandLine) TryScript(ctx context.Context, _ string, trial runtime.Trial) (runtime.TrialResult, error) {
	status, err := c.runWithScript(ctx, trial.Script, trial.Message.Document, "run", c.scriptPath, "-")
	return runtime.TrialResult{Result: status.Result}, err
}

func (c commandLine) uploadScript(ctx context.Context, channel string, script runtime.Script, _ ...runtime.DeployOptions) (runtime.ChannelInfo, error) {
	_, err := c.runWithScript(ctx, script, nil, "deploy", channel, c.scriptPath)
	return runtime.ChannelInfo{}, err
}

func (c commandLine) runWithScript(ctx context.Context, script runtime.Script, input []byte, args ...string) (runtime.Status, error) {
	if err := os.WriteFile(c.scriptPath, []byte(script.Source), 0o600); err != nil {
		return runtime.Status{}, err
	}
	return c.run(ctx, input, args...)
}

func (c commandLine) backUp(ctx context.Context, path string) (runtime.BackupSummary, error) {
	return c.runJSON[runtime.BackupSummary](ctx, "backup", path)
}

func (c commandLine) upload(ctx context.Context, channel string, module []byte, _ string, _ ...runtime.DeployOptions) (runtime.ChannelInfo, error) {
	_, err := c.run(ctx, module, "deploy", channel, "-")
	return runtime.ChannelInfo{}, err
}

func (c commandLine) work(ctx context.Context, channel string) error {
	_, err := c.run(ctx, nil, "work", channel, "--", "cat")
	return err
}

// messageCommands runs the subcommands of sluice message.
type messageCommands struct{ cli commandLine }

func formatFilterFlags(filter runtime.Filter) []string {
	if filter.Key != "" {
		return []string{"--channel", filter.Channel, "--key", filter.Key}
	}
	return []string{"--channel", filter.Channel, "--text", filter.Text}
}

func (m messageCommands) Search(ctx context.Context, filter runtime.Filter, options ...runtime.PageOptions) (runtime.Page[runtime.Item], error) {
	args := append([]string{"message", "search"}, formatFilterFlags(filter)...)
	if cursor := options[0].Cursor; cursor != "" {
		args = append(args, "--cursor", cursor)
	}
	return m.cli.listItems(ctx, args...)
}

func (m messageCommands) Redrive(ctx context.Context, filter runtime.Filter, _ ...runtime.RepairOptions) (runtime.RepairResult, error) {
	return m.cli.runJSON[runtime.RepairResult](ctx, append([]string{"message", "redrive"}, formatFilterFlags(filter)...)...)
}

func (m messageCommands) Flow(ctx context.Context, id string, _ ...runtime.PageOptions) (runtime.Page[runtime.FlowNode], error) {
	return m.cli.runJSON[runtime.Page[runtime.FlowNode]](ctx, "message", "flow", id)
}
