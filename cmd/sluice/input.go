package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/sluice/sluice/internal/contenttype"
	"github.com/sluice/sluice/runtime"
)

// openInput opens file, or standard input if file is absent or "-".
func openInput(file ...string) (*os.File, error) {
	if len(file) == 0 || file[0] == "-" {
		if _, err := os.Stdin.Stat(); errors.Is(err, os.ErrClosed) {
			return nil, errors.New("standard input is used twice: name a file for one of its uses")
		}
		return os.Stdin, nil
	}
	return os.Open(file[0])
}

func readInput(file ...string) ([]byte, error) {
	input, err := openInput(file...)
	if err != nil {
		return nil, err
	}
	defer input.Close()
	return io.ReadAll(input)
}

// rewindInput returns a reader of all of input, of which head has been read, and its size, which is -1 for a pipe.
func rewindInput(input *os.File, head []byte) (reader io.Reader, size int64) {
	if info, err := input.Stat(); err == nil && info.Mode().IsRegular() {
		if start, err := input.Seek(-int64(len(head)), io.SeekCurrent); err == nil {
			return input, info.Size() - start
		}
	}
	return io.MultiReader(bytes.NewReader(head), input), -1
}

// messageFlags are the parts of a message other than its document.
type messageFlags struct {
	contentType   string
	registers     []string
	registersFile string
}

func (m *messageFlags) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&m.contentType, "content-type", "", "the document's media `type` (default: by the file's extension, else application/json if it is JSON)")
	flags.StringArrayVarP(&m.registers, "register", "r", nil, "a register, as `name=value`; may be repeated")
	flags.StringVar(&m.registersFile, "registers-file", "", "read registers from a JSON `file` that has one object of strings")
}

// readMetadata returns the message without its document.
func (m *messageFlags) readMetadata() (message runtime.Message, err error) {
	message = runtime.Message{ContentType: m.contentType, Registers: runtime.Registers{}}
	if m.registersFile != "" {
		fromFile, err := readJSONFile[runtime.Registers](m.registersFile)
		if err != nil {
			return message, err
		}
		maps.Copy(message.Registers, fromFile)
	}
	for _, pair := range m.registers {
		name, value, found := strings.Cut(pair, "=")
		if _, repeated := message.Registers[name]; repeated || !found {
			return message, fmt.Errorf("--register %.64q: give each register once, as name=value", pair)
		}
		message.Registers[name] = value
	}
	return message, nil
}

// readMessage returns the message whose document is the content of file, or of standard input.
func (m *messageFlags) readMessage(file []string) (message runtime.Message, err error) {
	if message, err = m.readMetadata(); err != nil {
		return message, err
	}
	document, err := readInput(file...)
	return withDocument(message, document, file), err
}

func withDocument(message runtime.Message, document []byte, file []string) runtime.Message {
	message.Document, message.ContentType = document, cmp.Or(message.ContentType, contenttype.Detect(cmp.Or(file...), document))
	return message
}
