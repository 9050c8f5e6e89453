package model

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/sluice/sluice/internal/jsoncodec"
)

// AnyRevision in a Precondition matches every resource that exists.
const AnyRevision = "*"

// Precondition lists the revisions at which a resource may be changed. The empty revision is that
// of a resource that does not exist. A nil Precondition always holds.
type Precondition []string

// Check returns ErrPreconditionFailed unless the resource's current revision is listed.
func (p Precondition) Check(kind, name, current string) error {
	switch {
	case p == nil, slices.Contains(p, current), current != "" && slices.Contains(p, AnyRevision):
		return nil
	case current == "":
		return ErrPreconditionFailed.Errorf("the %s %q no longer exists: create it without a revision", kind, name)
	case slices.Contains(p, ""):
		return ErrPreconditionFailed.Errorf("the %s %q already exists: choose another name, or edit it", kind, name)
	}
	return ErrPreconditionFailed.Errorf("the %s %q was modified after it was read: read it again, then repeat the change", kind, name)
}

// HashRevision derives a revision from settings that hold no secret.
func HashRevision[T *Caps | NotifyConfig | Schedule | Endpoint](settings T) string {
	encoded, _ := jsoncodec.Marshal(settings) // Settings that were stored as JSON always encode.
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:12])
}
