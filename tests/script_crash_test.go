package tests

import (
	"encoding/json/v2"
	"slices"
	"testing"

	"github.com/sluice/sluice/internal/testwait"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/tests/harness"
)

// startScriptNode starts a node with the notify configuration "go", and a JavaScript channel for each entry of sources.
func startScriptNode(t *testing.T, options harness.Options, sources map[string]string) *harness.Node {
	t.Helper()
	options.Args = []string{"--lease", "3s"}
	node, ctx := harness.Start(t, options), harness.NewContext(t)
	_, err := node.Client.Notifications().Put(ctx, "go", runtime.NotifyConfig{Schema: []byte("{}")})
	harness.RequireNoError(t, err)
	for name, source := range sources {
		_, err := node.Client.DeployScript(ctx, name, runtime.Script{Language: runtime.KindJavaScript, Source: source})
		harness.RequireNoError(t, err)
	}
	return node
}

func killAndRestart(node *harness.Node) {
	node.Kill()
	node.Start()
}

func TestScriptPromiseAllSurvivesKills(t *testing.T) {
	t.Parallel()
	const requestCount, waiterCount = 200, 20
	sources := map[string]string{
		// Each result repeats the token, so the last line checks that a replay gets the same random values.
		"batch": `export default async function (c) {
			const token = crypto.randomUUID() + Math.random();
			const results = await Promise.all(Array.from({ length: c.json() }, (_, index) => c.request("square", { index, token })));
			return results.map((result) => (result.register("token") === token ? result.json() : -1));
		}`,
		"square": `export default async function (c) {
			const { index, token } = c.json();
			if (index % 10 === 0) await c.wait("go", "release", { timeout: "1h" });
			c.setReturn("token", token);
			return index * index;
		}`,
	}
	harness.ForEachStore(t, func(t *testing.T, options harness.Options) {
		node, ctx := startScriptNode(t, options, sources), harness.NewContext(t)
		id, err := node.Client.Emit(ctx, "batch", newMessage("200"))
		harness.RequireNoError(t, err)
		for _, remaining := range []int{waiterCount, waiterCount / 2} {
			waitForWaiterCount(t, node, remaining)
			killAndRestart(node)
			for range waiterCount / 2 {
				sendNotification(t, node, "release", "{}")
			}
		}

		status, err := node.Client.Await(ctx, id)
		harness.RequireNoError(t, err)
		var got, expected []int
		for index := range requestCount {
			expected = append(expected, index*index)
		}
		if err := json.Unmarshal(status.Document, &got); err != nil || !slices.Equal(got, expected) || status.Attempts != 1 {
			t.Errorf("got %v after %d attempts (%s), expected %v after 1", got, status.Attempts, status.ErrorDetail, expected)
		}
		counts, err := node.Client.Outcomes().Count(ctx, "square")
		var total int64
		for _, count := range counts {
			total += count
		}
		if err != nil || total != requestCount {
			t.Errorf("the queues of square hold %v (%v), expected %d messages", counts, err, requestCount)
		}
	})
}

func TestScriptPromiseRaceSurvivesKills(t *testing.T) {
	t.Parallel()
	sources := map[string]string{"decide": `export default function (c) {
		const [id, delay] = c.text().split(" ");
		const waitFor = async (event) => event + " " + (await c.wait("go", id + "/" + event, { timeout: "72h" })).text();
		return Promise.race([waitFor("approved"), waitFor("cancelled"), c.sleep(delay).then(() => "expired")]);
	}`}
	harness.ForEachStore(t, func(t *testing.T, options harness.Options) {
		node, ctx := startScriptNode(t, options, sources), harness.NewContext(t)
		expected := map[string]string{}
		for _, c := range [][2]string{{"a 1h", "approved 1"}, {"b 1h", "cancelled 2"}, {"c 2s", "expired"}} {
			id, err := node.Client.Emit(ctx, "decide", newMessage(c[0]))
			harness.RequireNoError(t, err)
			expected[id] = c[1]
			// On a slow machine, the sleep may end before the status is read.
			testwait.Until(t, "the message is waiting or finished", func() bool {
				status, err := node.Client.Status(ctx, id)
				harness.RequireNoError(t, err)
				return status.State == runtime.Waiting || status.State.Final()
			})
		}
		killAndRestart(node)
		sendNotification(t, node, "a/approved", "1")
		sendNotification(t, node, "b/cancelled", "2")
		sendNotification(t, node, "b/approved", "3")
		killAndRestart(node)

		for id, document := range expected {
			status, err := node.Client.Await(ctx, id)
			harness.RequireNoError(t, err)
			if string(status.Document) != document || status.Attempts != 1 {
				t.Errorf("got %q after %d attempts (%s), expected %q after 1", status.Document, status.Attempts, status.ErrorDetail, document)
			}
		}
		waitForWaiterCount(t, node, 0)
		pending, err := node.Client.Notifications().Pending(ctx, "go")
		if err != nil || len(pending.Items) != 1 {
			t.Errorf("pending = %+v (%v), expected only the notification that lost its race", pending.Items, err)
		}
	})
}
