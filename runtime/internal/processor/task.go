package processor

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/model"
)

// Document is either in memory or stored. A stored document is read on demand.
type Document struct {
	Bytes []byte
	// Stored, when set, is read instead of Bytes.
	Stored *io.SectionReader
}

// Size is the document's length.
func (d Document) Size() int64 {
	if d.Stored != nil {
		return d.Stored.Size()
	}
	return int64(len(d.Bytes))
}

// NewReader reads the document from its start.
func (d Document) NewReader() *io.SectionReader {
	if d.Stored != nil {
		return io.NewSectionReader(d.Stored, 0, d.Size())
	}
	return io.NewSectionReader(bytes.NewReader(d.Bytes), 0, d.Size())
}

// Load returns the whole document.
func (d Document) Load() ([]byte, error) {
	if d.Stored == nil {
		return d.Bytes, nil
	}
	content := make([]byte, d.Size())
	_, err := io.ReadFull(d.NewReader(), content)
	return content, err
}

// Limits are the maximum sizes that a run may write. An adapter checks them before it copies data out of a guest.
type Limits struct {
	DocumentBytes int
	RegisterBytes int
}

// BatchLimiter tracks the time and the side effects that a run has used.
type BatchLimiter interface {
	// IsBatchFull reports whether the next record should start a new batch. It reads the clock.
	IsBatchFull() bool
}

// Redactor removes secrets from text. An adapter must redact before it truncates or splits, because a partial secret is not
// recognised.
type Redactor interface {
	Redact(text string) string
	// MaxSecretLength is the length of the longest text that Redact removes.
	MaxSecretLength() int
}

// Task is one step of one message. It implements the rules of the ABI for every kind of processor.
type Task struct {
	Host   Host
	Limits Limits
	// Redactor may be nil.
	Redactor Redactor
	// IsNested is true if a running processor waits for this one. The task must then not wait for memory, which could deadlock.
	IsNested bool

	// Snapshot is the mode that the message's checkpoint requires, or empty. The wasm engine sets it to the mode in use.
	Snapshot model.SnapshotMode

	// Body is the input until the processor writes a document.
	Body      Document
	IsWritten bool
	MediaType string
	// Registers starts as the input's map, which is copied before any change.
	// It holds no sys.* and, at the start, no return.*.
	Registers abi.Registers

	// Position is the RecordBatch.NextPosition of the previous batch, or nil for the first.
	Position []byte
	// BatchLimiter tells a processor that works in batches when to end one.
	BatchLimiter BatchLimiter

	ownsRegisters bool
	registerBytes int
	// responseNamespaces has the namespace that each pending call or request fills when its result is delivered.
	responseNamespaces map[abi.Handle]string
	err                error
}

var (
	_ abi.Task             = (*Task)(nil)
	_ abi.AwaitInterrupter = (*Task)(nil)
)

// Err returns the error that aborted the run, or nil.
func (t *Task) Err() error { return t.err }

// Abort records err unless it is nil or the run is already aborted, and returns Err.
func (t *Task) Abort(err error) error {
	if t.err == nil {
		t.err = err
	}
	return t.err
}

// Document implements abi.Task.
func (t *Task) Document() ([]byte, error) {
	content, err := t.Body.Load()
	if err != nil {
		return nil, t.Abort(err)
	}
	t.Body = Document{Bytes: content}
	return content, nil
}

// CheckDocumentSize aborts the run if size exceeds Limits.DocumentBytes.
func (t *Task) CheckDocumentSize(size int) error {
	if size > t.Limits.DocumentBytes {
		return t.Abort(fmt.Errorf("the processor wrote a document of %d bytes, past the document limit of %d: write less, or raise the limit", size, t.Limits.DocumentBytes))
	}
	return t.err
}

// SetDocument implements abi.Task.
func (t *Task) SetDocument(document []byte) error {
	if err := t.CheckDocumentSize(len(document)); err != nil {
		return err
	}
	t.Body, t.IsWritten = Document{Bytes: document}, true
	return nil
}

// ContentType implements abi.Task.
func (t *Task) ContentType() string { return t.MediaType }

// SetContentType implements abi.Task.
func (t *Task) SetContentType(contentType string) error {
	if err := t.Abort(abi.CheckContentType(contentType)); err != nil {
		return err
	}
	t.MediaType = contentType
	return nil
}

