package redisqueue

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/queues/internal/wakeup"
)

const (
	// defaultPoolSize is the size of each master's pool. The subscription takes one more.
	defaultPoolSize = 8
	// attemptTimeout bounds one dial, write or read, and callTimeout a call with its retries.
	attemptTimeout = 2 * time.Second
	callTimeout    = 3 * time.Second
)

var errReadOnly = fmt.Errorf("%w: the store was opened with Options.ReadOnly", errors.ErrUnsupported)

// Store is a queues.Store on Redis.
type Store struct {
	// Exactly one of cluster and singleMaster is set.
	cluster      *redis.ClusterClient
	singleMaster *master
	masters      masterSet
	// closeClient closes the client, unless the caller of New owns it.
	closeClient func() error
	options     Options
	formatError atomic.Pointer[error]

	channel string
	// session identifies this Store's batches and wake-ups.
	session         string
	lastBatchNumber atomic.Int64

	watchers wakeup.Registry
	// mayHaveMissedWakeups is set while a batch may have been applied without its wake-ups having been delivered.
	mayHaveMissedWakeups atomic.Bool
	sweeps               sweepSchedule
	history              commitHistory

	lifetimeCtx context.Context
	cancel      context.CancelFunc
	background  sync.WaitGroup
	closeOnce   sync.Once
}

var _ queues.Store = (*Store)(nil)

// go-redis has one logger for the process, which prints every failed dial. The
// same failures reach callers as errors. A program's own redis.SetLogger runs later, and overrides this.
func init() { redis.SetLogger(debugLogger{}) }

type debugLogger struct{}

func (debugLogger) Printf(ctx context.Context, format string, args ...any) {
	slog.DebugContext(ctx, "go-redis", "message", fmt.Sprintf(format, args...))
}

// Open connects to one of these, or with rediss for TLS:
//
//	redis://[[user]:password@]host[:port][/database]
//	redis+sentinel://[[user]:password@]host[:port],.../master[/database]
//	redis+cluster://[[user]:password@]host[:port],...
//
// The parameters durability, replicas and fsync are the Options; docs/operations/redis.md has the rest.
// It rejects a master that is below the durability level, or that may evict keys without a TTL.
func Open(ctx context.Context, url string) (*Store, error) { return OpenWith(ctx, url, Options{}) }

// OpenWith is Open with Options, which the URL's parameters override.
func OpenWith(ctx context.Context, url string, options Options) (*Store, error) {
	target, err := parseURL(url, options)
	if err != nil {
		return nil, err
	}
	return target.open(ctx)
}

func (config *urlConfig) open(ctx context.Context) (*Store, error) {
	client := config.newClient()
	s, err := newStore(ctx, client, config.options, client.Close)
	if err != nil {
		return nil, fmt.Errorf("cannot use Redis at %s: %w", strings.Join(config.settings.Addrs, ","), err)
	}
	return s, nil
}

// New is Open for your own *redis.Client or *redis.ClusterClient, which Close leaves open. Set its
// ContextTimeoutEnabled, or a stalled server holds a call for its ReadTimeout, which should be at least two seconds.
func New(ctx context.Context, client redis.UniversalClient, options Options) (*Store, error) {
	s, err := newStore(ctx, client, options, func() error { return nil })
	if err != nil {
		return nil, fmt.Errorf("cannot use Redis: %w", err)
	}
	return s, nil
}

func newStore(ctx context.Context, client redis.UniversalClient, options Options, closeClient func() error) (*Store, error) {
	s := &Store{options: options, closeClient: closeClient, session: rand.Text()}
	s.masters.byClient = map[*redis.Client]*master{}
	s.lifetimeCtx, s.cancel = context.WithCancel(context.Background())
	if err := s.connect(ctx, client); err != nil {
		_ = s.Close() // The first error is the one that matters.
		return nil, err
	}
	s.history.load(options.HistoryFile, options.storeName)
	s.verifyHistory(ctx)
	s.background.Go(func() { runPeriodically(s.lifetimeCtx, s.verifyHistory) })
	if !options.ReadOnly {
		s.background.Go(s.runSweeper)
	}
	// These retry on the next interval, and requests report the failure meanwhile.
	s.background.Go(func() { runPeriodically(s.lifetimeCtx, func(ctx context.Context) { _ = s.checkFormat(ctx) }) })
	if s.cluster != nil {
		s.background.Go(func() { runPeriodically(s.lifetimeCtx, func(ctx context.Context) { _ = s.refreshMasters(ctx) }) })
	}
	return s, nil
}

func (s *Store) connect(ctx context.Context, client redis.UniversalClient) (err error) {
	if err := s.options.validate(); err != nil {
		return err
	}
	switch client := client.(type) {
	case *redis.Client:
		s.channel = wakeupChannel(client.Options().DB)
		s.singleMaster, err = s.registerMaster(client)
	case *redis.ClusterClient:
		s.channel, s.cluster = wakeupChannel(0), client
		err = s.refreshMasters(ctx)
	default:
		return fmt.Errorf("the client is a %T: pass a *redis.Client or a *redis.ClusterClient", client)
	}
	// Waiting for the subscriptions means that each master has been inspected, and no later wake-up is missed.
	for _, m := range s.masters.list() {
		if err == nil {
			select {
			case err = <-m.subscribed:
				if s.cluster != nil && !isServerReply(err) {
					err = nil // An unreachable master affects only its own tenants.
				}
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
	}
	if errors.As(err, new(unsupportedServerError)) {
		return err
	} else if err != nil {
		return s.translateError(ctx, err)
	}
	for _, m := range s.masters.list() {
		if server := m.info.Load(); server != nil && server.startError != nil {
			return server.startError
		}
	}
	// The format is raised last, so that a node which cannot start does not stop those of an older release.
	if _, err := s.Get(ctx, ""); err != nil { // This verifies that the library loads.
		return err
	}
	return s.checkFormat(ctx)
}

// Close flushes the pending commits, stops the background goroutines and closes the Store's own client.
func (s *Store) Close() error {
	var err error
	s.closeOnce.Do(func() {
		s.masters.close()
		s.cancel()
		err = s.closeClient()
		s.background.Wait()
		s.history.save()
	})
	return err
}
