package sources_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/internal/testwait"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/sources/directory"
)

const shortMinAge = runtime.Duration(time.Millisecond)

// inbox is a directory that a test fills.
type inbox struct {
	t    *testing.T
	path string
}

// newInbox must be called before newFixture, so that the nodes close before the directory is removed.
func newInbox(t *testing.T) inbox { return inbox{t, t.TempDir()} }

func (i inbox) newSource(config directory.Config) runtime.Source {
	config.Path = i.path
	return must(directory.New(config))
}

// writeFile publishes a complete file with a rename.
func (i inbox) writeFile(name, content string) {
	temporary := filepath.Join(i.path, ".upload")
	requireNoError(i.t, os.WriteFile(temporary, []byte(content), 0o600))
	requireNoError(i.t, os.Rename(temporary, filepath.Join(i.path, name)))
}

func (i inbox) listFiles(pattern string) []string {
	return must(filepath.Glob(filepath.Join(i.path, pattern)))
}

// waitForFiles returns the contents of the files that match pattern, once there are count.
func (i inbox) waitForFiles(pattern string, count int) (contents []string) {
	i.t.Helper()
	testwait.Until(i.t, fmt.Sprintf("%d files match %s", count, pattern), func() bool { return len(i.listFiles(pattern)) == count })
	for _, path := range i.listFiles(pattern) {
		contents = append(contents, string(must(os.ReadFile(path))))
	}
	return contents
}

// assertArchived waits for the file that matches pattern, and checks that the file with suffix beside it contains expected.
func (i inbox) assertArchived(pattern, suffix, expected string) {
	i.t.Helper()
	testwait.Until(i.t, "a file matches "+pattern, func() bool { return len(i.listFiles(pattern)) == 1 })
	if got := string(must(os.ReadFile(i.listFiles(pattern)[0] + suffix))); !strings.Contains(got, expected) {
		i.t.Errorf("%s%s has %.200q, expected %q", pattern, suffix, got, expected)
	}
}

func TestDirectoryArchivesFileWithOutcome(t *testing.T) {
	t.Parallel()
	in, f := newInbox(t), newFixture(t)
	ignored := []string{".hidden", "a.csv.part", "b.TMP", "~$c.csv", "a.csv~", "Thumbs.db"}
	for _, name := range ignored {
		in.writeFile(name, "ignored")
	}
	requireNoError(t, os.Mkdir(filepath.Join(in.path, "nested.csv"), 0o700))
	in.writeFile("order 1.XML", "<order/>")
	f.startSource(in.newSource(directory.Config{MinAge: shortMinAge}))
	in.assertArchived("done/order 1.*.XML", ".result", "result of <order/>")
	if got := f.listInputs()[0]; got.ContentType != "application/xml" || got.Registers["file.name"] != "order 1.XML" || got.Registers["sys.principal"] != "source:test" {
		t.Errorf("got %+v, expected the type application/xml, the file's name and the principal source:test", got)
	}
	in.writeFile("failing.txt", "fail")
	in.assertArchived("failed/failing.*.txt", ".error", "the channel failed")
	in.writeFile("empty.txt", "")
	in.assertArchived("done/empty.*.txt", ".result", "result of ")
	if got := in.waitForFiles(".hidden", 1); f.countMessages() != 3 || len(in.listFiles("[abnT~]*")) != 6 {
		t.Errorf("got %d messages and the files %q and %q, expected 3 messages and every ignored file", f.countMessages(), got, in.listFiles("*"))
	}
}

func TestDirectoryDoesNotReadGrowingFile(t *testing.T) {
	t.Parallel()
	// With a simulated clock, a stall of the machine cannot leave the file unchanged for minAge.
	synctest.Test(t, func(t *testing.T) {
		const minAge = 2 * time.Second
		in, f := newInbox(t), newFixture(t)
		in.writeFile("complete.txt", "complete")
		path := filepath.Join(in.path, "growing.txt")
		in.writeFile("growing.txt", "")
		f.startSource(in.newSource(directory.Config{MinAge: runtime.Duration(minAge)}))
		// The file grows until its sibling has been archived, under an old modification time, as during cp -p.
		expected := ""
		testwait.Until(t, "the complete file is archived", func() bool {
			appendToFile(t, path, "x")
			requireNoError(t, os.Chtimes(path, time.Time{}, time.Unix(0, 0)))
			expected += "x"
			return len(in.listFiles("done/complete.*.txt")) == 1
		})
		if got := string(f.waitForInputs(2)[1].Document); got != expected {
			t.Errorf("got a document of %d bytes, expected %d", len(got), len(expected))
		}
	})
}

func appendToFile(t *testing.T, path, text string) {
	file := must(os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0))
	must(file.WriteString(text))
	requireNoError(t, file.Close())
}

