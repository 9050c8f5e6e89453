package executor

import (
	"bytes"
	"testing"
	"testing/cryptotest"

	"github.com/sluice/sluice/runtime/internal/processor"
)

func TestReadRandomFillsEveryByte(t *testing.T) {
	for _, use := range []processor.RandomUse{processor.RandomForCrypto, processor.RandomForSeed} {
		for size := range 20 {
			seenBits := make([]byte, size)
			for range 64 {
				random := make([]byte, size)
				new(Run).ReadRandom(random, use)
				for index, value := range random {
					seenBits[index] |= value
				}
			}
			assertEqual(t, "the union of 64 readings", seenBits, bytes.Repeat([]byte{0xff}, size))
		}
	}
}

func TestRandomForCryptoComesFromCryptoRand(t *testing.T) {
	var readings [2][32]byte
	for index := range readings {
		cryptotest.SetGlobalRandom(t, 1)
		new(Run).ReadRandom(readings[index][:], processor.RandomForCrypto)
	}
	assertEqual(t, "the second reading from the same source", readings[1], readings[0])
}
