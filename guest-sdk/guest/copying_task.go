package guest

import (
	"bytes"

	"github.com/sluice/sluice/abi"
)

// copyingTask copies each slice that crosses between a handler and a host in the same
// process, as a module's imports do, so that a handler may modify or reuse its buffers.
type copyingTask struct {
	abi.Task
	isLoaded bool
	document []byte
}

func (t *copyingTask) Document() ([]byte, error) {
	if !t.isLoaded {
		document, err := t.Task.Document()
		if err != nil {
			return nil, err
		}
		t.document, t.isLoaded = bytes.Clone(document), true
	}
	return t.document, nil
}

func (t *copyingTask) SetDocument(document []byte) error {
	t.document, t.isLoaded = document, true
	return t.Task.SetDocument(bytes.Clone(document))
}

func (t *copyingTask) Do(request abi.Request) (abi.Answer, error) {
	request.Data = bytes.Clone(request.Data)
	answer, err := t.Task.Do(request)
	answer.Data = bytes.Clone(answer.Data)
	return answer, err
}
