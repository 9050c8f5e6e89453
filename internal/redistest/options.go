package redistest

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testprograms"
)

// Options configures servers. The zero value runs the system's redis-server without persistence.
type Options struct {
	// Program is a path from FindProgram.
	Program string
	// Durable syncs the append-only file before each reply, so that a restart loses nothing.
	Durable bool
	// Replicas gives each master of a Cluster a replica, which Failover requires.
	Replicas bool
	// TLS, if set, signs the servers' certificates, and the servers accept only TLS.
	TLS *CertificateAuthority
	// CertificateHost, if set, is the name in the servers' certificates, in place of their address.
	CertificateHost string
	// Args are passed to every server except sentinels, and override the other arguments.
	Args []string

	isSentinel bool
}

// FindProgram finds "redis-server" (Redis 8) or "valkey-server" where .ci/install-redis puts them.
func FindProgram(t testing.TB, name string) string {
	t.Helper()
	testprograms.Require(t, name)
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		path := filepath.Join(dir, ".tools", name, "bin", name)
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	t.Fatalf("there is no %s under .tools: `make programs` installs it", name)
	return ""
}

func (o Options) buildArgs(s *Server) []string {
	port := strconv.Itoa(s.port)
	args := []string{"--bind", "127.0.0.1", "--dir", s.dir}
	if o.TLS == nil {
		args = append(args, "--port", port)
	} else {
		certificate := o.TLS.IssueCertificate(cmp.Or(o.CertificateHost, o.getHost()))
		args = append(args, "--port", "0", "--tls-port", port, "--tls-cert-file", certificate, "--tls-key-file", certificate,
			"--tls-ca-cert-file", o.TLS.File, "--tls-auth-clients", "no", "--tls-replication", "yes", "--tls-cluster", "yes")
	}
	if o.isSentinel {
		return args
	}
	args = append(args, "--save", "", "--repl-diskless-sync-delay", "0")
	if o.Durable {
		args = append(args, "--appendonly", "yes", "--appendfsync", "always")
	}
	return append(args, o.Args...)
}

// getHost differs for sentinels under TLS, so that a client must check each server against its own name.
func (o Options) getHost() string {
	if o.isSentinel && o.TLS != nil {
		return "localhost"
	}
	return "127.0.0.1"
}

// buildURL adds durability=relaxed unless o.Durable is set.
func (o Options) buildURL(suffix, rest string) string {
	scheme, query := "redis", url.Values{}
	if o.TLS != nil {
		scheme = "rediss"
		query.Set("ca", o.TLS.File)
	}
	if !o.Durable {
		query.Set("durability", "relaxed")
	}
	return strings.TrimSuffix(scheme+suffix+"://"+rest+"?"+query.Encode(), "?")
}

// WithDatabase returns a URL from this package with a database index added.
func WithDatabase(serverURL string, index int) string {
	address, query, _ := strings.Cut(serverURL, "?")
	return strings.TrimSuffix(address+"/"+strconv.Itoa(index)+"?"+query, "?")
}

func joinAddresses(servers []*Server) string {
	list := make([]string, len(servers))
	for i, s := range servers {
		list[i] = s.options.getHost() + ":" + strconv.Itoa(s.port)
	}
	return strings.Join(list, ",")
}
