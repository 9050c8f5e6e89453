// Package storage is the runtime's only user of queues.Store. It defines the names of queues and records, the
// encoding of entries, chunked payloads, and the Batch that collects writes for one atomic commit.
package storage

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime/model"
)

// Aliases that spare other packages an import of queues.
type (
	// ID identifies an entry.
	ID = queues.ID
	// LeaseToken identifies a lease on entries.
	LeaseToken = queues.LeaseToken
	// Record is a stored value. Its Version is 0 if it does not exist.
	Record = queues.Record
)

// NewID returns the id for a new entry.
func NewID() ID { return queues.NewID() }

// ParseID parses the text form of an id. Its error is model.ErrNotFound, because no message has an invalid id.
func ParseID(text string) (ID, error) {
	id, err := queues.ParseID(text)
	if err != nil {
		return id, model.ErrNotFound.Errorf("%w", err)
	}
	return id, nil
}

// Client is a node's connection to the store, shared by all tenants.
type Client struct {
	*connection
	// driver is rawDriver with checksums and eviction. All reads and commits use it.
	driver queues.Store
}

// connection is the state that a Client shares with the views that ServeTenant makes of it.
type connection struct {
	// Logger reports damaged data and a full store. Set it before the client is shared.
	Logger *slog.Logger

	// rawDriver is the store that Open received, which may implement the optional interfaces of queues.
	rawDriver queues.Store
	// loggedDamage is the set of tenant and key pairs of the damaged records that have been logged.
	loggedDamage sync.Map
	// clockSkew is the store's time minus this node's time, in nanoseconds.
	clockSkew atomic.Int64
	wakeups   *wakeupRouter
	stopWatch func()
	// pollerCount is the number of open Pollers.
	pollerCount atomic.Int64
}

// Open checks the health of driver and subscribes to its wake-ups.
func Open(ctx context.Context, driver queues.Store) (*Client, error) {
	c := &Client{connection: &connection{rawDriver: driver, wakeups: newWakeupRouter(), Logger: slog.New(slog.DiscardHandler)}}
	c.driver = checksumStore{&evictingStore{Store: driver, client: c}, c}
	if _, err := c.CheckHealth(ctx); err != nil {
		return nil, err
	}
	c.stopWatch = driver.Watch(c.wakeups.routeWakeup)
	return c, nil
}

// Close closes the driver.
func (c *Client) Close() error {
	c.stopWatch()
	return c.driver.Close()
}

// CheckHealth returns the store's health, and updates ClockSkew from the time that it reports.
func (c *Client) CheckHealth(ctx context.Context) (queues.Health, error) {
	requestedAt := time.Now()
	health, err := c.driver.Health(ctx)
	if err != nil {
		return health, translateError(err)
	}
	// The store read its clock at an unknown instant of the round trip, which gives a range for the skew.
	// The estimate changes only if it is outside that range, so a slow response cannot distort it.
	minSkew := time.Until(health.Now)
	maxSkew := health.Now.Sub(requestedAt) + time.Millisecond
	c.clockSkew.Store(int64(min(max(c.ClockSkew(), minSkew), maxSkew)))
	return health, nil
}

// ClockSkew returns how far the store's clock is ahead of this node's clock.
func (c *Client) ClockSkew() time.Duration { return time.Duration(c.clockSkew.Load()) }

// Now returns the time on the store's clock, which all nodes share.
func (c *Client) Now() time.Time { return time.Now().Add(c.ClockSkew()) }

// SecretKeyPath returns the path of the driver's key file, or "" if it is not a queues.KeyFileProvider.
func (c *Client) SecretKeyPath() string {
	if provider, ok := c.rawDriver.(queues.KeyFileProvider); ok {
		return provider.SecretKeyPath()
	}
	return ""
}

// EraseDeleted removes deleted record values from the driver's files, if it is a queues.Eraser.
func (c *Client) EraseDeleted(ctx context.Context) error {
	if eraser, ok := c.rawDriver.(queues.Eraser); ok {
		return eraser.EraseDeleted(ctx)
	}
	return nil
}

// InspectStore returns the tenants and the damage that the driver lists, if it is a queues.DamageReporter.
func (c *Client) InspectStore() (tenants, damage []string) {
	if reporter, ok := c.rawDriver.(queues.DamageReporter); ok {
		return reporter.ListTenants(), reporter.ListDamage()
	}
	return nil, nil
}