func TestDirectoryFailsFileThatGrowsAfterItIsRead(t *testing.T) {
	t.Parallel()
	in, f := newInbox(t), newFixture(t)
	must(f.Channels().Put(t.Context(), channel, runtime.Settings{Processor: "external"}))
	in.writeFile("a.txt", "head")
	f.startSource(in.newSource(directory.Config{MinAge: shortMinAge}))
	const emittedFile = ".sluice/emitted/*/*/a.txt"
	in.waitForFiles(emittedFile, 1)
	appendToFile(t, in.listFiles(emittedFile)[0], " and tail")
	must(f.Channels().Put(t.Context(), channel, runtime.Settings{Processor: channel}))
	in.assertArchived("*/a.*.txt", ".error", "it has 13 bytes, but its message (succeeded) had 4")
	in.waitForFiles("failed/a.*.txt", 1)
}

func TestDirectoryDetectsJSONWithoutExtension(t *testing.T) {
	t.Parallel()
	in, f := newInbox(t), newFixture(t)
	in.writeFile("order-17", `{"id": 17}`)
	f.startSource(in.newSource(directory.Config{MinAge: shortMinAge}))
	if got := f.waitForInputs(1)[0]; got.ContentType != "application/json" || string(got.Document) != `{"id": 17}` {
		t.Errorf("got %+v, expected the whole document with the type application/json", got)
	}
}

func TestDirectoryEmitsSecondFileOfSameName(t *testing.T) {
	t.Parallel()
	in, f := newInbox(t), newFixture(t)
	f.startSource(in.newSource(directory.Config{MinAge: shortMinAge}))
	expected := []string{"same", "same", "third"}
	for index, content := range expected {
		in.writeFile("orders.csv", content)
		f.waitForInputs(index + 1)
	}
	if got := in.waitForFiles("done/orders.*.csv", 3); !slices.Equal(slices.Sorted(slices.Values(got)), expected) || f.countMessages() != 3 {
		t.Errorf("got %q in done/ and %d messages, expected %q and 3", got, f.countMessages(), expected)
	}
}

func TestDirectoryWaitsForMarker(t *testing.T) {
	t.Parallel()
	in, f := newInbox(t), newFixture(t)
	for _, name := range []string{"unmarked.csv", "marked.csv", "marked.csv.ok", "other.xml", "other.xml.ok"} {
		in.writeFile(name, name)
	}
	f.startSource(in.newSource(directory.Config{Pattern: "*.csv*", Marker: ".ok"}))
	in.assertArchived("done/marked.*.csv", "", "marked.csv")
	expected := []string{"other.xml", "other.xml.ok", "unmarked.csv"}
	if got := in.waitForFiles("[^.]*.*", 3); !slices.Equal(got, expected) || f.countMessages() != 1 {
		t.Errorf("got the remaining files %q and %d messages, expected %q and 1", got, f.countMessages(), expected)
	}
}

func TestDirectoryMovesUnusableFilesToFailed(t *testing.T) {
	t.Parallel()
	in, outside, f := newInbox(t), newInbox(t), newFixture(t)
	outside.writeFile("target", "private")
	requireNoError(t, os.Symlink(filepath.Join(outside.path, "target"), filepath.Join(in.path, "link.txt")))
	in.writeFile("large.txt", strings.Repeat("x", 128<<10+1))
	in.writeFile("rejected.txt", "invalid")
	in.writeFile("long"+strings.Repeat("é", 123)+".txt", "long")
	in.writeFile("odd\n*=$.txt", "odd")
	f.startSource(in.newSource(directory.Config{MinAge: shortMinAge}))
	in.assertArchived("failed/link.*.txt", ".error", "symbolic link")
	in.assertArchived("failed/large.*.txt", ".error", "document limit of 128KiB")
	in.assertArchived("failed/rejected.*.txt", ".error", "the document is invalid")
	in.assertArchived("done/long*.txt", ".result", "result of long")
	in.assertArchived("done/odd*.txt", ".result", "result of odd")
	if got := f.waitForState(runtime.SourceRunning); got.Emitted != 2 || got.Rejected != 3 || len(f.listInputs()) != 2 {
		t.Errorf("got %+v and %d runs, expected 2 emitted, 3 rejected and 2 runs", got, len(f.listInputs()))
	}
}

