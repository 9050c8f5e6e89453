package model

import (
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"fmt"

	"github.com/sluice/sluice/abi"
)

// The limits of a Warmup.
const (
	MaxWarmupSamples = 8
	// MaxWarmupBytes is for all the documents together.
	MaxWarmupBytes = 256 << 10
)

// Sample is a document that a guest processes before its snapshot is taken.
type Sample struct {
	Document    []byte `json:"document"`
	ContentType string `json:"contentType,omitzero"`
}

// Warmup is the samples of one version, in the order in which they run.
type Warmup []Sample

// Check returns an error if w exceeds a limit, or has an invalid content type.
func (w Warmup) Check() error {
	if len(w) > MaxWarmupSamples {
		return ErrInvalid.Errorf("warmup has %d samples: use at most %d", len(w), MaxWarmupSamples)
	}
	totalBytes := 0
	for i, sample := range w {
		if err := abi.CheckContentType(sample.ContentType); err != nil {
			return ErrInvalid.Errorf("warmup sample %d: %w", i+1, err)
		}
		totalBytes += len(sample.Document)
	}
	if totalBytes > MaxWarmupBytes {
		return ErrTooLarge.Errorf("the warmup samples have %d bytes: use at most %d in total", totalBytes, MaxWarmupBytes)
	}
	return nil
}

// Hash identifies the samples, as in ChannelInfo.WarmupHash. It is empty if there are none.
func (w Warmup) Hash() string {
	if len(w) == 0 {
		return ""
	}
	hash := sha256.New()
	for _, sample := range w {
		_, _ = fmt.Fprintf(hash, "%q %d %s", sample.ContentType, len(sample.Document), sample.Document) // never fails
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// ComputeVersion returns the ChannelInfo.Version of module when it is deployed with warmup.
func ComputeVersion(module []byte, warmup Warmup) string {
	sum := sha256.Sum256(module)
	if len(warmup) > 0 {
		// Tenants share compiled code by version, so no upload's SHA-256 may be able to equal this one.
		sum = sha512.Sum512_256(append(sum[:], warmup.Hash()...))
	}
	return hex.EncodeToString(sum[:])
}
