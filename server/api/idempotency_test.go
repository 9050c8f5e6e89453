package api_test

import (
	"net/http"
	"testing"

	"github.com/sluice/sluice/server/api"
)

func FuzzIdempotencyKeyRoundTrip(f *testing.F) {
	for _, seed := range []string{"", "abc", `"abc"`, `"`, `"a\"`, `a"b\`, "\"\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, key string) {
		parsed, err := api.ParseIdempotencyKey(http.Header{api.HeaderIdempotencyKey: {api.FormatIdempotencyKey(key)}})
		if err != nil || parsed != key {
			t.Errorf("got %q and the error %v, expected %q", parsed, err, key)
		}
	})
}
