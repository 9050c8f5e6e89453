package server

import (
	"crypto/subtle"
	"hash/maphash"
	"slices"
	"sync/atomic"
)

// FirstTokens is a set of first tokens that can be replaced while the server runs. The zero value is empty.
type FirstTokens struct {
	tokens atomic.Pointer[[]hashedToken]
}

// Set replaces the tokens. To replace one without downtime, set both, move the clients, and then set only the new one.
func (f *FirstTokens) Set(tokens ...string) {
	hashed := make([]hashedToken, len(tokens))
	for index, token := range tokens {
		hashed[index] = hashToken(token)
	}
	f.tokens.Store(&hashed)
}

// contains reports whether candidate is one of the tokens. f may be nil.
func (f *FirstTokens) contains(candidate hashedToken) bool {
	if f == nil {
		return false
	}
	tokens := f.tokens.Load()
	return tokens != nil && slices.ContainsFunc(*tokens, candidate.equals)
}

// hashedToken is a secret with its hash under tokenHashSeed.
type hashedToken struct {
	secret string
	hash   uint64
}

var tokenHashSeed = maphash.MakeSeed()

func hashToken(secret string) hashedToken {
	return hashedToken{secret, maphash.String(tokenHashSeed, secret)}
}

// equals takes the same time for every wrong token. It compares the hashes first, since ConstantTimeCompare reveals whether the lengths match.
func (t hashedToken) equals(other hashedToken) bool {
	return t.hash == other.hash && subtle.ConstantTimeCompare([]byte(t.secret), []byte(other.secret)) == 1
}
