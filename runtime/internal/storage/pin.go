package storage

import (
	"context"
	"slices"
)

// PinPrefix starts the key of every pin: a record that exists while a message has a journal, and prevents the deletion of
// its module version. Its value is a PinKind, followed, if the journal needs secrets, by a count and that many ciphertexts.
const PinPrefix = "pin/"

// PinKind is the first byte of a pin's value.
type PinKind byte

// These values are stored.
const (
	// PinUntracked does not record which secrets the message read. Format 1 wrote it,
	// and a node that has no secret key writes it for a message that read a secret.
	PinUntracked PinKind = 1
	// PinTracked holds every secret that the message read.
	PinTracked PinKind = 2
)

// EncodePin returns the value of a pin. ciphertexts hold the same plaintext under different keys, and so have equal lengths.
func EncodePin(kind PinKind, ciphertexts ...[]byte) []byte {
	value := []byte{byte(kind)}
	if len(ciphertexts) > 0 {
		value = append(value, byte(len(ciphertexts)))
	}
	return append(value, slices.Concat(ciphertexts...)...)
}

// DecodePin is the inverse of EncodePin. An empty value is PinUntracked.
func DecodePin(value []byte) (kind PinKind, ciphertexts [][]byte) {
	if len(value) == 0 {
		return PinUntracked, nil
	}
	if len(value) > 2 {
		ciphertextSize := (len(value) - 2) / max(int(value[1]), 1)
		ciphertexts = slices.Collect(slices.Chunk(value[2:], max(ciphertextSize, 1)))
	}
	return PinKind(value[0]), ciphertexts
}

func formatPinPrefix(channel, moduleVersion string) string {
	return PinPrefix + channel + "/" + moduleVersion + "/"
}

// PinKey returns the key of the pin of entry, whose journal was recorded on moduleVersion.
func PinKey(entry *Entry, moduleVersion string) string {
	return formatPinPrefix(entry.Channel, moduleVersion) + entry.ID.String()
}

// IsVersionPinned reports whether a message of channel needs moduleVersion for its replay.
func (s *TenantStore) IsVersionPinned(ctx context.Context, channel, moduleVersion string) (bool, error) {
	for _, err := range s.scanRecords(ctx, formatPinPrefix(channel, moduleVersion), 1) {
		return true, err
	}
	return false, nil
}

// FindUntrackedPin returns the key of an untracked pin of channel, or "". It first checks previousKey, an earlier result.
func (s *TenantStore) FindUntrackedPin(ctx context.Context, channel, previousKey string) (string, error) {
	for _, prefix := range []string{previousKey, PinPrefix + channel + "/"} {
		if prefix == "" {
			continue
		}
		for pin, err := range s.ScanRecords(ctx, prefix) {
			if kind, _ := DecodePin(pin.Value); err != nil || kind == PinUntracked {
				return pin.Key, err
			}
		}
	}
	return "", nil
}
