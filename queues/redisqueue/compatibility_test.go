package redisqueue_test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/redistest"
)

func TestServerWithoutFunctionsIsRejectedWithRequirement(t *testing.T) {
	t.Parallel()
	const user = "--user default on nopass ~* &* +@all "
	for _, args := range []string{"--rename-command FCALL hidden", "--rename-command FUNCTION hidden", user + "-fcall", user + "-function|load"} {
		server := redistest.Start(t, strings.Fields(args)...)
		expectSubstrings(t, requireOpenError(t, server.URL()).Error(), "needs FCALL and FUNCTION LOAD")
	}
}

func TestServerNameVerifiesClusterThatAnnouncesAddresses(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, redistest.Options{TLS: redistest.NewCertificateAuthority(t), CertificateHost: "cache.example"})
	expectSubstrings(t, requireOpenError(t, cluster.URL()).Error(), "certificate", "server_name")
	expectSubstrings(t, requireOpenError(t, cluster.URL()+"&server_name=other.example").Error(), "not other.example")
	store := openStore(t, cluster.URL()+"&server_name=cache.example")
	for tenant := range strings.SplitSeq("abcdefghij", "") {
		requireNoError(t, putOne(store, tenant))
	}
}
