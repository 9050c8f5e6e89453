package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/sluice/internal/manifest"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/queues/diskqueue"
	"github.com/sluice/sluice/queues/redisqueue"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server"
)

const (
	defaultListen = "127.0.0.1:8080"
	// shutdownResponseTimeout is the time that calls cancelled at the end of the grace period have to send their responses.
	shutdownResponseTimeout = time.Second
)

// node holds the configuration of sluice serve, and of the commands that open the store directly.
type node struct {
	data         dataDirectory
	listen       string
	publicListen string
	redis        string
	manifest     string
	tlsCert      string
	tlsKey       string
	grace        time.Duration
	logLevel     slog.Level
	runtime      runtime.Config
	server       server.Config

	redisOptions redisqueue.Options
}

func (a *app) newServeCommand() *cobra.Command {
	n := &node{runtime: runtime.Config{Limits: runtime.Limits{}.WithDefaults()}}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a server",
		Long: "Run a server. Each flag is also an environment variable: --max-module is SLUICE_MAX_MODULE.\n" +
			"The token is SLUICE_TOKEN, and the key that encrypts secrets is SLUICE_SECRET_KEY. If unset, each is\n" +
			"generated into the data directory, except that nodes on Redis must be given the key.",
		Args: checkArgCount,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if err := setFlagsFromEnvironment(cmd.LocalFlags()); err != nil {
				return err
			}
			if n.data, err = a.resolveDataDirectory(); err != nil {
				return err
			}
			return n.serve(cmd.Context(), a.newLogger(n.logLevel))
		},
	}
	flags, limits := cmd.Flags(), &n.runtime.Limits
	flags.StringVar(&n.listen, "listen", defaultListen, "the `address` to listen on; port 0 selects a free port")
	flags.StringVar(&n.publicListen, "public-listen", "", "a second `address`, which serves only endpoints and webhooks")
	flags.StringVar(&n.redis, "redis", "", "store channels and messages in the Redis at this `URL` instead of the data directory")
	flags.StringVar(&n.manifest, "apply", "", "apply this manifest `file` before accepting requests")
	flags.StringVar(&n.tlsCert, "tls-cert", "", "serve HTTPS with the certificate chain in this PEM `file`")
	flags.StringVar(&n.tlsKey, "tls-key", "", "the PEM `file` of the certificate's private key")
	flags.DurationVar(&n.grace, "grace", 25*time.Second, "how long running work may continue after SIGTERM")
	flags.TextVar(&n.logLevel, "log-level", slog.LevelInfo, "the lowest `level` to log: debug, info, warn or error")
	flags.DurationVar(&n.server.ClientTimeout, "client-timeout", server.DefaultClientTimeout, "the timeout for a client's headers, and for its body in addition to 1s per 16KiB")
	flags.StringVar(&n.runtime.Node, "node", "", "this node's `name` (default: the host name and a random suffix)")
	flags.BoolVar(&n.runtime.NoWorkers, "no-workers", false, "do not run queued messages on this node")
	flags.DurationVar(&n.runtime.Lease, "lease", 0, "the time after which other nodes reclaim a failed node's messages (default 15s)")
	flags.Var(sizeFlag{&n.runtime.Memory}, "memory", "the budget for instances, compiled code, request bodies and messages in progress (default: half of what the process may use)")
	flags.Var(sizeFlag{&limits.Module}, "max-module", "the maximum size of a module")
	flags.Var(sizeFlag{&limits.Document}, "max-document", "the maximum size of a document")
	flags.Var(sizeFlag{&limits.RecordFile}, "max-record-file", "the maximum size of a file queued to a csv or fixed-length channel")
	flags.Var(sizeFlag{&limits.Registers}, "max-registers", "the maximum size of a message's registers")
	flags.IntVar(&limits.CallDepth, "max-call-depth", limits.CallDepth, "the maximum depth of nested calls")
	flags.IntVar(&limits.Effects, "max-effects", limits.Effects, "the maximum number of messages that one run emits")
	flags.Var(sizeFlag{&limits.EffectBytes}, "max-effect-bytes", "the maximum total size of the messages that one run emits")
	flags.Var(sizeFlag{&limits.Journal}, "max-journal", "the maximum size of a waiting message's journal")
	flags.Var(sizeFlag{&limits.Log}, "max-log", "the maximum size of one run's log")
	return cmd
}

func (a *app) newLogger(level slog.Level) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if a.json {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}

