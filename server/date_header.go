package server

import (
	"net/http"
	"sync/atomic"
	"time"
)

// formattedDate is the value of the Date header during one second.
type formattedDate struct {
	unixSeconds int64
	values      []string
}

var latestDate atomic.Pointer[formattedDate]

// setDefaultDate sets the Date header to now, unless a channel or a middleware has set it.
// It formats each second once, whereas net/http would format the time for every response.
func setDefaultDate(header http.Header, now time.Time) {
	if _, isSet := header["Date"]; isSet {
		return
	}
	date := latestDate.Load()
	if date == nil || date.unixSeconds != now.Unix() {
		date = &formattedDate{now.Unix(), []string{now.UTC().Format(http.TimeFormat)}}
		latestDate.Store(date)
	}
	header["Date"] = date.values
}
