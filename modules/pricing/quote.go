package main

var regions = map[string]struct {
	currency   string
	taxPercent int64
}{"de": {"EUR", 19}, "fr": {"EUR", 20}, "uk": {"GBP", 20}, "us": {"USD", 0}}

type quote struct {
	ID       string `json:"id"`
	Currency string `json:"currency"`
	Items    []line `json:"items"`
	Net      money  `json:"net"`
	Tax      money  `json:"tax"`
	Total    money  `json:"total"`
}

type line struct {
	SKU       string `json:"sku"`
	Quantity  int64  `json:"quantity"`
	UnitPrice money  `json:"unitPrice"`
	Discount  money  `json:"discount"`
	Net       money  `json:"net"`
}

func newQuote(o order) quote {
	region := regions[o.Region]
	q := quote{ID: o.ID, Currency: region.currency}
	for _, it := range o.Items {
		gross := it.unitPrice * money(it.quantity)
		discount := gross.percent(discountPercent(it.quantity))
		q.Items = append(q.Items, line{it.SKU, it.quantity, it.unitPrice, discount, gross - discount})
		q.Net += gross - discount
	}
	q.Tax = q.Net.percent(region.taxPercent)
	q.Total = q.Net + q.Tax
	return q
}

func discountPercent(quantity int64) int64 {
	switch {
	case quantity >= 100:
		return 10
	case quantity >= 10:
		return 5
	}
	return 0
}
