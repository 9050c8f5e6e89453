package redisqueue

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"strings"
	"syscall"

	"github.com/redis/go-redis/v9"
)

// describeWithRemedy returns the text of an error from go-redis, followed by the change to the URL that is likely to fix it, if there is one.
func describeWithRemedy(err error) string {
	// go-redis joins the errors of all sentinels with line breaks.
	text, _, _ := strings.Cut(err.Error(), "\n")
	isFromSentinels := strings.Contains(text, "all sentinels")
	switch {
	case isFromSentinels && errors.Is(err, redis.Nil):
		return "the sentinels have no master of that name; write the URL as redis+sentinel://host,host/NAME, with a name that SENTINEL MASTERS lists"
	case isFromSentinels && redis.IsAuthError(err):
		return text + "; set sentinel_password, and sentinel_username if there is one, in the URL"
	case redis.IsAuthError(err):
		return text + "; check the user and the password in the URL"
	case redis.HasErrorPrefix(err, "This instance has cluster support disabled"):
		return text + "; remove +cluster from the URL"
	case errors.As(err, new(x509.HostnameError)):
		return text + "; set server_name in the URL to the name in the certificate"
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return text + "; set ca in the URL to the file of the authority's certificate"
	case strings.Contains(text, "tls: certificate required"):
		return text + "; set cert and key in the URL to the files of a client certificate"
	case errors.As(err, new(tls.RecordHeaderError)):
		return text + "; use redis in place of rediss for a server without TLS"
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return text + "; check that the server is running and, if it requires TLS, that the URL has rediss, and cert and key if it verifies clients"
	}
	return text
}
