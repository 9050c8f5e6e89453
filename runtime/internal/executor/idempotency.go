package executor

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/sluice/sluice/runtime/internal/egress"
	"github.com/sluice/sluice/runtime/internal/storage"
)

const (
	lineRegister = "record.line"
	// maxUnansweredRequests bounds the idempotency keys that a checkpoint stores. The newest are kept.
	maxUnansweredRequests = 256
)

// requestHistory is the state from which the idempotency keys of a message's HTTP requests are derived.
type requestHistory struct {
	// keyCounts is the number of keys generated in the current segment, by fingerprint.
	keyCounts map[string]int
	// unanswered lists the requests that got no response, oldest first. It persists across checkpoints.
	unanswered []storage.RequestIdentity
}

// identifyRequest derives the idempotency key from the request's content, and not from its position in the run, which
// may differ between attempts. An identical request gets a new key only after the previous one got a response.
func (r *Run) identifyRequest(request egress.Request) storage.RequestIdentity {
	identity := r.takeIdentity(r.computeFingerprint(request))
	for run := r; run != nil; run = run.parent {
		if run.operation != nil && run.parent.durable != nil {
			run.operation.identities = append(run.operation.identities, identity)
		}
	}
	return identity
}

// takeIdentity removes an unanswered request from the history and returns it, or generates a new key.
func (r *Run) takeIdentity(fingerprint string) storage.RequestIdentity {
	root, history := r.root, &r.root.requests
	for index, earlier := range history.unanswered {
		if earlier.Fingerprint == fingerprint {
			history.unanswered = slices.Delete(history.unanswered, index, index+1)
			return earlier
		}
	}
	var segmentIndex int
	if root.durable != nil {
		segmentIndex = root.durable.entry.CheckpointCount()
	}
	if history.keyCounts == nil {
		history.keyCounts = map[string]int{}
	}
	history.keyCounts[fingerprint]++
	prefix := sha256.Sum256(fmt.Append(nil, fingerprint, " ", segmentIndex))
	return storage.RequestIdentity{Fingerprint: fingerprint, IdempotencyKey: fmt.Sprintf("%x-%d", prefix[:16], history.keyCounts[fingerprint])}
}

// computeFingerprint hashes no secret value, since a stored fingerprint would let a reader of the store test guesses of it.
func (r *Run) computeFingerprint(request egress.Request) string {
	metadata, hash, secrets := &r.root.metadata, sha256.New(), r.newSecretNameReplacer()
	if secrets != nil {
		request.URL = secrets.Replace(request.URL)
	}
	fmt.Fprintf(hash, "%s %d %t %q %q %q", r.getMessageID(), metadata.RestartCount, metadata.AttemptOutcome != nil, r.channel.Name, request.Method, request.URL)
	for run := range r.listCallers() {
		fmt.Fprintf(hash, "%q", run.task.Registers[lineRegister])
	}
	for _, name := range slices.Sorted(maps.Keys(request.Header)) {
		if !egress.IsIdentifyingHeader(name) {
			continue
		}
		for _, value := range request.Header[name] {
			// A secret is a credential in any header, and may be replaced between attempts.
			fmt.Fprintf(hash, " %q:%q", name, r.Redact(value))
		}
	}
	fmt.Fprintln(hash)
	if secrets != nil {
		_, _ = secrets.WriteString(hash, string(request.Body)) // A hash never fails.
	} else {
		hash.Write(request.Body)
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:16])
}

// newSecretNameReplacer replaces each secret's value, plain or percent-encoded, with its name, so that
// requests with different secrets stay distinct. It returns nil if there are no secrets.
func (r *Run) newSecretNameReplacer() *strings.Replacer {
	var replacements [][2]string
	addSecret := func(name, value string) {
		if value == "" {
			return
		}
		for _, text := range []string{value, url.QueryEscape(value), url.PathEscape(value)} {
			replacements = append(replacements, [2]string{text, "\x00" + name + "\x00"})
		}
	}
	for run := r; run != nil; run = run.parent {
		for name, value := range run.channel.Settings.Secrets {
			addSecret(name, value)
		}
		if run.durable != nil {
			for name, reads := range run.durable.secrets.history.Reads {
				for _, read := range reads {
					addSecret(name, read.Value)
				}
			}
		}
	}
	if len(replacements) == 0 {
		return nil
	}
	// The first match wins, so a value goes before its prefixes.
	slices.SortFunc(replacements, func(a, b [2]string) int { return slices.Compare(b[:], a[:]) })
	var pairs []string
	for _, replacement := range replacements {
		pairs = append(pairs, replacement[:]...)
	}
	return strings.NewReplacer(pairs...)
}

func (h *requestHistory) recordResult(identity storage.RequestIdentity, hasResponse bool) {
	if !hasResponse {
		h.unanswered = append(h.unanswered, identity)
	}
}

// endSegment returns the unanswered requests that a checkpoint stores, and keeps only those, as a replay would.
func (h *requestHistory) endSegment() []storage.RequestIdentity {
	h.keyCounts, h.unanswered = nil, h.unanswered[max(len(h.unanswered)-maxUnansweredRequests, 0):]
	return slices.Clone(h.unanswered)
}
