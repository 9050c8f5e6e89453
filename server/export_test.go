package server

import "net/http"

// ListRoutes returns the routes of a handler from New, in the form "GET /v1/channels/:name".
func ListRoutes(handler http.Handler) (lines []string) {
	for _, route := range handler.(*server).router.Router().Routes() {
		lines = append(lines, route.Method+" "+route.Path)
	}
	return lines
}
