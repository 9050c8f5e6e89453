// Package tasks is typical handlers, written with no thought of snapshots. Both sides run the same code.
package tasks

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"text/template"

	"github.com/sluice/sluice/tests/bench/guests/work"
)

// ByName has every task.
var ByName = map[string]func(document []byte) ([]byte, error){
	"structs": Summarize, "maps": Enrich, "xml": ConvertXML, "regexp": Redact, "template": Render, "decimal": Invoice,
}

// Summarize validates an order and returns a summary, with types that are local to it.
func Summarize(document []byte) ([]byte, error) {
	var order struct {
		ID       string `json:"id"`
		Customer string `json:"customer"`
		Items    []struct {
			SKU      string `json:"sku"`
			Quantity int    `json:"quantity"`
			Cents    int64  `json:"cents"`
		} `json:"items"`
	}
	if err := json.Unmarshal(document, &order); err != nil {
		return nil, err
	}
	type summary struct {
		OrderID    string           `json:"orderId"`
		Customer   *string          `json:"customer,omitempty"`
		CentsBySKU map[string]int64 `json:"centsBySku"`
	}
	result := summary{order.ID, &order.Customer, map[string]int64{}}
	for _, item := range order.Items {
		if item.Quantity < 0 {
			return nil, fmt.Errorf("%s has the quantity %d", item.SKU, item.Quantity)
		}
		result.CentsBySKU[item.SKU] += int64(item.Quantity) * item.Cents
	}
	return json.Marshal(result)
}

// Enrich edits an order without declaring its schema.
func Enrich(document []byte) ([]byte, error) {
	var order map[string]any
	if err := json.Unmarshal(document, &order); err != nil {
		return nil, err
	}
	items, _ := order["items"].([]any)
	order["itemCount"] = len(items)
	delete(order, "note")
	return json.Marshal(order)
}

// ConvertXML prices a work.Order in XML.
func ConvertXML(document []byte) ([]byte, error) {
	var order work.Order
	if err := xml.Unmarshal(document, &order); err != nil {
		return nil, err
	}
	return xml.Marshal(work.Price(order))
}

var sensitiveField = regexp.MustCompile(`"(customer|cents)":\s*("[^"]*"|\d+)`)

// Redact masks some fields of a text.
func Redact(document []byte) ([]byte, error) {
	return sensitiveField.ReplaceAll(document, []byte(`"$1":"***"`)), nil
}

var confirmation = template.Must(template.New("confirmation").Funcs(template.FuncMap{"upper": strings.ToUpper}).Parse(
	`Dear {{.Customer}}, we have your order {{.ID}}.
{{range .Items}}{{printf "%3d" .Quantity}} x {{upper .SKU}}{{if gt .Cents 5000}} (insured){{end}}
{{end}}`))

// Render writes an order's confirmation.
func Render(document []byte) ([]byte, error) {
	var order work.Order
	if err := json.Unmarshal(document, &order); err != nil {
		return nil, err
	}
	var text bytes.Buffer
	err := confirmation.Execute(&text, order)
	return text.Bytes(), err
}

// Invoice computes each line's price with a discount and tax, in exact arithmetic.
func Invoice(document []byte) ([]byte, error) {
	var order work.Order
	if err := json.Unmarshal(document, &order); err != nil {
		return nil, err
	}
	discount, tax, total := big.NewRat(975, 1000), big.NewRat(10825, 10000), new(big.Rat)
	var lines []string
	for _, item := range order.Items {
		price := big.NewRat(int64(item.Cents*item.Quantity), 100)
		price.Mul(price, discount).Mul(price, tax)
		total.Add(total, price)
		lines = append(lines, price.FloatString(2))
	}
	return json.Marshal(map[string]any{"lines": lines, "total": total.FloatString(2)})
}
