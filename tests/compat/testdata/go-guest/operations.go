package main

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/guest"
)

// options reads the message's option.* registers. One that is not set is zero.
type options struct{ *guest.Context }

func (o options) text(name string) string { return o.Register("option." + name) }

func (o options) number(name string) int {
	number, _ := strconv.Atoi(strings.TrimSuffix(o.text(name), "ms"))
	return number
}

func (o options) duration(name string) time.Duration {
	return time.Duration(o.number(name)) * time.Millisecond
}

func (o options) emit() guest.EmitOptions {
	emit := guest.EmitOptions{
		Pass: strings.Fields(o.text("pass")), ContentType: o.text("contentType"),
		Delay: o.duration("delay"), OrderKey: o.text("orderKey"), WaitForRoom: o.duration("waitForRoom"),
	}
	if o.text("priority") != "" {
		emit.Priority = new(o.number("priority"))
	}
	return emit
}

func runOperation(c *guest.Context, op abi.Op, name string, data []byte) error {
	o := options{c}
	timeout := o.duration("timeout")
	setDocument := func(value []byte, err error) error {
		if len(value) > 0 {
			c.SetDocument(value)
		}
		return err
	}
	report := func(result guest.Result) error {
		c.Return("type", result.ContentType())
		c.Return("edge", strings.Join(result.Edges()[1:], ""))
		c.Return("id", result.ID())
		return setDocument(result.Document(), result.Err())
	}
	switch op {
	case "race":
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		called, notified := make(chan guest.Result, 1), make(chan func() error, 1)
		go func() { called <- c.WithContext(ctx).Call(name, data) }()
		go func() {
			notification, err := c.WithContext(ctx).Wait("signals", "race", time.Hour)
			notified <- func() error { return setDocument(notification, err) }
		}()
		select {
		case result := <-called:
			c.Return("own", result.Register("count"))
			return report(result)
		case reportWait := <-notified:
			return reportWait()
		}
	case abi.OpCheckpoint:
		return c.Checkpoint()
	case abi.OpCall:
		return report(c.Call(name, data, guest.CallOptions{
			Pass: o.emit().Pass, ContentType: o.text("contentType"), Into: o.text("into"), Timeout: timeout,
		}))
	case abi.OpEmit:
		return c.Emit(name, data, o.emit())
	case abi.OpRequest:
		return report(c.Request(name, data, guest.RequestOptions{
			Sync: o.text("isSync") != "", Timeout: timeout, TTL: o.duration("ttl"), Into: o.text("into"), EmitOptions: o.emit(),
		}))
	case abi.OpReply:
		return c.Reply(guest.Reply{
			Service: name, ID: o.text("id"), Data: data, ContentType: o.text("contentType"),
			IsSuccess: o.text("isSuccess") == "", ErrorMessage: o.text("errorMessage"), Attempts: o.number("attempts"),
			SleepBetweenAttempts: o.duration("sleepBetweenAttempts"), ConfirmationTimeout: o.duration("confirmationTimeout"),
		})
	case abi.OpDefer:
		_, err := c.Defer(timeout)
		return err
	case abi.OpNotify:
		return c.Notify(name, o.text("key"), data, guest.NotifyOptions{TTL: o.duration("ttl"), All: o.text("all") != ""})
	case abi.OpWait:
		return setDocument(c.Wait(name, o.text("key"), timeout))
	case abi.OpTaskResult:
		if name == abi.ResultsFile {
			return setDocument(c.ResultsFile())
		}
		return report(c.TaskResult())
	case abi.OpRecordError:
		return c.RejectRecord(o.number("line"), data, name)
	case abi.OpOutcomeSet:
		if name == abi.EdgeSuccess {
			c.MarkSucceeded()
		} else {
			c.MarkFailed(string(data))
		}
		return nil
	case abi.OpConfigGet:
		return setDocument([]byte(c.Config(name)), nil)
	case abi.OpSecretGet:
		return setDocument([]byte(c.Secret(name)), nil)
	case abi.OpStateGet:
		return setDocument(c.State(name))
	case abi.OpStateSet:
		return c.SetState(name, data, guest.StateOptions{TTL: o.duration("ttl")})
	case abi.OpStateDelete:
		return c.DeleteState(name)
	case abi.OpHostCall:
		return setDocument(c.HostCall(name, data))
	case abi.OpHTTP:
		request := guest.HTTPRequest{Method: o.text("method"), URL: name, Body: data, Timeout: timeout}
		if line := o.text("header"); line != "" {
			request.Header = abi.ParseHeader([]string{line})
		}
		response, err := c.HTTP(request)
		c.Return("head", abi.FormatHead(response.Status, response.Header))
		return setDocument(response.Body, err)
	}
	panic("no action " + op)
}
