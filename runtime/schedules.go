package runtime

import (
	"context"

	"github.com/sluice/sluice/runtime/internal/trigger"
	"github.com/sluice/sluice/runtime/model"
)

// Schedules administers schedules.
type Schedules struct {
	rt           *Runtime
	precondition model.Precondition
}

// Schedules returns the handle that administers schedules.
func (rt *Runtime) Schedules() Schedules { return Schedules{rt: rt} }

// Put creates or replaces a schedule, which emits once for each tick however many nodes run.
func (s Schedules) Put(ctx context.Context, name string, schedule Schedule) (ScheduleInfo, error) {
	return s.rt.loadResource(func() (ScheduleInfo, error) { return s.rt.tenant.scheduler.Put(ctx, name, schedule, s.precondition) })
}

// Get describes one schedule.
func (s Schedules) Get(ctx context.Context, name string) (ScheduleInfo, error) {
	return s.rt.loadResource(func() (ScheduleInfo, error) { return s.rt.tenant.scheduler.Get(ctx, name) })
}

// List describes every schedule, by name.
func (s Schedules) List(ctx context.Context) ([]ScheduleInfo, error) {
	return s.rt.loadResources(func() ([]ScheduleInfo, error) { return s.rt.tenant.scheduler.List(ctx) })
}

// Delete removes a schedule.
func (s Schedules) Delete(ctx context.Context, name string) error {
	return s.rt.runVoidOperation(func() error { return s.rt.tenant.scheduler.Delete(ctx, name, s.precondition) })
}

// CheckSchedule returns an error if name or s is invalid under the default limits.
func CheckSchedule(name string, s Schedule) error {
	return trigger.ValidateSchedule(name, s, Limits{}.WithDefaults())
}