// Register implements abi.Task.
func (t *Task) Register(name string) (string, bool) {
	if abi.Namespace(name) == abi.NamespaceSystem {
		return t.Host.GetSystemRegister(name)
	}
	value, ok := t.Registers[name]
	return value, ok
}

// SetRegister implements abi.Task.
func (t *Task) SetRegister(name, value string) error {
	if err := t.Abort(abi.CheckRegister(name, value)); err != nil {
		return err
	}
	t.copyRegistersOnce()
	if old, ok := t.Registers[name]; ok {
		t.registerBytes -= len(name) + len(old)
	}
	t.Registers[name] = value
	t.registerBytes += len(name) + len(value)
	return t.CheckRegisterSize(t.registerBytes)
}

// CheckRegisterSize aborts the run if size exceeds Limits.RegisterBytes.
func (t *Task) CheckRegisterSize(size int) error {
	if size > t.Limits.RegisterBytes {
		return t.Abort(fmt.Errorf("the registers hold %d bytes, past the registers limit of %d: put large values in the document", size, t.Limits.RegisterBytes))
	}
	return t.err
}

// copyRegistersOnce replaces t.Registers with a private copy before the first write.
func (t *Task) copyRegistersOnce() {
	if t.ownsRegisters {
		return
	}
	copied := make(abi.Registers, len(t.Registers))
	maps.Copy(copied, t.Registers)
	t.Registers, t.ownsRegisters, t.registerBytes = copied, true, copied.Size()
}

// RegisterNames implements abi.Task.
func (t *Task) RegisterNames() []string {
	names := slices.Collect(maps.Keys(t.Registers))
	for _, name := range abi.SystemRegisters {
		if _, ok := t.Host.GetSystemRegister(name); ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// GetReturnRegisters copies the return.* registers.
func (t *Task) GetReturnRegisters() abi.Registers {
	if !t.ownsRegisters {
		return nil
	}
	return abi.Registers(nil).Receive(abi.NamespaceReturn, t.Registers)
}

// Log implements abi.Task.
func (t *Task) Log(level abi.Level, text string) error {
	if t.err != nil {
		return t.err
	}
	return t.Abort(t.Host.Log(level, text))
}

// Do implements abi.Task.
func (t *Task) Do(request abi.Request) (abi.Answer, error) {
	if err := t.CheckDocumentSize(len(request.Data)); err != nil {
		return abi.Answer{}, err
	}
	namespace := cmp.Or(request.Option(abi.OptionInto), abi.NamespaceCalled)
	if err := t.Abort(abi.CheckResponseNamespace(namespace)); err != nil {
		return abi.Answer{}, err
	}
	answer, err := t.Host.Do(Request{Request: request, Registers: t.Registers.Pass(request.Values(abi.OptionPass))})
	if err != nil {
		return abi.Answer{}, t.Abort(err)
	}
	if namespace := t.resolveResponseNamespace(request, answer.Handle, namespace); namespace != "" {
		t.copyRegistersOnce()
		t.Registers = t.Registers.Receive(namespace, answer.Returned)
		t.registerBytes = t.Registers.Size()
	}
	return answer.Answer, t.CheckRegisterSize(t.registerBytes)
}

// resolveResponseNamespace returns the namespace that the answer to request fills, or "". handle is the answer's,
// and namespace is the one that request names.
func (t *Task) resolveResponseNamespace(request abi.Request, handle abi.Handle, namespace string) string {
	switch {
	case request.Op == abi.OpCancel:
		delete(t.responseNamespaces, abi.ParseHandle(request.Name))
		return ""
	case request.Op == abi.OpAwait:
		namespace = t.responseNamespaces[handle]
		delete(t.responseNamespaces, handle)
		return namespace
	case !request.FillsResponseNamespace():
		return ""
	case handle == 0:
		return namespace
	}
	if t.responseNamespaces == nil {
		t.responseNamespaces = map[abi.Handle]string{}
	}
	t.responseNamespaces[handle] = namespace
	return ""
}

// InterruptAwait implements abi.AwaitInterrupter. It has no effect in a module's run, which has one thread.
func (t *Task) InterruptAwait() {
	if host, ok := t.Host.(abi.AwaitInterrupter); ok {
		host.InterruptAwait()
	}
}
