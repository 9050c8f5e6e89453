package server

import (
	"regexp"
	"strings"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
)

// preconditionHeaders are those of a route that calls parsePrecondition.
var preconditionHeaders = []string{api.HeaderIfMatch, api.HeaderIfNoneMatch}

// strongTag matches one entity tag of a list. No revision contains a comma or an asterisk.
var strongTag = regexp.MustCompile(`^"([^"*]+)"$`)

// parsePrecondition returns the revisions that If-Match or If-None-Match allows, as IfMatch takes them, or nil.
func (rc *requestContext) parsePrecondition() (revisions []string, err error) {
	ifMatch, ifNoneMatch := rc.request.Header[api.HeaderIfMatch], rc.request.Header[api.HeaderIfNoneMatch]
	switch {
	case ifNoneMatch != nil && (ifMatch != nil || strings.Join(ifNoneMatch, ",") != "*"):
		return nil, runtime.ErrInvalid.Errorf("If-None-Match takes only *, without If-Match, to create a resource that does not exist")
	case ifNoneMatch != nil:
		return []string{""}, nil
	case ifMatch == nil:
		return nil, nil
	}
	list := strings.Join(ifMatch, ",")
	if list == runtime.AnyRevision {
		return []string{runtime.AnyRevision}, nil
	}
	for item := range strings.SplitSeq(list, ",") {
		item = strings.TrimSpace(item)
		if tag := strongTag.FindStringSubmatch(item); tag != nil {
			revisions = append(revisions, tag[1])
		} else if !strings.HasPrefix(item, `W/"`) {
			return nil, runtime.ErrInvalid.Errorf(`If-Match is %.80q: send the ETag in its double quotes, or *`, list)
		}
	}
	if revisions == nil {
		return nil, runtime.ErrPreconditionFailed.Errorf("If-Match has only weak entity tags, which never match: remove the W/ that a compressing proxy added")
	}
	return revisions, nil
}

// sendRevision is like sendResult, and also sets the ETag header to revision.
func (rc *requestContext) sendRevision[T any](resource T, revision string, err error) error {
	if err == nil {
		rc.echo.Response().Header().Set(api.HeaderETag, `"`+revision+`"`)
	}
	return rc.sendResult(resource, err)
}
