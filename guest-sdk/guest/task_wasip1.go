package guest

import (
	"bytes"
	"errors"
	"strings"

	"github.com/sluice/sluice/abi"
)

// hostTask implements abi.Task with the imports. The host ends a run by trapping, so
// no import reports an error.
type hostTask struct {
	isLoaded bool
	document []byte
	// scratch receives a short value in one host call.
	scratch [256]byte
	// input receives most documents in one host call and no allocation.
	input [64 << 10]byte
}

func (t *hostTask) Document() ([]byte, error) {
	if t.isLoaded {
		return t.document, nil
	}
	if size := documentRead(&t.input[0], int32(len(t.input))); int(size) <= len(t.input) {
		t.document = t.input[:size:size]
	} else {
		t.document = make([]byte, size)
		documentRead(&t.document[0], size)
	}
	t.isLoaded = true
	return t.document, nil
}

func (t *hostTask) SetDocument(document []byte) error {
	documentWrite(asString(document))
	t.document, t.isLoaded = document, true
	return nil
}

// readValue calls read, an import that fills a buffer, and calls it again if the value does not fit in scratch.
func (t *hostTask) readValue(read func(buf *byte, capacity int32) int32) (value []byte, ok bool) {
	size := read(&t.scratch[0], int32(len(t.scratch)))
	switch {
	case size <= 0:
		return nil, size != abi.Absent
	case int(size) <= len(t.scratch):
		return bytes.Clone(t.scratch[:size]), true
	}
	value = make([]byte, size)
	read(&value[0], size)
	return value, true
}

func (t *hostTask) ContentType() string {
	value, _ := t.readValue(contentTypeGet)
	return asString(value)
}

func (*hostTask) SetContentType(contentType string) error {
	contentTypeSet(contentType)
	return nil
}

func (t *hostTask) Register(name string) (string, bool) {
	value, ok := t.readValue(func(buf *byte, capacity int32) int32 { return registerGet(name, buf, capacity) })
	return asString(value), ok
}

func (*hostTask) SetRegister(name, value string) error {
	registerSet(name, value)
	return nil
}

func (t *hostTask) RegisterNames() []string {
	list, _ := t.readValue(registerList)
	names := strings.Split(asString(list), "\n")
	return names[:len(names)-1]
}

func (*hostTask) Log(level abi.Level, text string) error {
	logLine(int32(level), text)
	return nil
}

func (t *hostTask) Do(request abi.Request) (abi.Answer, error) {
	for _, option := range request.Options {
		optionSet(option.Name, option.Value)
	}
	status, ok := callImport(request.Op, request.Name, asString(request.Data))
	if !ok {
		return abi.Answer{}, errors.New("the SDK has no import for the operation " + string(request.Op))
	}
	answer := abi.Answer{Status: abi.Status(status)}
	if request.Op == abi.OpAwait || request.Option(abi.OptionConcurrent) != "" {
		answer.Handle = abi.ParseHandle(asString(t.readAnswerPart(abi.PartHandle)))
		if answer.Handle != 0 && request.Op != abi.OpAwait {
			return answer, nil
		}
	}
	answer.Data = t.readAnswerPart(abi.PartData)
	answer.ContentType = asString(t.readAnswerPart(abi.PartContentType))
	answer.Edge = asString(t.readAnswerPart(abi.PartEdge))
	if request.Op != abi.OpCall {
		answer.ID = asString(t.readAnswerPart(abi.PartID))
	}
	if answer.Status != abi.StatusOK {
		answer.Error = asString(t.readAnswerPart(abi.PartError))
	} else if request.Op == abi.OpHTTP || request.Op == abi.OpAwait {
		answer.Head = asString(t.readAnswerPart(abi.PartHead))
	}
	return answer, nil
}

// readEncodedRegisters returns the return.* registers of the answer to op that task has just given, if it is the imports.
func readEncodedRegisters(task abi.Task, op abi.Op) string {
	t, isHost := task.(*hostTask)
	if !isHost || (op != abi.OpCall && op != abi.OpRequest && op != abi.OpTaskResult && op != abi.OpAwait) {
		return ""
	}
	return asString(t.readAnswerPart(abi.PartRegisters))
}

func (t *hostTask) readAnswerPart(part abi.Part) []byte {
	value, _ := t.readValue(func(buf *byte, capacity int32) int32 { return answerRead(int32(part), buf, capacity) })
	return value
}
