package redisqueue

import "github.com/redis/go-redis/v9"

// CheckURL returns an error unless Open can parse url. The error never quotes url.
func CheckURL(url string) error {
	_, err := parseURL(url, Options{})
	return err
}

// NewClient returns a plain RESP2 client of the Redis at url, for a component other than the store that accepts the same URLs.
// The client does not retry, and ignores the durability parameters.
func NewClient(url string) (redis.UniversalClient, error) {
	config, err := parseURL(url, Options{})
	if err != nil {
		return nil, err
	}
	return config.newClient(), nil
}
