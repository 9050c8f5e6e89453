package runtime

import (
	"slices"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/model"
)

// These are aliases of the types in package model, which documents their fields.
type (
	// StoreHealth describes a store that answers.
	StoreHealth = model.StoreHealth
	// DeployOptions adjust a deployment.
	DeployOptions = model.DeployOptions
	// Message is what a channel processes.
	Message = model.Message
	// Registers are a message's named text values.
	Registers = abi.Registers
	// Result is a message's outcome.
	Result = model.Result
	// Status describes a stored message.
	Status = model.Status
	// State is the lifecycle state of a stored message.
	State = model.State
	// CallOptions adjust one call.
	CallOptions = model.CallOptions
	// EmitOptions adjust one emit.
	EmitOptions = model.EmitOptions
	// Emission is one message of EmitAll.
	Emission = model.Emission
	// RequestOptions adjust one request.
	RequestOptions = model.RequestOptions
	// Reply answers a request.
	Reply = model.Reply
	// RedriveOptions adjust a redrive.
	RedriveOptions = model.RedriveOptions
	// NotifyConfig is a kind of notification.
	NotifyConfig = model.NotifyConfig
	// NotifyConfigInfo is a NotifyConfig with its Name.
	NotifyConfigInfo = model.NotifyConfigInfo
	// NotifyOptions adjust one notification.
	NotifyOptions = model.NotifyOptions
	// WaitOptions adjust one wait.
	WaitOptions = model.WaitOptions
	// Notification is a pending or taken notification.
	Notification = model.Notification
	// Waiter is a wait that has no notification yet.
	Waiter = model.Waiter
	// Wait is what a waiting message waits for, and since when.
	Wait = model.Wait
	// Receive is the part of Settings that makes notifications start messages.
	Receive = model.Receive
	// ListOptions select notifications or waiters.
	ListOptions = model.ListOptions
	// Records is the part of Settings that describes a file of records.
	Records = model.Records
	// Field describes one field of a record.
	Field = model.Field
	// RecordType is one type of record in a fixed-length file.
	RecordType = model.RecordType
	// TrailerCheck is a count or total that a trailer states.
	TrailerCheck = model.TrailerCheck
	// Progress is the processing position of a record file.
	Progress = model.Progress
	// Payload is a stored file: an *io.SectionReader with a ContentType.
	Payload = model.Payload
	// Queue names one of a channel's queues.
	Queue = model.Queue
	// Item is a stored message's Status with its Input.
	Item = model.Item
	// PageOptions select part of a list.
	PageOptions = model.PageOptions
	// Page is part of a list.
	Page[T any] = model.Page[T]
	// Job is what an external worker claims.
	Job = model.Job
	// Lease is an external worker's claim on a job.
	Lease = model.Lease
	// Completion is a job's result.
	Completion = model.Completion
	// Failure describes a job that did not succeed.
	Failure = model.Failure
	// Settings say how a channel runs. A zero field takes its default.
	Settings = model.Settings
	// Retry is the part of Settings that says how often a queued message runs again.
	Retry = model.Retry
	// Allow is the part of Settings that says what a processor may reach.
	Allow = model.Allow
	// SnapshotMode is the type of Settings.Snapshot.
	SnapshotMode = model.SnapshotMode
	// StateItem is one key of a channel's state.
	StateItem = model.StateItem
	// ChannelInfo describes a channel.
	ChannelInfo = model.ChannelInfo
	// VersionInfo describes a module that a channel keeps.
	VersionInfo = model.VersionInfo
	// LogLine is one line that a processor logged.
	LogLine = model.LogLine
	// Attempt is a run after which a message was queued again.
	Attempt = model.Attempt
	// Schedule emits to a Channel at each tick of Cron, in a TimeZone.
	Schedule = model.Schedule
	// ScheduleInfo is a Schedule with its Name, and its Next and Last ticks, and the LastOutcome.
	ScheduleInfo = model.ScheduleInfo
	// TickOutcome is the State, Queue and Error of a schedule's latest message.
	TickOutcome = model.TickOutcome
	// Stats describe a tenant.
	Stats = model.Stats
	// ChannelStats describe a channel's Queues, and this node's Calls and Queued runs of it.
	ChannelStats = model.ChannelStats
	// Runs counts runs ByResult and ByLatency.
	Runs = model.Runs
	// Caps bound a tenant.
	Caps = model.Caps
	// TenantInfo is a tenant's Name and Caps.
	TenantInfo = model.TenantInfo
	// Role is what a token may do.
	Role = model.Role
	// Grant is what a token is for.
	Grant = model.Grant
	// Token is a Grant with its ID and Tenant.
	Token = model.Token
	// HookSettings say what a webhook does.
	HookSettings = model.HookSettings
	// Hook is HookSettings with an ID and a Tenant.
	Hook = model.Hook
	// Limits bound what a node accepts. A zero field takes its default.
	Limits = model.Limits
	// Duration is a time.Duration that JSON writes as "30s".
	Duration = model.Duration
	// Size is a number of bytes that JSON writes as "64MiB".
	Size = model.Size
	// Error is a rejected request, with a Code, a message that names the cause and the remedy, and the FalloutID of a rejected message.
	Error = model.Error
	// Code is a stable name for a kind of error. Test for one with errors.Is.
	Code = model.Code
)

