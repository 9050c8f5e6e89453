package catalog

import (
	"testing"

	"github.com/sluice/sluice/runtime/model"
)

func TestJavaScriptEncodingsOfSecretAreRedacted(t *testing.T) {
	redactor := newRedactor([]string{"P@ss!w(r)d ~*'é/+<["})
	// These are from Node.js: encodeURIComponent, encodeURI, URL.search and URLSearchParams.
	for _, encoded := range []string{
		"P%40ss!w(r)d%20~*'%C3%A9%2F%2B%3C%5B",
		"P@ss!w(r)d%20~*'%C3%A9/+%3C%5B",
		"P@ss!w(r)d%20~*%27%C3%A9/+%3C[",
		"P%40ss%21w%28r%29d+%7E*%27%C3%A9%2F%2B%3C%5B",
	} {
		if got := redactor.Replace(encoded); got != model.Hidden {
			t.Errorf("got %q, expected %q", got, model.Hidden)
		}
	}
}
