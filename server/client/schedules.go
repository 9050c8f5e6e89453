package client

import (
	"context"
	"net/http"
	"net/url"
	"unicode/utf8"

	"github.com/sluice/sluice/runtime/model"
)

// Schedules administers schedules, as runtime.Schedules does.
type Schedules struct {
	client    *Client
	revisions []string
}

// Schedules returns the handle that administers schedules.
func (c *Client) Schedules() Schedules { return Schedules{client: c} }

func schedulePath(name string) string { return "/v1/schedules/" + url.PathEscape(name) }

// Put creates or replaces a schedule.
func (s Schedules) Put(ctx context.Context, name string, schedule model.Schedule) (model.ScheduleInfo, error) {
	if !utf8.ValidString(schedule.Document) {
		return model.ScheduleInfo{}, model.ErrInvalid.Errorf("a schedule's document must be UTF-8 text: encode it")
	}
	if err := validateUTF8(schedule.Registers, ""); err != nil {
		return model.ScheduleInfo{}, err
	}
	return s.client.putResource[model.ScheduleInfo](ctx, schedulePath(name), schedule, s.revisions)
}

// Get describes one schedule.
func (s Schedules) Get(ctx context.Context, name string) (model.ScheduleInfo, error) {
	return s.client.fetchJSON[model.ScheduleInfo](ctx, request{method: http.MethodGet, path: schedulePath(name)})
}

// List returns all schedules, sorted by name.
func (s Schedules) List(ctx context.Context) ([]model.ScheduleInfo, error) {
	return s.client.fetchList[model.ScheduleInfo](ctx, "/v1/schedules")
}

// Delete removes a schedule.
func (s Schedules) Delete(ctx context.Context, name string) error {
	return s.client.execute(ctx, request{method: http.MethodDelete, path: schedulePath(name)}.withPrecondition(s.revisions))
}
