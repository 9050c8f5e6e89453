package storage

import (
	"bytes"
	"cmp"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/sluice/sluice/internal/jsoncodec"
)

// body is the immutable part of an entry. Only a move replaces it. All types of entry share this encoding:
// Notification, Waiter, Offer and MatchTask are converted to and from the fields of Envelope and notify.
type body struct {
	Created  time.Time
	Attempts int
	// Envelope has only a prefix of the input once the message has succeeded or was cancelled.
	Envelope Envelope
	Outcome  Outcome
	// ExecutionHistory is set only for a finished message. Until then it is part of Progress.
	ExecutionHistory *ExecutionHistory
	notify           notifyFields
	// originalAdded is Entry.Added from before a restore from a backup. encode omits it, so that a move resets it.
	originalAdded time.Time
}

// notifyFields are the stored fields that a message never has.
type notifyFields struct {
	// flag is Notification.IsBroadcast, Offer.IsExtraCopy or MatchTask.IsForAllKeys.
	flag bool
	// notificationID is Offer.Notification.ID.
	notificationID ID
	// resultKey is Waiter.ResultKey.
	resultKey string
	// node is Waiter.Node, Offer.Node or MatchTask.DeadNode.
	node string
}

// Field numbers are stored, so a number must never be reused. A Payload takes three.
const (
	fieldCreated          protowire.Number = 1
	fieldAttempts         protowire.Number = 2
	fieldInput            protowire.Number = 3
	fieldContentType      protowire.Number = 6
	fieldRegister         protowire.Number = 7
	fieldPrincipal        protowire.Number = 8
	fieldPriority         protowire.Number = 9
	fieldEdge             protowire.Number = 10
	fieldHasOutput        protowire.Number = 11
	fieldOutput           protowire.Number = 12
	fieldOutputType       protowire.Number = 15
	fieldReturnedRegister protowire.Number = 16
	fieldError            protowire.Number = 17
	fieldModuleVersion    protowire.Number = 18
	fieldOrderKey         protowire.Number = 19
	fieldParentID         protowire.Number = 20
	fieldHopCount         protowire.Number = 21
	fieldValidatedRules   protowire.Number = 22
	fieldIsRequest        protowire.Number = 23
	fieldListenDeadline   protowire.Number = 24
	fieldExpires          protowire.Number = 25
	fieldReplyDigest      protowire.Number = 26
	fieldLeaseToken       protowire.Number = 27
	fieldIsAwaited        protowire.Number = 28
	fieldNotifyConfig     protowire.Number = 29
	fieldNotifyKey        protowire.Number = 30
	fieldNotifyFlag       protowire.Number = 31
	fieldNotificationID   protowire.Number = 32
	fieldResultKey        protowire.Number = 33
	fieldNode             protowire.Number = 34
	fieldResultsFile      protowire.Number = 35
	fieldTraceContext     protowire.Number = 38
	fieldExecutionHistory protowire.Number = 39
	fieldOriginalAdded    protowire.Number = 40
	fieldRestartCount     protowire.Number = 45
	fieldAwaitingChannel  protowire.Number = 50
	fieldAwaitDeadline    protowire.Number = 51
	fieldDamage           protowire.Number = 60
	fieldInputPrefix      protowire.Number = 70
	// fieldSharedPrefixSize replaces fieldInputPrefix if the output starts with that prefix.
	fieldSharedPrefixSize protowire.Number = 71
	fieldInputSize        protowire.Number = 72
	fieldIndexedValue     protowire.Number = 73
	fieldIsRouted         protowire.Number = 74
	fieldSentTo           protowire.Number = 75
)

