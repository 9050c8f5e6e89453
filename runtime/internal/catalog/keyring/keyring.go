// Package keyring encrypts secrets with AES-256-GCM, under keys that are never in the store.
//
// A ciphertext is its key's 8-byte fingerprint, a random 12-byte nonce, the encrypted value and a 16-byte tag.
package keyring

import (
	"cmp"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

const (
	keyBytes         = 32
	fingerprintBytes = 8
)

// ErrCorrupt means that a ciphertext was modified, or was copied from another tenant, channel or name.
var ErrCorrupt = errors.New("the ciphertext failed authentication")

// MissingKeyError means that a ciphertext needs a key that is not in the Keyring.
type MissingKeyError struct{ Fingerprint string }

func (e *MissingKeyError) Error() string {
	return fmt.Sprintf("the secret key %s is missing: add it to SLUICE_SECRET_KEY (Config.SecretKey in Go)", e.Fingerprint)
}

type key struct {
	fingerprint string
	// header is the fingerprint as bytes, and encoded the key as Base64.
	header  []byte
	encoded string
	aead    cipher.AEAD
}

// Keyring is an immutable list of keys. The first, the primary, encrypts; all decrypt. The zero Keyring is empty.
type Keyring struct{ keys []key }

// GenerateKey returns a random key as Base64.
func GenerateKey() string {
	material := make([]byte, keyBytes)
	rand.Read(material)
	return base64.StdEncoding.EncodeToString(material)
}

// Parse reads keys that are separated by commas or white space. Its error never quotes text.
func Parse(text string) (keys Keyring, err error) {
	fields := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == '\uFEFF' || unicode.IsSpace(r) })
	for index, field := range fields {
		material, err := hex.DecodeString(field)
		if err != nil {
			material, err = base64.RawStdEncoding.DecodeString(base64Normalizer.Replace(field))
		}
		if err != nil || len(material) != keyBytes {
			return Keyring{}, fmt.Errorf("key %d is not %d random bytes in Base64 or hexadecimal: generate one with `sluice key generate`", index+1, keyBytes)
		}
		derived, err := deriveKey(material)
		if err != nil {
			return Keyring{}, err
		}
		keys = keys.Append(Keyring{[]key{derived}})
	}
	return keys, nil
}

var base64Normalizer = strings.NewReplacer("-", "+", "_", "/", "=", "")

// deriveKey expands material into a cipher key and a fingerprint, so that the fingerprint reveals nothing about the key.
func deriveKey(material []byte) (key, error) {
	expanded, err := hkdf.Key(sha256.New, material, nil, "sluice secrets", keyBytes+fingerprintBytes)
	if err != nil {
		return key{}, err
	}
	block, err := aes.NewCipher(expanded[:keyBytes])
	if err != nil {
		return key{}, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	header := expanded[keyBytes:]
	return key{fingerprint: hex.EncodeToString(header), header: header, encoded: base64.StdEncoding.EncodeToString(material), aead: aead}, err
}

// Append returns k followed by the keys of other that k lacks.
func (k Keyring) Append(other Keyring) Keyring {
	keys := slices.Clip(k.keys)
	for _, candidate := range other.keys {
		if !k.Contains(candidate.fingerprint) {
			keys = append(keys, candidate)
		}
	}
	return Keyring{keys}
}

// IsEmpty reports whether there is no key.
func (k Keyring) IsEmpty() bool { return len(k.keys) == 0 }

// Primary is the fingerprint of the key that encrypts, or "" if there is none.
func (k Keyring) Primary() string {
	if k.IsEmpty() {
		return ""
	}
	return k.keys[0].fingerprint
}

// String lists the fingerprints, so that formatting a Keyring prints no key.
func (k Keyring) String() string {
	fingerprints := make([]string, len(k.keys))
	for index := range k.keys {
		fingerprints[index] = k.keys[index].fingerprint
	}
	return cmp.Or(strings.Join(fingerprints, ", "), "none")
}

func (k Keyring) findIndex(fingerprint string) int {
	return slices.IndexFunc(k.keys, func(candidate key) bool { return candidate.fingerprint == fingerprint })
}

// Contains reports whether a key has this fingerprint.
func (k Keyring) Contains(fingerprint string) bool { return k.findIndex(fingerprint) >= 0 }

// WithPrimary moves the key with this fingerprint to the front, if k contains it.
func (k Keyring) WithPrimary(fingerprint string) Keyring {
	index := k.findIndex(fingerprint)
	if index <= 0 {
		return k
	}
	return Keyring{k.keys[index : index+1]}.Append(k)
}

// Encrypt binds plaintext to scope, which Decrypt must be given too. k must not be empty.
func (k Keyring) Encrypt(plaintext []byte, scope ...string) []byte {
	primary := &k.keys[0]
	return primary.aead.Seal(slices.Clone(primary.header), nil, plaintext, encodeScope(scope))
}

// Decrypt fails with ErrCorrupt or a *MissingKeyError.
func (k Keyring) Decrypt(ciphertext []byte, scope ...string) ([]byte, error) {
	fingerprint := GetFingerprint(ciphertext)
	if fingerprint == "" {
		return nil, ErrCorrupt
	}
	index := k.findIndex(fingerprint)
	if index < 0 {
		return nil, &MissingKeyError{fingerprint}
	}
	plaintext, err := k.keys[index].aead.Open(nil, nil, ciphertext[fingerprintBytes:], encodeScope(scope))
	if err != nil {
		return nil, ErrCorrupt
	}
	return plaintext, nil
}

// GetFingerprint identifies the key of ciphertext. It returns "" if ciphertext is too short to have one.
func GetFingerprint(ciphertext []byte) string {
	if len(ciphertext) < fingerprintBytes {
		return ""
	}
	return hex.EncodeToString(ciphertext[:fingerprintBytes])
}

// encodeScope prefixes each part with its length, so that no two scopes have the same encoding.
func encodeScope(scope []string) (encoded []byte) {
	for _, part := range scope {
		encoded = append(binary.AppendUvarint(encoded, uint64(len(part))), part...)
	}
	return encoded
}