// The states of a stored message.
const (
	Queued    = model.Queued
	Running   = model.Running
	Waiting   = model.Waiting
	Succeeded = model.Succeeded
	Failed    = model.Failed
	Cancelled = model.Cancelled
)

// A channel's queues. The first two hold unfinished messages.
const (
	QueueWork      = model.QueueWork
	QueueDeferred  = model.QueueDeferred
	QueueSuccess   = model.QueueSuccess
	QueueFailure   = model.QueueFailure
	QueueFallout   = model.QueueFallout
	QueueCancelled = model.QueueCancelled
)

// The roles.
const (
	RoleAdmin  = model.RoleAdmin
	RoleDeploy = model.RoleDeploy
	RoleSend   = model.RoleSend
	RoleWork   = model.RoleWork
	RoleRead   = model.RoleRead
)

// LatencyBounds are the upper bounds of the buckets of Runs.ByLatency.
func LatencyBounds() []time.Duration { return slices.Clone(model.LatencyBounds[:]) }

// Hidden is the placeholder that is returned in place of a secret's value.
const Hidden = model.Hidden

// The values of Settings.Snapshot.
const (
	SnapshotAuto   = model.SnapshotAuto
	SnapshotAlways = model.SnapshotAlways
	SnapshotNever  = model.SnapshotNever
)

// Units of Size.
const (
	KiB = model.KiB
	MiB = model.MiB
	GiB = model.GiB
)

// The error codes.
const (
	// ErrInvalid is a malformed name, register, option or setting.
	ErrInvalid = model.ErrInvalid
	// ErrInvalidModule is an upload that cannot run.
	ErrInvalidModule = model.ErrInvalidModule
	// ErrInvalidDocument is a document that the channel's validation rejected.
	ErrInvalidDocument = model.ErrInvalidDocument
	// ErrChannelNotFound is an unknown channel. A call reports that as an edge instead.
	ErrChannelNotFound = model.ErrChannelNotFound
	// ErrNotFound is an unknown or expired id.
	ErrNotFound = model.ErrNotFound
	// ErrNotCallable is a call to a channel that this node cannot run.
	ErrNotCallable = model.ErrNotCallable
	// ErrForbidden is an operation that the caller is not permitted.
	ErrForbidden = model.ErrForbidden
	// ErrConflict is a request that conflicts with the current state.
	ErrConflict = model.ErrConflict
	// ErrIdempotencyMismatch is an idempotency key reused with different content.
	ErrIdempotencyMismatch = model.ErrIdempotencyMismatch
	// ErrTooLarge is input past one of the Limits.
	ErrTooLarge = model.ErrTooLarge
	// ErrQueueFull is a channel at its maxDepth.
	ErrQueueFull = model.ErrQueueFull
	// ErrBusy is a node at its memory budget.
	ErrBusy = model.ErrBusy
	// ErrDamaged is a stored value whose checksum does not match. Other values are unaffected.
	ErrDamaged = model.ErrDamaged
	// ErrStoreFull is a store that is out of space.
	ErrStoreFull = model.ErrStoreFull
	// ErrUnavailable is a store that cannot be reached. A write may have been
	// applied nevertheless: retry it with an idempotency key.
	ErrUnavailable = model.ErrUnavailable
	// ErrClosed is a runtime that is closing or closed.
	ErrClosed = model.ErrClosed
	// ErrLeaseLost is an external worker's lease that has ended.
	ErrLeaseLost = model.ErrLeaseLost
	// ErrSuspended refuses new work while its tenant is suspended.
	ErrSuspended = model.ErrSuspended
	// ErrUnconfirmed is a reply that is stored, but that its waiting caller did not confirm.
	ErrUnconfirmed = model.ErrUnconfirmed
)

// CodeOf returns the code of err, or "" if it has none.
func CodeOf(err error) Code { return model.CodeOf(err) }

// ParseDuration reads a duration as settings and options write it, such as "30s".
func ParseDuration(text string) (time.Duration, error) { return model.ParseDuration(text) }

// ParseSize reads a size such as "64MiB".
func ParseSize(text string) (Size, error) { return model.ParseSize(text) }