func (n *node) serve(ctx context.Context, log *slog.Logger) error {
	if n.server.ClientTimeout <= 0 || n.grace < 0 {
		return errors.New("--client-timeout must be positive, and --grace not negative")
	}
	n.runtime.Logger, n.server.Logger = log, log
	slog.SetDefault(log) // The stores use the default logger.
	ctx, restoreSignals := withInterrupt(ctx)
	defer restoreSignals()
	hangups := catchHangups()
	tlsConfig, err := n.loadTLS(log)
	var startupManifest *manifest.Manifest
	if err == nil && n.manifest != "" {
		startupManifest, err = readManifest(n.manifest)
	}
	if err == nil {
		err = n.prepareDataDirectory()
	}
	if err != nil {
		return err
	}
	go n.reloadTokensOnHangup(ctx, hangups)
	n.redisOptions.HistoryFile = n.data.path(redisHistoryFile)
	// Listen first, so that a port that is in use stops the node before it runs any message.
	listeners, err := n.openListeners()
	if err != nil {
		return err
	}
	defer listeners.close()
	flushTraces := n.startTracing(ctx, log)
	defer flushTraces()
	rt, err := n.openRuntime(ctx)
	if err != nil {
		return err
	}
	gate := newStartupGate()
	listeners.configure(rt, n.server, tlsConfig, gate)
	serveErr := listeners.serve()
	_, budget := rt.MemoryUse()
	limitHeap(budget)
	err = n.applyManifest(ctx, rt, startupManifest)
	gate.finish(err)
	if err == nil {
		n.publishAddress(ctx, rt, listeners)
		select {
		case err = <-serveErr:
		case <-ctx.Done():
		}
	}
	restoreSignals() // A second signal terminates the process immediately.
	return errors.Join(err, n.drain(rt, listeners))
}

// prepareDataDirectory creates the data directory, and sets the token from the environment or the token file.
func (n *node) prepareDataDirectory() error {
	if err := os.MkdirAll(string(n.data), 0o700); err != nil {
		return fmt.Errorf("%w: choose another directory with --data", err)
	}
	n.server.FirstTokens = new(server.FirstTokens)
	return n.loadFirstTokens(n.data.ensureTokens)
}

func (n *node) openRuntime(ctx context.Context) (*runtime.Runtime, error) {
	store, err := n.openStore(ctx)
	if err != nil {
		return nil, err
	}
	n.runtime.Store, n.runtime.CacheDir, n.runtime.ParallelCompile = store, n.data.path(cacheDirectory), true
	n.runtime.SecretKey = os.Getenv(secretKeyVariable)
	return runtime.Open(ctx, n.runtime)
}

func (n *node) openStore(ctx context.Context) (queues.Store, error) {
	if n.redis != "" {
		return redisqueue.OpenWith(ctx, n.redis, n.redisOptions)
	}
	return diskqueue.Open(n.data.path(storeDirectory))
}

// publishAddress logs the server's address, and writes it to the data directory for other commands to find.
func (n *node) publishAddress(ctx context.Context, rt *runtime.Runtime, listeners httpListeners) {
	for _, public := range listeners[1:] {
		n.server.Logger.Info("serving endpoints and webhooks", "publicAddress", public.Addr().String())
	}
	boundAddress := *listeners[0].Addr().(*net.TCPAddr)
	localAddress := boundAddress
	if localAddress.IP.IsUnspecified() {
		localAddress.IP = net.IPv4(127, 0, 0, 1)
	}
	url := "http://" + localAddress.String()
	if n.tlsCert != "" {
		url = "https://" + localAddress.String()
	}
	if err := n.data.writeAddress(url); err != nil {
		n.server.Logger.Warn("the address file could not be written, so commands need --server", "error", err)
	}
	durability, err := rt.Health(ctx)
	if err != nil {
		n.server.Logger.Warn("not ready", "error", err)
	}
	n.server.Logger.Info("listening", "address", boundAddress.String(), "url", url, "console", url+"/", "data", string(n.data), "durability", durability)
}

// drain shuts down rt and listeners concurrently, since closing the runtime is what ends long-polling requests.
func (n *node) drain(rt *runtime.Runtime, listeners httpListeners) error {
	n.server.Logger.Info("draining", "grace", n.grace)
	workCtx, cancelWork := context.WithTimeout(context.Background(), n.grace)
	defer cancelWork()
	responseCtx, cancelResponses := context.WithCancel(context.Background())
	defer cancelResponses()
	closeErr := make(chan error, 1)
	go func() {
		closeErr <- rt.Close(workCtx)
		<-workCtx.Done()
		time.AfterFunc(shutdownResponseTimeout, cancelResponses)
	}()
	if listeners.shutDown(responseCtx) != nil {
		n.server.Logger.Warn("some clients were still connected at the end of the grace period")
	}
	return <-closeErr
}
