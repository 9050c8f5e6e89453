package hostfunc

import (
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"hash"
)

// hashes holds the digests of the Web Cryptography API.
var hashes = map[string]func() hash.Hash{"SHA-1": sha1.New, "SHA-256": sha256.New, "SHA-384": sha512.New384, "SHA-512": sha512.New}

func init() {
	Register("computeDigest", func(args Args) (any, error) {
		newHash, err := findHash(args.String(0))
		if err != nil {
			return nil, err
		}
		return computeSum(newHash(), args.Bytes(1)), nil
	})
	Register("signHMAC", func(args Args) (any, error) { return signHMAC(args) })
	Register("verifyHMAC", func(args Args) (any, error) {
		signature, err := signHMAC(args)
		return err == nil && hmac.Equal(signature, args.Bytes(3)), err
	})
}

func findHash(name string) (func() hash.Hash, error) {
	if hashes[name] == nil {
		return nil, fmt.Errorf("the hash %.64q is not supported", name)
	}
	return hashes[name], nil
}

// signHMAC takes the hash's name, the key and the data.
func signHMAC(args Args) ([]byte, error) {
	newHash, err := findHash(args.String(0))
	if err != nil {
		return nil, err
	}
	return computeSum(hmac.New(newHash, args.Bytes(1)), args.Bytes(2)), nil
}

func computeSum(digest hash.Hash, data []byte) []byte {
	digest.Write(data)
	return digest.Sum(nil)
}
