package sources_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/sluice/sluice/internal/testwait"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/sources/directory"
)

// startPausedSource starts source on a new channel of rt, which is paused, and waits until it has claimed a file.
func (i inbox) startPausedSource(rt *runtime.Runtime, source runtime.Source) {
	must(rt.Channels().Put(i.t.Context(), "paused", runtime.Settings{Processor: "external"}))
	must(rt.Channels().Pause(i.t.Context(), "paused"))
	requireNoError(i.t, rt.StartSource("paused", "paused", source))
	testwait.Until(i.t, "the source is blocked", func() bool { return rt.ListSources()[0].State == runtime.SourceBlocked })
}

func TestSourcesOfOneDirectoryEmitOnlyTheirOwnFiles(t *testing.T) {
	t.Parallel()
	for _, tenant := range []string{runtime.DefaultTenant, "acme"} {
		t.Run(tenant, func(t *testing.T) {
			t.Parallel()
			const fileCount = 5
			in, f := newInbox(t), newFixture(t)
			for index := range fileCount {
				in.writeFile(fmt.Sprint(index, ".csv"), fmt.Sprint("csv ", index))
				in.writeFile(fmt.Sprint(index, ".xml"), fmt.Sprint("xml ", index))
			}
			must(f.Tenants().Put(t.Context(), "acme", runtime.Caps{}))
			other := f.Tenant(tenant)
			in.startPausedSource(other, in.newSource(directory.Config{Pattern: "*.xml", MinAge: shortMinAge}))
			f.startSource(in.newSource(directory.Config{Pattern: "*.csv", MinAge: shortMinAge}))
			in.waitForFiles("done/*.csv", fileCount)
			f.assertExactlyOnce(fileCount)

			must(other.Channels().Resume(t.Context(), "paused"))
			in.waitForFiles(".sluice/emitted/*/*/*.xml", fileCount)
			in.writeFile("last.csv", "last")
			in.waitForFiles("done/*.csv", fileCount+1)
			if got := in.listFiles("*/*.xml"); len(got) != 0 {
				t.Errorf("got the archived files %q, expected none before their outcomes", got)
			}
		})
	}
}

func TestDirectoryEmitsFileClaimedUnderEarlierPattern(t *testing.T) {
	t.Parallel()
	in, earlier, f := newInbox(t), newFixture(t), newFixture(t)
	in.writeFile("a.csv", "a")
	in.startPausedSource(earlier.Runtime, in.newSource(directory.Config{Pattern: "*.csv", MinAge: shortMinAge}))
	requireNoError(t, earlier.Close(context.Background()))
	f.startSource(in.newSource(directory.Config{MinAge: shortMinAge}))
	in.assertArchived("done/a.*.csv", ".result", "result of a")
}

func TestDirectoryKeepsFileOfAnotherServer(t *testing.T) {
	t.Parallel()
	in, other, f := newInbox(t), newFixture(t), newFixture(t)
	must(other.Channels().Put(t.Context(), channel, runtime.Settings{Processor: "external"}))
	in.writeFile("a.xml", "a")
	other.startSource(in.newSource(directory.Config{Pattern: "*.xml", MinAge: shortMinAge}))
	in.waitForFiles(".sluice/emitted/*/*/a.xml", 1)
	in.writeFile("b.csv", "b")
	f.startSource(in.newSource(directory.Config{Pattern: "*.csv", MinAge: shortMinAge}))
	in.waitForFiles("done/b.*.csv", 1)
	if got := in.listFiles("failed/*"); len(got) != 0 {
		t.Errorf("got the failed files %q, expected none", got)
	}
}
