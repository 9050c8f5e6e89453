// Package trigger emits messages at the ticks of cron expressions. Each schedule has one timer in the store.
// A single commit emits a tick's message and adds the next timer, so each tick runs exactly once, on any node.
package trigger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/internal/fieldpath"
	"github.com/sluice/sluice/internal/jsoncodec"
	"github.com/sluice/sluice/runtime/internal/messaging"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

const (
	keyPrefix        = "schedule/"
	maxDocumentBytes = 256 * model.KiB
)

// Scheduler stores and runs one tenant's schedules.
type Scheduler struct {
	Store     *storage.TenantStore
	Producer  *messaging.Producer
	Outcomes  *messaging.Outcomes
	Validator messaging.Validator
}

// scheduleRecord is the stored form of a schedule.
type scheduleRecord struct {
	model.ScheduleInfo
	// Timer is the ID of the entry that is due at the next tick.
	Timer string `json:"timer"`
	// version is 0 if the schedule does not exist.
	version uint64
}

func decodeRecord(stored storage.Record) (r scheduleRecord, err error) {
	r.version = stored.Version
	if stored.Version != 0 {
		err = jsoncodec.Unmarshal(stored.Value, &r)
	}
	return r, err
}

func (r *scheduleRecord) checkPrecondition(name string, precondition model.Precondition) error {
	if r.version == 0 {
		return precondition.Check("schedule", name, "")
	}
	return precondition.Check("schedule", name, model.HashRevision(r.Schedule))
}

func (s *Scheduler) readRecord(ctx context.Context, name string) (scheduleRecord, error) {
	stored, err := s.Store.GetRecord(ctx, keyPrefix+name)
	if err != nil {
		// The version of a damaged record lets Put and Delete replace it.
		return scheduleRecord{version: stored.Version}, err
	}
	return decodeRecord(stored)
}

// findByTimer returns the schedule that timer was added for, or a zero record.
func (s *Scheduler) findByTimer(ctx context.Context, timer *storage.Entry) (scheduleRecord, error) {
	if timer.DecodeError == nil {
		return s.readRecord(ctx, timer.TaskTarget())
	}
	// The schedule's name in a damaged timer is unreadable, so search for the timer's ID.
	for stored, err := range s.Store.ScanRecordsWithBudget(ctx, keyPrefix) {
		if storage.IgnoreDamage(err) != nil {
			return scheduleRecord{}, err
		}
		if r, err := decodeRecord(stored); err == nil && r.Timer == timer.ID.String() {
			return r, nil
		}
	}
	return scheduleRecord{}, nil
}

// ValidateSchedule returns an error if name or schedule is invalid.
func ValidateSchedule(name string, schedule model.Schedule, limits model.Limits) error {
	_, err := ComputeNextTick(schedule, time.Now())
	if len(schedule.Document) > int(maxDocumentBytes) {
		err = fieldpath.Wrap("document", model.ErrTooLarge.Errorf("a schedule's document may have %s: send a reference to the data", maxDocumentBytes))
	}
	message := model.Message{ContentType: schedule.ContentType, Registers: schedule.Registers}
	return cmp.Or(model.CheckName("schedule", name), fieldpath.Wrap("channel", model.CheckName("channel", schedule.Channel)), CheckCronDialect(schedule.Cron), err, schedule.Overlap.Check(), message.Check(limits))
}

// Put creates or replaces a schedule. It keeps the pending tick unless Cron or TimeZone changes.
func (s *Scheduler) Put(ctx context.Context, name string, schedule model.Schedule, precondition model.Precondition) (model.ScheduleInfo, error) {
	if err := ValidateSchedule(name, schedule, s.Producer.Limits); err != nil {
		return model.ScheduleInfo{}, err
	}
	if _, err := s.Producer.Catalog.Lookup(ctx, schedule.Channel); err != nil {
		return model.ScheduleInfo{}, err
	}
	for {
		r, err := s.readRecord(ctx, name)
		if storage.IgnoreDamage(err) == nil {
			err = r.checkPrecondition(name, precondition)
		}
		if err != nil || reflect.DeepEqual(r.Schedule, schedule) {
			return r.ScheduleInfo, err
		}
		var batch storage.Batch
		batch.EnforceQuota()
		isTimingChanged := r.Cron != schedule.Cron || r.TimeZone != schedule.TimeZone
		r.Name, r.Schedule = name, schedule
		if isTimingChanged {
			removeTimer(&batch, r)
			err = s.addNextTimer(&batch, &r)
		}
		if err == nil {
			err = s.commitRecord(ctx, &batch, r)
		}
		if !storage.IsConflict(err) {
			return r.ScheduleInfo, err
		}
	}
}

func removeTimer(batch *storage.Batch, r scheduleRecord) {
	if timerID, err := storage.ParseID(r.Timer); err == nil {
		batch.RemoveEntry(timerID)
	}
}

// addNextTimer adds the timer for the first future tick to batch, and records it in r. Missed ticks are skipped.
func (s *Scheduler) addNextTimer(batch *storage.Batch, r *scheduleRecord) (err error) {
	after := s.Store.Now()
	if after.Before(r.Last) {
		after = r.Last
	}
	timerID := storage.NewID()
	r.Next, err = ComputeNextTick(r.Schedule, after)
	r.Timer = timerID.String()
	batch.AddScheduleTimer(timerID, r.Name, r.Next)
	return err
}