func TestDirectoryStreamsRecordFile(t *testing.T) {
	t.Parallel()
	in, f := newInbox(t), newFixture(t)
	must(f.Channels().Put(t.Context(), channel, runtime.Settings{Processor: "csv", Records: &runtime.Records{Fields: []runtime.Field{{Name: "n", Type: "integer"}, {Name: "text"}}}}))
	const rowCount = 3000
	in.writeFile("rows.csv", "n,text\nbad,row\n"+strings.Repeat("1,"+strings.Repeat("x", 1000)+"\n", rowCount))
	f.startSource(in.newSource(directory.Config{MinAge: shortMinAge}))
	// With * for the id, the pattern would also match the results file.
	idPattern := strings.Repeat("[^.]", len(queues.NewID().String()))
	in.assertArchived("done/rows."+idPattern+".csv", ".results.csv", "bad,row")
	if got := strings.Count(in.waitForFiles("done/*.result", 1)[0], strings.Repeat("x", 1000)); got != rowCount {
		t.Errorf("the result has %d rows, expected %d", got, rowCount)
	}
}

func TestDirectoryWaitsForPausedOrFullChannel(t *testing.T) {
	t.Parallel()
	const fileCount = 40
	in, f := newInbox(t), newFixture(t)
	for index := range fileCount {
		in.writeFile(fmt.Sprint(index, ".txt"), fmt.Sprint(index))
	}
	f.assertBackpressure(in.newSource(directory.Config{MinAge: shortMinAge}), fileCount)
	in.waitForFiles("done/*.txt", fileCount)
}

// assertBackpressure starts source, which has itemCount items, on a channel that is first paused and then full.
func (f *fixture) assertBackpressure(source runtime.Source, itemCount int) {
	const maxDepth = 3
	t, ctx := f.t, f.t.Context()
	must(f.Channels().Put(ctx, channel, runtime.Settings{Processor: "external", MaxDepth: maxDepth}))
	must(f.Channels().Pause(ctx, channel))
	f.startSource(source)
	if got := f.waitForState(runtime.SourceBlocked); !strings.Contains(got.Detail, "paused") || f.countMessages() != 0 {
		t.Errorf("got %+v and %d messages, expected a paused channel with none", got, f.countMessages())
	}
	must(f.Channels().Resume(ctx, channel))
	testwait.Until(t, "the channel is full", func() bool { return strings.Contains(f.ListSources()[0].Detail, "maxDepth") })
	if got := f.countMessages(); got != maxDepth {
		t.Errorf("got %d messages, expected %d", got, maxDepth)
	}
	must(f.Channels().Put(ctx, channel, runtime.Settings{Processor: channel, MaxDepth: maxDepth}))
	f.assertExactlyOnce(itemCount)
}

func TestDirectoryIsSharedByNodes(t *testing.T) {
	t.Parallel()
	const fileCount = 200
	in, f := newInbox(t), newClusterFixture(t)
	f.startSource(in.newSource(directory.Config{MinAge: shortMinAge}))
	for index := range fileCount {
		in.writeFile(fmt.Sprint(index, ".txt"), fmt.Sprint(index))
	}
	in.waitForFiles("done/*.txt", fileCount)
	f.assertExactlyOnce(fileCount)
	for _, node := range f.nodes {
		if got := node.ListSources()[0]; got.State != runtime.SourceRunning {
			t.Errorf("got %+v, expected a running source", got)
		}
	}
}

func TestDirectoryRecoversWhenParentAppears(t *testing.T) {
	t.Parallel()
	in, f := inbox{t, filepath.Join(t.TempDir(), "mount", "in")}, newFixture(t)
	f.startSource(in.newSource(directory.Config{MinAge: shortMinAge}))
	if got := f.waitForState(runtime.SourceFailing); !strings.Contains(got.Detail, in.path) {
		t.Errorf("got %+v, expected a detail that names %s", got, in.path)
	}
	requireNoError(t, os.MkdirAll(in.path, 0o700))
	in.writeFile("a.txt", "a")
	in.assertArchived("done/a.*.txt", ".result", "result of a")
	f.waitForState(runtime.SourceRunning)
}

func TestSourceFollowsTenantLifecycle(t *testing.T) {
	t.Parallel()
	in, f, ctx := newInbox(t), newFixture(t), t.Context()
	acme := f.Tenant(must(f.Tenants().Put(ctx, "acme", runtime.Caps{})).Name)
	must(acme.Channels().Put(ctx, channel, runtime.Settings{Processor: "external"}))
	requireNoError(t, acme.StartSource("test", channel, in.newSource(directory.Config{MinAge: shortMinAge})))
	must(f.Tenants().Suspend(ctx, "acme"))
	in.writeFile("a.txt", "a")
	if got := f.waitForState(runtime.SourceBlocked); !strings.Contains(got.Detail, "suspended") || got.Emitted != 0 {
		t.Errorf("got %+v, expected a suspended tenant and nothing emitted", got)
	}
	must(f.Tenants().Resume(ctx, "acme"))
	testwait.Until(t, "the file is emitted", func() bool { return f.ListSources()[0].Emitted == 1 })
	requireNoError(t, f.Tenants().Delete(ctx, "acme", true))
	testwait.Until(t, "the source is removed", func() bool { return len(f.ListSources()) == 0 })
}
