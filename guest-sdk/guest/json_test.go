package guest_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/sluice/sluice/guest-sdk/guest"
)

type panickingMarshaler struct{ text *string }

func (t panickingMarshaler) MarshalText() ([]byte, error) { return []byte(*t.text), nil }

func TestJSONWarmsEveryNestedType(t *testing.T) {
	type (
		line   struct{ SKU string }
		price  struct{ Cents int }
		answer struct{ Total *price }
		base   struct{ Lines [1][]line }
		order  struct {
			base
			Panicking *panickingMarshaler
			Parts     map[string]*order
		}
	)
	decodedTypes := map[reflect.Type]bool{}
	unmarshal := func(document []byte, target any) error {
		decodedTypes[reflect.TypeOf(target).Elem()] = true
		return json.Unmarshal(document, target)
	}
	guest.JSON(unmarshal, json.Marshal, func(*guest.Context, order) (answer, error) { return answer{}, nil })
	for _, value := range []any{order{}, line{}, answer{}, price{}} {
		if !decodedTypes[reflect.TypeOf(value)] {
			t.Errorf("%T was not decoded during the warm-up", value)
		}
	}
}