// encode returns the encoded body after headerSize zero bytes, which the caller can fill without a copy.
func (b *body) encode(headerSize int) []byte {
	const typicalOverheadBytes = 128
	envelope, outcome := &b.Envelope, &b.Outcome
	inputPrefix, sharedPrefixSize := envelope.InputPrefix, 0
	if bytes.HasPrefix(outcome.Document.Inline, inputPrefix) {
		inputPrefix, sharedPrefixSize = nil, len(inputPrefix)
	}
	contentBytes := len(envelope.Document.Inline) + len(inputPrefix) + len(envelope.ContentType) + envelope.Registers.Size() + len(outcome.Document.Inline)
	e := make(encoder, headerSize, headerSize+contentBytes+typicalOverheadBytes)
	e.writeTime(fieldCreated, b.Created)
	e.writeInt(fieldAttempts, int64(b.Attempts))
	e.writeString(fieldContentType, envelope.ContentType)
	e.writeRegisters(fieldRegister, envelope.Registers)
	e.writeString(fieldPrincipal, envelope.Principal)
	e.writeInt(fieldPriority, int64(envelope.Priority))
	e.writeString(fieldOrderKey, envelope.OrderKey)
	e.writeID(fieldParentID, envelope.ParentID)
	e.writeInt(fieldHopCount, int64(envelope.HopCount))
	e.writeInt(fieldValidatedRules, envelope.ValidatedRules)
	e.writeBool(fieldIsRequest, envelope.IsRequest)
	e.writeTime(fieldListenDeadline, envelope.ListenDeadline)
	e.writeTime(fieldExpires, envelope.Expires)
	e.writeString(fieldReplyDigest, outcome.ReplyDigest)
	e.writeString(fieldLeaseToken, string(outcome.LeaseToken))
	e.writeBool(fieldIsAwaited, envelope.IsAwaited)
	e.writeString(fieldAwaitingChannel, envelope.AwaitingChannel)
	e.writeTime(fieldAwaitDeadline, envelope.AwaitDeadline)
	e.writeString(fieldNotifyConfig, envelope.NotifyConfig)
	e.writeString(fieldNotifyKey, envelope.NotifyKey)
	e.writeBool(fieldNotifyFlag, b.notify.flag)
	e.writeID(fieldNotificationID, b.notify.notificationID)
	e.writeString(fieldResultKey, b.notify.resultKey)
	e.writeString(fieldNode, b.notify.node)
	e.writeString(fieldTraceContext, envelope.TraceContext)
	e.writeString(fieldDamage, envelope.Damage)
	e.writeInt(fieldRestartCount, int64(envelope.RestartCount))
	if b.ExecutionHistory != nil {
		history, _ := jsoncodec.Marshal(b.ExecutionHistory) // Its fields cannot fail to encode.
		e.writeBytes(fieldExecutionHistory, history)
	}
	for _, edge := range outcome.Edges {
		e.writeString(fieldEdge, edge)
	}
	e.writeBool(fieldHasOutput, outcome.HasOutput)
	e.writeString(fieldOutputType, outcome.ContentType)
	e.writeRegisters(fieldReturnedRegister, outcome.ReturnedRegisters)
	e.writeString(fieldError, outcome.Error)
	e.writeString(fieldModuleVersion, outcome.ModuleVersion)
	for _, indexed := range envelope.IndexedValues {
		e.writePair(fieldIndexedValue, indexed.Field, indexedValueSeparator, indexed.Value)
	}
	e.writeBool(fieldIsRouted, envelope.IsRouted)
	e.writeString(fieldSentTo, envelope.SentTo)
	e.writeInt(fieldInputSize, envelope.InputSize)
	e.writeInt(fieldSharedPrefixSize, int64(sharedPrefixSize))
	e.writeBytes(fieldInputPrefix, inputPrefix)
	e.writePayload(fieldResultsFile, outcome.ResultsFile)
	e.writePayload(fieldInput, envelope.Document)
	e.writePayload(fieldOutput, outcome.Document)
	return e
}

