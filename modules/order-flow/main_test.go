//go:build unix

package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testprograms"
	"github.com/sluice/sluice/modules/internal/demoshell"
)

func TestOrdersReachPartnerAndEndpoint(t *testing.T) {
	testprograms.Require(t, "node")
	var got report
	if err := demoshell.Run(t.Context(), func(sh *demoshell.Shell) error { return runFlow(t.Context(), sh, &got) }); err != nil {
		t.Fatal(err)
	}
	expectedOrders := []string{
		`/standard {"id":"C-1","customer":"acme","isExpress":false,"lines":[{"sku":"DOCK","quantity":2}],"country":"US"}`,
		`/express {"id":"C-2","customer":"globex","isExpress":true,"lines":[{"sku":"CABLE","quantity":12}],"country":"DE"}`,
		`/express {"id":"S-1","customer":"acme","isExpress":true,"lines":[{"sku":"DOCK","quantity":1}],"country":"US"}`,
		`/standard {"id":"S-2","customer":"globex","isExpress":false,"lines":[{"sku":"CABLE","quantity":5}],"country":"DE"}`,
		`/standard {"id":"X-1","customer":"globex","isExpress":false,"lines":[{"sku":"MONITOR","quantity":1},{"sku":"CABLE","quantity":3}],"country":"DE"}`,
	}
	if !slices.Equal(got.partnerOrders, expectedOrders) {
		t.Errorf("the partner received %q, expected %q", got.partnerOrders, expectedOrders)
	}
	expectedResponses := []string{
		`200 {"id":"C-1","state":"delivered"}`, `200 {"id":"C-2","state":"delivered"}`, `200 {"id":"C-4","state":"held"}`,
		`200 {"id":"S-1","state":"delivered"}`, `200 {"id":"S-2","state":"delivered"}`, `200 {"id":"X-1","state":"delivered"}`,
		`404 {"error":"no such order"}`,
	}
	if !slices.Equal(got.responses, expectedResponses) {
		t.Errorf("the endpoint responded with %q, expected %q", got.responses, expectedResponses)
	}
	if expected := "C-3,acme,standard,DOCK,many"; !strings.Contains(got.rejectedRows, expected) {
		t.Errorf("the results file is %q, expected it to contain %q", got.rejectedRows, expected)
	}
}
