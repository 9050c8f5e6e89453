package abi

// Task is the ABI as a Go interface, for one step of one message. The Go SDK implements it with
// the imports, the runtime implements it for modules and Go functions, and guesttest implements it for tests.
//
// A method that returns an error ends the run: the step fails with that error,
// whatever the processor does next.
type Task interface {
	// Document returns the output if one was written, and otherwise the input. It is read-only.
	Document() ([]byte, error)
	// SetDocument retains document.
	SetDocument(document []byte) error
	ContentType() string
	SetContentType(contentType string) error
	Register(name string) (value string, ok bool)
	SetRegister(name, value string) error
	// RegisterNames returns the names in sorted order.
	RegisterNames() []string
	Log(level Level, text string) error
	// Do performs an operation. It retains request.Data, and the answer's Data is read-only.
	Do(request Request) (Answer, error)
}
