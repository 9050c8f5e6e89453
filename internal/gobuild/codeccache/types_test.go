package codeccache

import (
	"encoding/json/jsontext"
	"encoding/xml"
	"reflect"
	"slices"
	"testing"

	"github.com/sluice/sluice/abi"
)

var methodCalls []string

func recordCall(name string) error {
	methodCalls = append(methodCalls, name)
	return nil
}

type (
	textValue        string
	jsonValue        struct{ A int }
	streamValue      struct{ A int }
	xmlValue         struct{ A int }
	recursivePointer *recursivePointer
)

func (*textValue) UnmarshalText([]byte) error  { return recordCall("UnmarshalText") }
func (textValue) MarshalText() ([]byte, error) { return nil, recordCall("MarshalText") }
func (textValue) IsZero() bool                 { return recordCall("IsZero") == nil }
func (*jsonValue) UnmarshalJSON([]byte) error  { return recordCall("UnmarshalJSON") }
func (*streamValue) UnmarshalJSONFrom(*jsontext.Decoder) error {
	return recordCall("UnmarshalJSONFrom")
}
func (*xmlValue) UnmarshalXML(*xml.Decoder, xml.StartElement) error {
	return recordCall("UnmarshalXML")
}

func TestFillFindsLocalTypesAndCallsNoMethod(t *testing.T) {
	type promoted struct{ *jsonValue }
	type document struct {
		Text     textValue `json:",omitzero" xml:",chardata"`
		Keys     map[textValue]**jsonValue
		Stream   [1]streamValue
		XML      *xmlValue
		Promoted promoted
	}
	type Node struct{ *Node }
	type unusual struct {
		Document document
		Node     Node
		Cycle    struct{ Pointer recursivePointer }
		Huge     *[1 << 30]byte
	}
	documentType := reflect.TypeOf(any(unusual{}))
	if selected := selectTypes(listLinkedTypes(), []string{documentType.PkgPath()}); !slices.Contains(selected, documentType) {
		t.Errorf("got the types %v, expected %v among them", selected, documentType)
	}
	Fill(documentType.PkgPath(), JSON, XML)
	if len(methodCalls) > 0 {
		t.Errorf("got the calls %q, expected none", methodCalls)
	}
}

func TestEnvironmentVariableMatchesABI(t *testing.T) {
	if envNoSnapshot != abi.EnvNoSnapshot {
		t.Errorf("got %s, expected %s", envNoSnapshot, abi.EnvNoSnapshot)
	}
}
