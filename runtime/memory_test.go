package runtime_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/runtime"
)

func TestHTTPResponseIsChargedToTenant(t *testing.T) {
	t.Parallel()
	host := startHTTPServer(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, strings.Repeat("x", map[string]int{"/small": 1 << 20, "/large": 8 << 20}[r.URL.Path]))
	})
	n := newDiskFixture(t).openNode(runtime.Config{Memory: 4 * runtime.MiB, NoWorkers: true, Functions: map[string]runtime.Function{
		"fetch": newFunction(func(c *guest.Context) error {
			// Each response replaces the charge for the one before.
			for range 8 {
				if _, err := c.HTTP(guest.HTTPRequest{URL: "http://" + host + string(c.Document())}); err != nil {
					return err
				}
			}
			return nil
		}),
	}})
	n.patchChannel("fetch", fmt.Sprintf(`{"allow":{"hosts":[%q]}}`, host))
	n.expectResult(n.call("fetch", "/small"), "success", "/small")
	n.expectError(errorOf(n.rt.Call(t.Context(), "fetch", newMessage("/large"))), runtime.ErrBusy, "memory")
	used, _ := n.rt.MemoryUse()
	expectEqual(t, "memory still charged", used, 0)
}
