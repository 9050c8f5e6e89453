package redisqueue_test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/redistest"
)

func TestConnectionErrorNamesURLChange(t *testing.T) {
	t.Parallel()
	plain := redistest.Start(t)
	expectSubstrings(t, requireOpenError(t, "redis+cluster://"+plain.Addr()).Error(), "remove +cluster")
	expectSubstrings(t, requireOpenError(t, "redis://user:wrong@"+plain.Addr()).Error(), "check the user and the password")

	secure := redistest.StartWithOptions(t, redistest.Options{TLS: redistest.NewCertificateAuthority(t)})
	expectSubstrings(t, requireOpenError(t, "redis://"+secure.Addr()).Error(), "the URL has rediss")
	expectSubstrings(t, requireOpenError(t, "rediss://"+secure.Addr()).Error(), "set ca in the URL")
	requireNoError(t, secure.AdminClient().ConfigSet(background, "tls-auth-clients", "yes").Err())
	expectSubstrings(t, requireOpenError(t, secure.URL()).Error(), "cert and key")
}

func testSentinelErrorNamesURLChange(t *testing.T, url string) {
	t.Helper()
	wrongName := strings.Replace(url, "/"+redistest.MasterName+"?", "/other?", 1)
	expectSubstrings(t, requireOpenError(t, wrongName).Error(), "no master of that name")
	expectSubstrings(t, requireOpenError(t, url+"&sentinel_username=user&sentinel_password=wrong").Error(), "set sentinel_password")
}
