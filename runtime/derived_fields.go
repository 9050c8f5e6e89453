package runtime

import (
	"github.com/sluice/sluice/runtime/internal/trigger"
	"github.com/sluice/sluice/runtime/model"
)

type (
	// Reference is a setting that names another resource: its Kind, Field and Name. Settings.References lists them.
	Reference = model.Reference
	// ReferenceKind is what a Reference must name.
	ReferenceKind = model.ReferenceKind
)

// The kinds of Reference.
const (
	ReferenceChannel       = model.ReferenceChannel
	ReferenceResultHandler = model.ReferenceResultHandler
	ReferenceNotifyConfig  = model.ReferenceNotifyConfig
	ReferenceFunction      = model.ReferenceFunction
)

// resourceInfo is a resource with fields that are derived when it is read, and never stored.
type resourceInfo interface {
	ChannelInfo | NotifyConfigInfo | ScheduleInfo | TenantInfo | Hook | EndpointInfo
}

// loadResource runs an operation that returns a resource, and fills in its derived fields.
func (rt *Runtime) loadResource[T resourceInfo](operation func() (T, error)) (T, error) {
	info, err := rt.runOperation(operation)
	if err == nil {
		rt.tenant.fillDerivedFields(&info)
	}
	return info, err
}

// loadResources is loadResource for a list, which may come with an error.
func (rt *Runtime) loadResources[T resourceInfo](operation func() ([]T, error)) ([]T, error) {
	list, err := rt.runOperation(operation)
	for index := range list {
		rt.tenant.fillDerivedFields(&list[index])
	}
	return list, err
}

func (t *tenant) fillDerivedFields[T resourceInfo](resource *T) {
	switch info := any(resource).(type) {
	case *ChannelInfo:
		t.catalog.AddWarnings(info)
	case *NotifyConfigInfo:
		info.Revision, info.Warnings = model.HashRevision(info.NotifyConfig), t.catalog.CheckReferences(info.References())
	case *ScheduleInfo:
		info.Revision, info.Warnings = model.HashRevision(info.Schedule), t.catalog.CheckReferences(info.References())
		if err := trigger.CheckCronDialect(info.Cron); err != nil {
			info.Warnings = append(info.Warnings, err.Error())
		}
	case *TenantInfo:
		info.Revision = model.HashRevision(info.Caps)
	case *EndpointInfo:
		info.Warnings = t.catalog.CheckReferences(info.References())
	case *Hook:
		info.Warnings = t.catalog.CheckReferences(info.References())
	}
}
