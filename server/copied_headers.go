package server

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/runtime/model"
)

// copyHeaders sets the register prefix+name, in lower case, for each of names that the request has. It omits credentials for this server.
func (rc *requestContext) copyHeaders(registers runtime.Registers, prefix string, names []string) {
	for _, name := range names {
		name = strings.ToLower(name)
		switch values := rc.request.Header.Values(name); {
		case name == "host":
			registers[prefix+name] = rc.request.Host // net/http removes it from the header.
		case values == nil, name == "authorization" && rc.hasServerCredentials(values):
		default:
			registers[prefix+name] = strings.Join(values, ", ")
		}
	}
}

// hasServerCredentials reports whether the lines of the Authorization header identify a caller, or have a token of this server.
func (rc *requestContext) hasServerCredentials(lines []string) bool {
	if slices.ContainsFunc(lines, rc.server.containsToken) {
		return true
	}
	_, err := rc.server.identify(rc.request)
	return err == nil
}

// containsToken reports whether authorization has a token of this server, even a revoked one or one in a scheme other than Bearer.
func (s *server) containsToken(authorization string) bool {
	candidates := strings.Fields(authorization)
	if len(candidates) == 2 && strings.EqualFold(candidates[0], "Basic") {
		decoded, _ := base64.StdEncoding.DecodeString(candidates[1]) // After an error, it holds the valid prefix.
		user, password, _ := strings.Cut(string(decoded), ":")
		candidates = append(candidates, user, password)
	}
	return slices.ContainsFunc(candidates, func(candidate string) bool {
		return strings.Contains(candidate, model.TokenPrefix) || candidate != "" && s.isFirstToken(candidate)
	})
}
