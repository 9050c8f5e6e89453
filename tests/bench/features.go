package main

var (
	allGuests = []string{"go", "rust", "js", "extism"}
	// sdkGuests have the operations of a workflow.
	sdkGuests = []string{"go", "rust", "js"}
	jsGuest   = []string{"js"}
)

var features = []feature{
	{name: "call", guests: allGuests, isExhaustive: true, start: func(t trial) operation { return t.newEchoOperation(t.deployGuest("echo"), t.call) }},
	{name: "async-call", guests: jsGuest, maxBytes: 1e6, start: func(t trial) operation { return t.newEchoOperation(t.deployGuest("async-echo"), t.call) }},
	{name: "nested-call", guests: sdkGuests, start: func(t trial) operation { return t.newEchoOperation(t.deployGuest("nested"), t.call) }},
	{name: "emit", guests: allGuests, isExhaustive: true, start: func(t trial) operation { return t.newEchoOperation(t.deployGuest("echo"), t.emitAndAwait) }},
	{name: "route", start: func(t trial) operation { return t.newEchoOperation("routed", t.emitAndFollow) }},
	{name: "ordered-emit", start: trial.orderedEmit},
	{name: "rate-limit", maxBytes: 1e6, start: func(t trial) operation { return t.newEchoOperation("rate-limited", t.emitAndAwait) }},
	{name: "concurrency-limit", maxBytes: 1e6, start: trial.emitPastConcurrencyLimit},
	{name: "request", start: func(t trial) operation { return t.newEchoOperation("echo", t.request) }},
	{name: "external-worker", start: trial.externalWorker},
	{name: "reply", start: func(t trial) operation { return t.newEchoOperation(t.deployGuest("defer"), t.requestAndReply) }},
	{name: "records", start: trial.records},
	{name: "state", start: trial.state},

	{name: "notify-wait", maxBytes: 1 << 20, start: func(t trial) operation { return t.newEchoOperation(signalConfig, t.notifyAndWait) }},
	{name: "resume", start: trial.resume},
	{name: "fan-out", guests: sdkGuests, maxBytes: 1e6, start: func(t trial) operation { return t.newEchoOperation(t.deployGuest("fan-out"), t.request) }},
	{name: "checkpoint", guests: sdkGuests, start: func(t trial) operation { return t.newEchoOperation(t.deployGuest("checkpoint"), t.request) }},
	{name: "repeated-wait", guests: sdkGuests, maxBytes: 1 << 20, start: trial.repeatWait},
	{name: "upgrade", guests: sdkGuests, maxBytes: 1e6, start: trial.upgradeWaitingMessage},
	{name: "restart-waiting", maxBytes: 1e6, start: trial.restartWaitingMessage},

	{name: "endpoint", only: "http", isExhaustive: true, start: trial.callEndpoint},
	{name: "gzip-webhook", only: "http", isExhaustive: true, start: trial.postCompressedWebhook},
	{name: "directory-source", only: "go", hasOwnRuntime: true, start: trial.readDirectorySource},
	{name: "stream-source", only: "go", hasOwnRuntime: true, start: trial.readStreamSource},

	{name: "list", start: trial.list},
	{name: "redrive", start: trial.redrive},
	{name: "search-key", maxBytes: 1e6, start: trial.searchByKey},
	{name: "search-text", start: trial.searchByText},
	{name: "repair", maxBytes: 1e6, start: trial.repairByFilter},
	{name: "edit", start: trial.editFailedMessage},
	{name: "flow", maxBytes: 1e6, start: trial.readFlow},

	{name: "deploy", start: trial.measureDeploy},
	{name: "script-deploy", maxBytes: 1e6, start: trial.deployEditedScript},
	{name: "script-trial", start: trial.tryEchoScript},

	{name: "logs", hasNoInput: true, start: trial.readLogs},
	{name: "usage", hasNoInput: true, start: trial.readUsage},
	{name: "backup", isDiskOnly: true, hasOwnRuntime: true, start: trial.backUpLiveStore},
}
