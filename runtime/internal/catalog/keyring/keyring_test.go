package keyring

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func mustParse(t testing.TB, text string) Keyring {
	t.Helper()
	keys, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return keys
}

func TestParseAcceptsEachEncodingOfAKey(t *testing.T) {
	material := bytes.Repeat([]byte{0xfb, 0xff}, keyBytes/2)
	standard := base64.StdEncoding.EncodeToString(material)
	expected := mustParse(t, standard).Primary()
	for _, text := range []string{hex.EncodeToString(material), base64.RawURLEncoding.EncodeToString(material), "\uFEFF" + standard + "\r\n", standard + ", " + standard} {
		if got := mustParse(t, text).String(); got != expected {
			t.Errorf("Parse(%q) has the fingerprints %s, expected %s", text, got, expected)
		}
	}
}

func TestKeysAreNeverPrinted(t *testing.T) {
	key := GenerateKey()
	_, err := Parse(key + "," + key[:30])
	if printed := fmt.Sprintf("%v %+v", err, mustParse(t, key)); err == nil || strings.Contains(printed, key[:30]) {
		t.Errorf("got %q, expected an error and no part of the key", printed)
	}
}

func TestDecryptRejectsAnyModification(t *testing.T) {
	random, keys := rand.NewChaCha8([32]byte{1}), mustParse(t, GenerateKey())
	for size := range 50 {
		plaintext := make([]byte, size)
		_, _ = random.Read(plaintext)
		ciphertext := keys.Encrypt(plaintext, "tenant", "channel")
		if got, err := keys.Decrypt(ciphertext, "tenant", "channel"); err != nil || !bytes.Equal(got, plaintext) {
			t.Fatalf("got %x and %v, expected %x", got, err, plaintext)
		}
		for _, scope := range [][]string{{"tenantc", "hannel"}, {"other", "channel"}, {"tenant", "channel", ""}} {
			if _, err := keys.Decrypt(ciphertext, scope...); !errors.Is(err, ErrCorrupt) {
				t.Fatalf("got %v for the scope %q, expected ErrCorrupt", err, scope)
			}
		}
		for index := range ciphertext {
			modified := bytes.Clone(ciphertext)
			modified[index] ^= 1 << (random.Uint64() % 8)
			for _, invalid := range [][]byte{modified, ciphertext[:index]} {
				if got, err := keys.Decrypt(invalid, "tenant", "channel"); err == nil {
					t.Fatalf("got %x from a ciphertext modified at index %d, expected an error", got, index)
				}
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(GenerateKey() + "," + strings.Repeat("ab", keyBytes))
	f.Add("not a key")
	f.Fuzz(func(t *testing.T, text string) {
		keys, err := Parse(text)
		if err != nil || keys.IsEmpty() {
			return
		}
		saved := mustParse(t, keys.keys[0].encoded)
		if got, err := saved.Decrypt(keys.Encrypt([]byte(text))); err != nil || string(got) != text {
			t.Fatalf("got %q and %v, expected %q", got, err, text)
		}
	})
}
