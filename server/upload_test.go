package server_test

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/runtime/model"
)

func TestUploadWithWarmup(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t), t.Context()
	script := runtime.Script{Language: runtime.KindJavaScript, Source: `let table;
export default (c) => c.text() === "query" ? String(table) : (table ??= "built");`}
	samples := runtime.Warmup{{Document: []byte("{}"), ContentType: "application/json"}, {Document: bytes.Repeat([]byte("\r\n--\xff"), 20_000)}, {}}
	info := must(f.client.DeployScript(ctx, "lazy", script, runtime.DeployOptions{Warmup: samples}))
	if info.WarmupHash != samples.Hash() || info.SourceHash != script.HashSource() || len(info.Warnings) > 0 {
		t.Errorf("got %+v, expected the hashes %s and %s, and no warning", info, samples.Hash(), script.HashSource())
	}
	f.send("POST /v1/channels/lazy/call", "query").assert(t, 200, "built")

	const route, formType, end = "PUT /v1/channels/lazy/module", "Content-Type: multipart/form-data; boundary=b", "--b--\r\n"
	formatPart := func(name string) string {
		return "--b\r\nContent-Disposition: form-data; name=" + name + "\r\n\r\ncontent\r\n"
	}
	f.send(route, formatPart("module")+formatPart("sample")+end, formType).assertProblem(t, 400, runtime.ErrInvalid, "unexpected part")
	f.send(route, formatPart("module")+"--b\r\n", formType).assertProblem(t, 400, runtime.ErrInvalid, "not valid multipart/form-data")
	f.send(route, formatPart("warmup")+end, formType).assertProblem(t, 400, runtime.ErrInvalidModule, "the module is empty")
	f.send(route, strings.Repeat(formatPart("warmup"), model.MaxWarmupSamples+1)+end, formType).assertProblem(t, 400, runtime.ErrInvalid, "use at most 8")
}

func TestDeploymentIsEitherCancelledOrCommitted(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t), t.Context()
	for round := range 20 {
		id := fmt.Sprint("upload-", round)
		deploy := func() error {
			script := runtime.Script{Language: runtime.KindJavaScript, Source: fmt.Sprintf("export default () => %q", id)}
			_, err := f.client.DeployScript(ctx, id, script, runtime.DeployOptions{DeploymentID: id})
			return err
		}
		var deployErr, cancelErr error
		var group sync.WaitGroup
		// Round 0 cancels first, round 1 deploys first, and the others race.
		if round != 0 {
			group.Go(func() { deployErr = deploy() })
		}
		if round == 1 {
			group.Wait()
		}
		time.Sleep(time.Duration(round) * 2 * time.Millisecond)
		cancelErr = f.client.Channels().CancelDeployment(ctx, id, id)
		if group.Wait(); round == 0 {
			deployErr = deploy()
		}
		_, getErr := f.client.Channels().Get(ctx, id)
		isCancelled := cancelErr == nil && errors.Is(deployErr, runtime.ErrConflict) && errors.Is(getErr, runtime.ErrChannelNotFound)
		isCommitted := errors.Is(cancelErr, runtime.ErrConflict) && deployErr == nil && getErr == nil
		if (!isCancelled || round == 1) && (!isCommitted || round == 0) {
			t.Errorf("round %d: the upload gave %v, its cancellation %v, and reading the channel %v", round, deployErr, cancelErr, getErr)
		}
	}
	f.send("PUT /v1/channels/orders/module?deployment=a/b", "module").assertProblem(t, 400, runtime.ErrInvalid, "cannot name a deployment")
	f.send("PUT /v1/channels/orders/module?deployment=", "module").assertProblem(t, 400, runtime.ErrInvalid, "deployment is empty")
}