// commitRecord commits batch together with r, if the stored record has not changed since r was read.
func (s *Scheduler) commitRecord(ctx context.Context, batch *storage.Batch, r scheduleRecord) error {
	batch.ExpectVersion(keyPrefix+r.Name, r.version)
	if err := batch.SetJSONRecord(keyPrefix+r.Name, r); err != nil {
		return err
	}
	return s.Store.Commit(ctx, batch)
}

// RunTickTask emits the message for a due timer, and adds the next timer. An invalid message goes to the fallout queue.
// If the channel is full, it returns an error, so that the task is retried.
func (s *Scheduler) RunTickTask(ctx context.Context, timer *storage.Entry) error {
	r, err := s.findByTimer(ctx, timer)
	if err != nil || r.Timer != timer.ID.String() {
		return err
	}
	var batch storage.Batch
	isSkipped, err := s.mustSkipTick(ctx, &r)
	if err == nil && !isSkipped {
		err = s.stageTickMessage(ctx, &batch, &r)
	}
	if err != nil {
		return err
	}
	if err := s.addNextTimer(&batch, &r); err != nil {
		return err
	}
	return s.commitRecord(ctx, &batch, r)
}

// mustSkipTick reports whether r's overlap is "skip" and its latest message is unfinished.
func (s *Scheduler) mustSkipTick(ctx context.Context, r *scheduleRecord) (bool, error) {
	if r.Overlap != model.OverlapSkip || r.LastMessage == "" {
		return false, nil
	}
	id, err := storage.ParseID(r.LastMessage)
	var entry *storage.Entry
	if err == nil {
		entry, err = s.Store.FindEntry(ctx, id)
	}
	if errors.Is(err, model.ErrNotFound) {
		return false, nil
	}
	return err == nil && !entry.IsFinished(), err
}

// stageTickMessage adds the message of the tick at r.Next to batch, and records it in r. It returns only transient errors.
func (s *Scheduler) stageTickMessage(ctx context.Context, batch *storage.Batch, r *scheduleRecord) error {
	registers := abi.Registers{}
	maps.Copy(registers, r.Registers)
	registers["schedule.name"], registers["schedule.time"] = r.Name, r.Next.Format(time.RFC3339)
	sender := messaging.Sender{Principal: "schedule:" + r.Name, Validator: s.Validator}
	submission := &messaging.Submission{Channel: r.Channel, Message: model.Message{Document: []byte(r.Document), ContentType: r.ContentType, Registers: registers}}
	if r.Overlap == model.OverlapQueue {
		submission.Options.OrderKey = sender.Principal
	}
	err := s.Producer.StageMessage(ctx, batch, sender, submission)
	if ctx.Err() != nil || model.CodeOf(err).Transient() {
		return cmp.Or(err, ctx.Err())
	}
	r.Last, r.LastMessage = r.Next, ""
	if err == nil {
		r.LastMessage = submission.ID.String()
	} else if rejection, ok := errors.AsType[*model.Error](err); ok {
		r.LastMessage = rejection.FalloutID
	}
	return nil
}

// Get returns one schedule.
func (s *Scheduler) Get(ctx context.Context, name string) (model.ScheduleInfo, error) {
	r, err := s.readExistingRecord(ctx, name)
	if err == nil {
		err = s.fillLastOutcome(ctx, &r.ScheduleInfo)
	}
	return r.ScheduleInfo, err
}

func (s *Scheduler) readExistingRecord(ctx context.Context, name string) (scheduleRecord, error) {
	r, err := s.readRecord(ctx, name)
	if err == nil && r.version == 0 {
		err = model.ErrNotFound.Errorf("there is no schedule %.140q: check the name", name)
	}
	return r, err
}

// List returns every schedule, sorted by name.
func (s *Scheduler) List(ctx context.Context) (list []model.ScheduleInfo, err error) {
	for stored, err := range s.Store.ScanRecordsWithBudget(ctx, keyPrefix) {
		if err != nil {
			return nil, err
		}
		r, err := decodeRecord(stored)
		if err != nil {
			return nil, fmt.Errorf("the stored %s is malformed: %w", stored.Key, err)
		}
		list = append(list, r.ScheduleInfo)
	}
	return list, s.fillLastOutcomes(ctx, list)
}

// Delete removes a schedule and its timer. A timer whose ID is unreadable stays, and does nothing when it is due.
func (s *Scheduler) Delete(ctx context.Context, name string, precondition model.Precondition) error {
	for {
		r, err := s.readExistingRecord(ctx, name)
		if err := cmp.Or(storage.IgnoreDamage(err), r.checkPrecondition(name, precondition)); err != nil {
			return err
		}
		var batch storage.Batch
		batch.ExpectVersion(keyPrefix+name, r.version)
		batch.DeleteRecord(keyPrefix + name)
		removeTimer(&batch, r)
		if err := s.Store.Commit(ctx, &batch); !storage.IsConflict(err) {
			return err
		}
	}
}
