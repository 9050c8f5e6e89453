package abi

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The predefined namespaces.
const (
	// NamespaceDefault holds the names that have no dot.
	NamespaceDefault = "default"
	// NamespaceSystem is written by the host only.
	NamespaceSystem = "sys"
	// NamespaceReturn starts empty, and is the only namespace that is returned to the caller.
	NamespaceReturn = "return"
	// NamespaceCalled is the default response namespace, in which a caller receives NamespaceReturn.
	NamespaceCalled = "called"
	// AllNamespaces passes every namespace but NamespaceSystem and NamespaceReturn.
	AllNamespaces = "*"
)

// EdgeRegister holds a custom edge to take in addition to EdgeSuccess.
const EdgeRegister = "return.edgename"

// The registers that the host writes.
const (
	SysID        = "sys.id"
	SysChannel   = "sys.channel"
	SysVersion   = "sys.version"
	SysAttempt   = "sys.attempt"
	SysNode      = "sys.node"
	SysTenant    = "sys.tenant"
	SysPrincipal = "sys.principal"
	SysDeadline  = "sys.deadline"
	SysCreated   = "sys.created"
	SysKey       = "sys.key"
)

// SystemRegisters lists the sys.* registers in sorted order. A register with no value for a message is absent.
var SystemRegisters = []string{SysAttempt, SysChannel, SysCreated, SysDeadline, SysID, SysKey, SysNode, SysPrincipal, SysTenant, SysVersion}

// MaxNameBytes bounds the name of a register or an edge.
const MaxNameBytes = 256

// Registers are a message's named text values.
type Registers map[string]string

// Namespace returns the part of name before its first dot, or NamespaceDefault if it has no dot.
func Namespace(name string) string {
	if namespace, _, hasDot := strings.Cut(name, "."); hasDot {
		return namespace
	}
	return NamespaceDefault
}

// CheckRegister returns an error if a processor may not set the register name to value.
func CheckRegister(name, value string) error {
	switch {
	case name == "":
		return errors.New("a register needs a name")
	case len(name) > MaxNameBytes:
		return fmt.Errorf("the register name %.40q... is %d bytes long: use at most %d", name, len(name), MaxNameBytes)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return r == '=' || unicode.IsControl(r) }):
		return fmt.Errorf("the register name %q must be UTF-8 text without '=' or control characters", name)
	case Namespace(name) == NamespaceSystem:
		return fmt.Errorf("the register %q is written by the host only: use another namespace", name)
	case !utf8.ValidString(value):
		return fmt.Errorf("the value of the register %q is not UTF-8 text: encode it, or put it in the document", name)
	}
	return nil
}

// CheckResponseNamespace returns an error if namespace may not receive a callee's return.* registers.
func CheckResponseNamespace(namespace string) error {
	if namespace == NamespaceSystem || namespace == AllNamespaces || strings.Contains(namespace, ".") {
		return fmt.Errorf("%.64q cannot receive a call's registers: use a name without dots, such as %q", namespace, NamespaceCalled)
	}
	return CheckRegister(namespace, "")
}

// Size returns the total length of the names and values, which counts toward the registers limit.
func (r Registers) Size() int {
	size := 0
	for name, value := range r {
		size += len(name) + len(value)
	}
	return size
}

// Pass returns a copy of the registers in namespaces, for a callee. It never includes sys.* or return.*.
func (r Registers) Pass(namespaces []string) Registers {
	if len(namespaces) == 0 {
		return nil
	}
	passesAll := slices.Contains(namespaces, AllNamespaces)
	passed := Registers{}
	for name, value := range r {
		namespace := Namespace(name)
		if namespace != NamespaceSystem && namespace != NamespaceReturn && (passesAll || slices.Contains(namespaces, namespace)) {
			passed[name] = value
		}
	}
	return passed
}

// Receive empties namespace, then fills it with the return.*
// registers of returned. Like append, it returns the result, so r may be nil.
func (r Registers) Receive(namespace string, returned Registers) Registers {
	maps.DeleteFunc(r, func(name, _ string) bool { return Namespace(name) == namespace })
	for name, value := range returned {
		if Namespace(name) != NamespaceReturn {
			continue
		}
		if r == nil {
			r = make(Registers, len(returned))
		}
		r[namespace+name[len(NamespaceReturn):]] = value
	}
	return r
}
