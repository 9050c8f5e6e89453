package redisqueue

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// go-redis's parsers support neither these schemes nor a list of hosts, and verify every host with the first one's TLS name.
// An @ after the hosts means a password with an unescaped / ? or #, whose start would be taken for a host.
var urlPattern = regexp.MustCompile(`^redis(s?)(|\+sentinel|\+cluster)://(?:([^/?#]*)@)?([^/?#@]+)([^#@]*)$`)

// No error quotes the URL, since any part of a mistyped one may be the password.
var (
	errBadURL = errors.New("the Redis URL is not valid: write redis://[[user]:password@]host[:port][/database], " +
		"redis+sentinel://host,host/master[/database] or redis+cluster://host,host, with rediss for TLS, and percent-encode passwords")
	errBadParameter = errors.New("the Redis URL has a parameter that is not valid: there are durability=synced|replicated|relaxed, " +
		"replicas=NUMBER, fsync=true|false and pool_size=NUMBER; with rediss ca, cert, key and server_name; " +
		"with +sentinel sentinel_username and sentinel_password")
)

// urlConfig is a parsed Redis URL.
type urlConfig struct {
	settings redis.UniversalOptions
	options  Options
}

func parseURL(text string, options Options) (*urlConfig, error) {
	parts := urlPattern.FindStringSubmatch(text)
	if parts == nil {
		return nil, errBadURL
	}
	usesTLS, kind, hosts := parts[1] != "", parts[2], parts[4]
	parsed, err := url.Parse("redis://" + parts[3] + "@hosts" + parts[5])
	if err != nil {
		return nil, errBadURL
	}
	t := &urlConfig{options: options, settings: redis.UniversalOptions{
		Username: parsed.User.Username(), IsClusterMode: kind == "+cluster", PoolSize: defaultPoolSize,
	}}
	// go-redis does not log in without a password, so the store would act as the default user.
	t.settings.Password, _ = parsed.User.Password()
	if t.settings.Password == "" && t.settings.Username != "" {
		return nil, errBadURL
	}
	database, defaultPort := strings.Trim(parsed.Path, "/"), "6379"
	if kind == "+sentinel" {
		t.settings.MasterName, database, _ = strings.Cut(database, "/")
		defaultPort = "26379"
	}
	t.settings.DB, err = strconv.Atoi(cmp.Or(database, "0"))
	if err != nil || t.settings.DB < 0 {
		return nil, errBadURL
	}
	for host := range strings.SplitSeq(hosts, ",") {
		address := url.URL{Host: host}
		name := address.Hostname()
		if name == "" || (strings.Contains(name, ":") && host[0] != '[') {
			return nil, errBadURL
		}
		t.settings.Addrs = append(t.settings.Addrs, net.JoinHostPort(name, cmp.Or(address.Port(), defaultPort)))
	}
	if (kind == "" && len(t.settings.Addrs) > 1) || (kind == "+sentinel" && t.settings.MasterName == "") ||
		(kind == "+cluster" && t.settings.DB != 0) {
		return nil, errBadURL
	}
	t.options.storeName = fmt.Sprint(t.settings.Addrs, t.settings.MasterName, t.settings.DB)
	return t, t.readParameters(parsed.RawQuery, usesTLS)
}

// readParameters applies the URL's query parameters. It returns errBadParameter if one is unknown, has an invalid value,
// or does not apply to the URL's scheme.
func (config *urlConfig) readParameters(rawQuery string, usesTLS bool) error {
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return errBadParameter
	}
	for name := range query {
		value, valid := query.Get(name), false
		number, err := strconv.Atoi(value)
		switch name {
		case "durability":
			config.options.Durability = Durability(value)
			valid = value != "" && Options{Durability: config.options.Durability}.validate() == nil
		case "replicas":
			config.options.Replicas, valid = &number, err == nil && number >= 0
		case "fsync":
			config.options.Fsync, valid = new(value == "true"), value == "true" || value == "false"
		case "pool_size":
			config.settings.PoolSize, valid = number, err == nil && number > 0
		case "sentinel_username":
			config.settings.SentinelUsername, valid = value, config.settings.MasterName != ""
		case "sentinel_password":
			config.settings.SentinelPassword, valid = value, config.settings.MasterName != ""
		case "ca", "cert", "server_name":
			valid = usesTLS && value != ""
		case "key":
			valid = query.Has("cert")
		}
		if !valid {
			return errBadParameter
		}
	}
	if usesTLS {
		config.settings.TLSConfig, err = loadTLSConfig(query.Get("ca"), query.Get("cert"), query.Get("key"), query.Get("server_name"))
	}
	return err
}

// loadTLSConfig makes each connection verify the host that it dials, or serverName if that is not empty.
func loadTLSConfig(ca, cert, key, serverName string) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: serverName}
	if ca != "" {
		text, err := os.ReadFile(ca)
		if err != nil {
			return nil, fmt.Errorf("cannot read the Redis URL's ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("the Redis URL's ca, %s, holds no PEM certificate", ca)
		}
	}
	if cert != "" {
		pair, err := tls.LoadX509KeyPair(cert, cmp.Or(key, cert))
		if err != nil {
			return nil, fmt.Errorf("cannot load the Redis URL's cert and key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func (config *urlConfig) newClient() redis.UniversalClient {
	o := config.settings
	o.MaxActiveConns = o.PoolSize
	o.PipelinePoolSize = -1 // Pipelines would get a second pool.
	o.ReadBufferSize, o.WriteBufferSize = redis.DefaultPipelineBufferSize, redis.DefaultPipelineBufferSize
	o.ContextTimeoutEnabled = true
	o.DialTimeout, o.ReadTimeout, o.WriteTimeout = attemptTimeout, attemptTimeout, attemptTimeout
	o.DialerRetries = 1
	// Store.runWithRetries retries instead, since a retried claim must set isRetryArg.
	o.MaxRetries = -1
	// RESP3 would add a check for pushed messages to every call.
	o.Protocol = 2
	o.DisableIdentity = true
	o.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return redis.NewUniversalClient(&o)
}
