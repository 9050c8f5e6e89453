package guest

import (
	"context"
	"fmt"

	"github.com/sluice/sluice/abi"
)

// Context gives a handler access to one message, until the handler returns. It is safe for concurrent use:
// Call, Wait, HTTP, HostCall and a Sync request block only the goroutine that makes them.
//
// Violating a host rule, such as setting a sys.* register or exceeding a limit, fails
// the message whatever the handler does next. The setters therefore return no error.
type Context struct {
	run *execution
	// ctx is nil unless WithContext set it.
	ctx context.Context
}

// WithContext returns a Context for the same message, whose Call, Wait, HTTP, HostCall and Sync requests are
// cancelled when ctx is done. Their error then matches ctx.Err(). The other methods ignore ctx.
func (c *Context) WithContext(ctx context.Context) *Context { return &Context{run: c.run, ctx: ctx} }

// The accessors unlock without defer, which costs a module two function calls.

// Document returns the result if one was set, and otherwise the input. Modifying
// it changes the result only if it is then passed to SetDocument.
func (c *Context) Document() (document []byte) {
	c.run.lock()
	if c.run.abortErr == nil {
		document, c.run.abortErr = c.run.task.Document()
	}
	c.run.unlock()
	return document
}

// SetDocument sets the result to a copy of document. If it is never called, the result is the input.
func (c *Context) SetDocument(document []byte) {
	c.run.lock()
	if c.run.abortErr == nil {
		c.run.abortErr = c.run.task.SetDocument(document)
	}
	c.run.unlock()
}

// ContentType returns the document's media type.
func (c *Context) ContentType() (contentType string) {
	c.run.lock()
	if c.run.task != nil {
		contentType = c.run.task.ContentType()
	}
	c.run.unlock()
	return contentType
}

// SetContentType sets the result's media type.
func (c *Context) SetContentType(contentType string) {
	c.run.lock()
	if c.run.abortErr == nil {
		c.run.abortErr = c.run.task.SetContentType(contentType)
	}
	c.run.unlock()
}

// Register returns a register's value, or "" if it is not set.
func (c *Context) Register(name string) string {
	value, _ := c.LookupRegister(name)
	return value
}

// LookupRegister returns a register's value, and reports whether it is set.
func (c *Context) LookupRegister(name string) (value string, ok bool) {
	c.run.lock()
	if c.run.task != nil {
		value, ok = c.run.task.Register(name)
	}
	c.run.unlock()
	return value, ok
}

// SetRegister sets a register, for this run and the channels that it is passed to.
func (c *Context) SetRegister(name, value string) {
	c.run.lock()
	if c.run.abortErr == nil {
		c.run.abortErr = c.run.task.SetRegister(name, value)
	}
	c.run.unlock()
}

// Registers returns a copy of all the registers, sys.* included.
func (c *Context) Registers() abi.Registers {
	c.run.lock()
	defer c.run.unlock()
	if c.run.task == nil {
		return abi.Registers{}
	}
	names := c.run.task.RegisterNames()
	registers := make(abi.Registers, len(names))
	for _, name := range names {
		registers[name], _ = c.run.task.Register(name)
	}
	return registers
}

// Return sets return.<name>, which the caller reads as called.<name>.
func (c *Context) Return(name, value string) { c.SetRegister(abi.NamespaceReturn+"."+name, value) }

// SetEdge sets the custom edge to take in addition to success, replacing an earlier one.
func (c *Context) SetEdge(name string) { c.SetRegister(abi.EdgeRegister, name) }

// Log writes a line to the channel's log.
func (c *Context) Log(level abi.Level, text string) {
	c.run.lock()
	if c.run.abortErr == nil {
		c.run.abortErr = c.run.task.Log(level, text)
	}
	c.run.unlock()
}

// Logf formats a line and logs it at abi.LevelInfo.
func (c *Context) Logf(format string, args ...any) {
	c.Log(abi.LevelInfo, fmt.Sprintf(format, args...))
}
