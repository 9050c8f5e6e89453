package server

import "github.com/sluice/sluice/runtime"

func listSchedules(rc *requestContext) error {
	schedules, err := rc.rt.Schedules().List(rc.context())
	return rc.sendList(rc.filterByChannel(schedules, func(s runtime.ScheduleInfo) string { return s.Channel }), err)
}

func getSchedule(rc *requestContext) error {
	info, err := rc.rt.Schedules().Get(rc.context(), rc.pathParam("name"))
	return rc.sendRevision(info, info.Revision, err)
}

func putSchedule(rc *requestContext) error {
	schedule, err := rc.readJSON[runtime.Schedule]("schedule", maxSettingsSize)
	if err != nil {
		return err
	}
	if err := rc.checkChannelAllowed(schedule.Channel); err != nil {
		return err
	}
	info, err := rc.rt.Schedules().IfMatch(rc.precondition...).Put(rc.context(), rc.pathParam("name"), schedule)
	return rc.sendRevision(info, info.Revision, err)
}

func deleteSchedule(rc *requestContext) error {
	return rc.sendNoContent(rc.rt.Schedules().IfMatch(rc.precondition...).Delete(rc.context(), rc.pathParam("name")))
}