func (b *body) decode(encoded []byte) error {
	envelope, outcome := &b.Envelope, &b.Outcome
	d := decoder{remaining: encoded}
	var sharedPrefixSize int64
	for d.nextField() {
		switch d.field {
		case fieldCreated:
			b.Created = d.readTime()
		case fieldAttempts:
			b.Attempts = int(d.intValue)
		case fieldInput, fieldInput + payloadPrefixOffset, fieldInput + payloadSizeOffset:
			d.readPayloadField(fieldInput, &envelope.Document)
		case fieldContentType:
			envelope.ContentType = d.readString()
		case fieldRegister:
			d.readRegister(&envelope.Registers)
		case fieldPrincipal:
			envelope.Principal = d.readString()
		case fieldPriority:
			envelope.Priority = int(d.intValue)
		case fieldOrderKey:
			envelope.OrderKey = d.readString()
		case fieldParentID:
			envelope.ParentID = d.readID()
		case fieldHopCount:
			envelope.HopCount = int(d.intValue)
		case fieldValidatedRules:
			envelope.ValidatedRules = d.intValue
		case fieldIsRequest:
			envelope.IsRequest = true
		case fieldListenDeadline:
			envelope.ListenDeadline = d.readTime()
		case fieldExpires:
			envelope.Expires = d.readTime()
		case fieldReplyDigest:
			outcome.ReplyDigest = d.readString()
		case fieldLeaseToken:
			outcome.LeaseToken = LeaseToken(d.readString())
		case fieldIsAwaited:
			envelope.IsAwaited = true
		case fieldAwaitingChannel:
			envelope.AwaitingChannel = d.readString()
		case fieldAwaitDeadline:
			envelope.AwaitDeadline = d.readTime()
		case fieldNotifyConfig:
			envelope.NotifyConfig = d.readString()
		case fieldNotifyKey:
			envelope.NotifyKey = d.readString()
		case fieldNotifyFlag:
			b.notify.flag = true
		case fieldNotificationID:
			b.notify.notificationID = d.readID()
		case fieldResultKey:
			b.notify.resultKey = d.readString()
		case fieldNode:
			b.notify.node = d.readString()
		case fieldResultsFile, fieldResultsFile + payloadPrefixOffset, fieldResultsFile + payloadSizeOffset:
			d.readPayloadField(fieldResultsFile, &outcome.ResultsFile)
		case fieldOriginalAdded:
			b.originalAdded = cmp.Or(b.originalAdded, d.readTime())
		case fieldRestartCount:
			envelope.RestartCount = int(d.intValue)
		case fieldInputPrefix:
			envelope.InputPrefix = d.bytesValue
		case fieldSharedPrefixSize:
			sharedPrefixSize = d.intValue
		case fieldInputSize:
			envelope.InputSize = d.intValue
		case fieldIndexedValue:
			field, value, _ := strings.Cut(d.readString(), indexedValueSeparator)
			envelope.IndexedValues = append(envelope.IndexedValues, IndexedValue{field, value})
		case fieldIsRouted:
			envelope.IsRouted = true
		case fieldSentTo:
			envelope.SentTo = d.readString()
		case fieldDamage:
			envelope.Damage = d.readString()
		case fieldTraceContext:
			envelope.TraceContext = d.readString()
		case fieldExecutionHistory:
			var history ExecutionHistory
			d.err = jsoncodec.Unmarshal(d.bytesValue, &history)
			b.ExecutionHistory = &history
		case fieldEdge:
			outcome.Edges = append(outcome.Edges, d.readString())
		case fieldHasOutput:
			outcome.HasOutput = true
		case fieldOutput, fieldOutput + payloadPrefixOffset, fieldOutput + payloadSizeOffset:
			d.readPayloadField(fieldOutput, &outcome.Document)
		case fieldOutputType:
			outcome.ContentType = d.readString()
		case fieldReturnedRegister:
			d.readRegister(&outcome.ReturnedRegisters)
		case fieldError:
			outcome.Error = d.readString()
		case fieldModuleVersion:
			outcome.ModuleVersion = d.readString()
		}
	}
	if (d.err == nil && b.Created.IsZero()) || sharedPrefixSize > int64(len(outcome.Document.Inline)) {
		return errMalformed
	}
	if sharedPrefixSize > 0 {
		envelope.InputPrefix = outcome.Document.Inline[:sharedPrefixSize:sharedPrefixSize]
	}
	return d.err
}
