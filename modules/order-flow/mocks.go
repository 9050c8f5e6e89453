package main

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// newCustomersMock returns a service that has the country of two customers, and responds with 429 past two requests a second.
func newCustomersMock() http.Handler {
	countries := map[string]string{"/customers/acme": "US", "/customers/globex": "DE"}
	limiter := rate.NewLimiter(rate.Every(time.Second/2), 2)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch country, exists := countries[r.URL.Path]; {
		case !limiter.Allow():
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		case !exists:
			http.NotFound(w, r)
		default:
			fmt.Fprintf(w, `{"country":%q}`, country)
		}
	})
}

// partnerMock responds with 503 to the first request for each order, and records every later one.
type partnerMock struct {
	mutex sync.Mutex
	// requests has the path and body of the accepted requests, by idempotency key.
	requests map[string][]string
}

func (p *partnerMock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	p.mutex.Lock()
	defer p.mutex.Unlock()
	key := r.Header.Get("Idempotency-Key")
	accepted, isRetry := p.requests[key]
	if err != nil || !isRetry {
		p.requests[key] = accepted
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	p.requests[key] = append(accepted, r.URL.Path+" "+string(body))
	w.WriteHeader(http.StatusCreated)
}

// listOrders returns the accepted requests, sorted by idempotency key.
func (p *partnerMock) listOrders() (orders []string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, key := range slices.Sorted(maps.Keys(p.requests)) {
		orders = append(orders, p.requests[key]...)
	}
	return orders
}
