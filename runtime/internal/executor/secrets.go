package executor

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/internal/jsoncodec"
	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/internal/catalog/keyring"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// A journal never records a secret read, so a replay reads the current value. That can diverge, so each
// checkpoint also stores the values that its instance read, encrypted, in the message's pin, as a fallback.

// maxSingleFallbacks is the largest number of changed secrets whose old values are tried one at a time before all together.
const maxSingleFallbacks = 3

// encryptedSegmentTag starts an encrypted journal segment. No event starts with it.
const encryptedSegmentTag = 0

// secretRead is the result of reading a secret, from the segment with index Segment onward.
type secretRead struct {
	Segment int    `json:"segment"`
	Value   string `json:"value,omitzero"`
	Found   bool   `json:"found,omitzero"`
}

// secretHistory is the plaintext of a pin.
type secretHistory struct {
	// Reads has an element for each change in a secret's result. A name that is absent was never found.
	Reads map[string][]secretRead `json:"reads,omitempty"`
	// JournalKey encrypts the segments in which a secret occurs, as when a response echoes one.
	JournalKey string `json:"journalKey,omitzero"`
}

func (h *secretHistory) getValue(name string, segment int) (value string, found bool) {
	for _, read := range slices.Backward(h.Reads[name]) {
		if read.Segment <= segment {
			return read.Value, read.Found
		}
	}
	return "", false
}

// addRead reports whether the history changed.
func (h *secretHistory) addRead(name string, read secretRead) bool {
	if value, found := h.getValue(name, read.Segment); value == read.Value && found == read.Found {
		return false
	}
	if h.Reads == nil {
		h.Reads = map[string][]secretRead{}
	}
	h.Reads[name] = append(h.Reads[name], read)
	return true
}

// secretTracker serves and records the secret reads of a stored message's module.
type secretTracker struct {
	// history is what this instance has read. stored is the pin's content at the start of the run, or nil until it is loaded.
	history secretHistory
	stored  *secretHistory
	// fallbackNames are the secrets that a replay reads from stored.
	fallbackNames []string
	// source has the current values. It was loaded when the message's checkpoint count was sourceCheckpoints.
	source            *catalog.Channel
	sourceCheckpoints int
	// hasRead is set by the first read. isDirty is true while the pin differs from history.
	hasRead, isDirty bool
}

// getSecret returns the value of the channel's secret name. A durable run also records which value it read in
// which journal segment, so that it can be replayed after the secret has been replaced.
func (r *Run) getSecret(name string) (processor.Answer, error) {
	source, d := r.channel, r.durable
	if d != nil {
		source = r.getSecretSource()
	}
	if err := source.DecryptionError(); err != nil {
		return processor.Answer{}, r.abort(err)
	}
	value, ok := source.Settings.Secrets[name]
	if d == nil {
		if root := r.root; root.metadata.WasValidated && source.IsSecretReplacedSince(name, root.metadata.Created) {
			root.hasReadReplacedSecret = true
		}
		return newLookupAnswer([]byte(value), ok), nil
	}
	tracker, pending := &d.secrets, d.journal.CountPendingSegments()
	segment := d.entry.CheckpointCount() - pending
	if pending > 0 && slices.Contains(tracker.fallbackNames, name) {
		value, ok = tracker.stored.getValue(name, segment)
	}
	changed := tracker.history.addRead(name, secretRead{Segment: segment, Value: value, Found: ok})
	tracker.isDirty = tracker.isDirty || changed || !tracker.hasRead
	tracker.hasRead = true
	if changed && ok && value != r.channel.Settings.Secrets[name] {
		r.redactHistory()
	}
	return newLookupAnswer([]byte(value), ok), nil
}

// getSecretSource reads the channel again after each wait, during which any node may have changed a secret.
func (r *Run) getSecretSource() *catalog.Channel {
	tracker := &r.durable.secrets
	if checkpoints := r.durable.entry.CheckpointCount(); checkpoints > tracker.sourceCheckpoints {
		tracker.source, tracker.sourceCheckpoints = r.Catalog.GetLatest(r.getLazyContext(), r.channel), checkpoints
	} else if tracker.source == nil {
		tracker.source = r.channel
	}
	return tracker.source
}

// redactHistory makes the run redact the values that it has read, besides its channel's.
func (r *Run) redactHistory() {
	var values []string
	for _, reads := range r.durable.secrets.history.Reads {
		for _, read := range reads {
			values = append(values, read.Value)
		}
	}
	r.channel = r.channel.WithRedactedValues(values)
}

// loadStoredSecrets sets the tracker's stored history. That stays nil if it is unknown what the message read.
func (r *Run) loadStoredSecrets(d *durableRun) error {
	if d.secrets.stored != nil {
		return nil
	}
	pin, err := r.Store.GetRecord(r.callerCtx, storage.PinKey(d.entry, d.entry.Progress.Checkpoint.ModuleVersion))
	if err != nil {
		return &InterruptError{abi.StatusCancelled, err.Error()}
	}
	history := new(secretHistory)
	switch kind, ciphertexts := storage.DecodePin(pin.Value); {
	case kind == storage.PinUntracked:
		var values map[string]string
		values, err = r.Catalog.GetFormat1Secrets(r.channel)
		if values == nil {
			return nil
		}
		for name, value := range values {
			history.addRead(name, secretRead{Value: value, Found: true})
		}
	case len(ciphertexts) > 0:
		var plaintext []byte
		plaintext, err = r.Catalog.DecryptPin(pin.Key, ciphertexts)
		if err == nil {
			err = jsoncodec.Unmarshal(plaintext, history)
		}
	}
	if err != nil {
		return model.ErrUnavailable.Errorf("cannot decrypt the secrets that the message read before its wait (%w); a redrive with restart does not need them", err)
	}
	d.secrets.stored = history
	return nil
}

// listFallbacks returns, in the order to try them, the sets of secrets to replay with their old values.
func (t *secretTracker) listFallbacks() (fallbacks [][]string) {
	if t.stored == nil {
		return nil
	}
	changed := map[string]bool{}
	for name, reads := range t.stored.Reads {
		value, ok := t.source.Settings.Secrets[name]
		if len(reads) > 1 || reads[0].Value != value || reads[0].Found != ok {
			changed[name] = true
		}
	}
	// A secret that was added after the message had looked for it has changed too.
	for name, reads := range t.history.Reads {
		if _, found := t.stored.getValue(name, reads[0].Segment); !found {
			changed[name] = true
		}
	}
	names := slices.Sorted(maps.Keys(changed))
	if len(names) == 0 {
		return nil
	}
	if len(names) > 1 && len(names) <= maxSingleFallbacks {
		fallbacks = slices.Collect(slices.Chunk(names, 1))
	}
	// The last replay reads every secret as it was, including those that the failed one did not reach.
	all := slices.AppendSeq(names, maps.Keys(t.source.Settings.Secrets))
	return append(fallbacks, all)
}

// retryReplay returns result, unless the step ended before completing its replay. Such a run has had
// no effect, so it is then repeated with the old values of the secrets that have changed.
func (r *Run) retryReplay(result StepResult, input Input) StepResult {
	d := r.durable
	canRetry := func() bool {
		return d.journal.CheckDivergence(true) != nil && r.stopCause.Load() == nil && r.ShutdownCtx.Err() == nil
	}
	if !d.secrets.hasRead || !canRetry() {
		return result
	}
	rewind := func() {
		d.journal.Close()
		d.journal.Open(r, d.segments, int64(r.Limits.Journal), r.Budget)
	}
	if err := r.loadStoredSecrets(d); err != nil {
		rewind() // Otherwise the divergence would be reported in place of err.
		return NewFailedResult(err)
	}
	for _, names := range d.secrets.listFallbacks() {
		rewind()
		d.secrets.fallbackNames, d.secrets.history.Reads = names, nil
		r.deferTimeout, r.rejectedRecords = 0, nil
		r.mu.Lock()
		r.deadline, r.ctx = time.Time{}, nil
		r.mu.Unlock()
		result = r.runInSlot(abi.StepProcess, input)
		if !canRetry() {
			break
		}
	}
	return result
}

// encryptSegment returns events in their stored form, which is encrypted if they contain a secret.
// It also returns the message's pin, or nil if that is unchanged.
func (r *Run) encryptSegment(events []byte) (stored, pin []byte, err error) {
	entry, tracker := r.durable.entry, &r.durable.secrets
	history := &tracker.history
	if r.Catalog.Keys.IsEmpty() && len(history.Reads) > 0 {
		return events, storage.EncodePin(storage.PinUntracked), nil
	}
	if len(history.Reads) > 0 && r.Redact(string(events)) != string(events) {
		if history.JournalKey == "" {
			history.JournalKey, tracker.isDirty = keyring.GenerateKey(), true
		}
		journalKeys, err := keyring.Parse(history.JournalKey)
		if err != nil {
			return nil, nil, err
		}
		events = append([]byte{encryptedSegmentTag}, journalKeys.Encrypt(events, strconv.Itoa(entry.CheckpointCount()))...)
	}
	if !tracker.isDirty && entry.CheckpointCount() > 0 {
		return events, nil, nil
	}
	tracker.isDirty = false
	if len(history.Reads) == 0 && history.JournalKey == "" {
		return events, storage.EncodePin(storage.PinTracked), nil
	}
	plaintext, _ := jsoncodec.Marshal(history) // Strings and numbers cannot fail to encode.
	if len(plaintext) > int(r.Limits.Journal) {
		return nil, nil, fmt.Errorf("the secrets that the message has read are past the journal limit of %s: wait in a message of its own, or raise the limit", r.Limits.Journal)
	}
	ciphertexts := r.Catalog.EncryptPin(entry.Channel, storage.PinKey(entry, r.channel.Release.Hash), plaintext)
	return events, storage.EncodePin(storage.PinTracked, ciphertexts...), nil
}

// decryptSegments decrypts, in place, the segments that encryptSegment encrypted.
func (r *Run) decryptSegments(d *durableRun) error {
	for index := range d.segments {
		segment := &d.segments[index]
		if len(segment.Events) == 0 || segment.Events[0] != encryptedSegmentTag {
			continue
		}
		if err := r.loadStoredSecrets(d); err != nil {
			return err
		}
		if d.secrets.stored == nil {
			return storage.ErrJournalDamaged
		}
		d.secrets.history.JournalKey = d.secrets.stored.JournalKey
		journalKeys, err := keyring.Parse(d.secrets.stored.JournalKey)
		if err == nil {
			segment.Events, err = journalKeys.Decrypt(segment.Events[1:], strconv.Itoa(d.skippedCount+index))
		}
		if err != nil {
			return storage.ErrJournalDamaged
		}
	}
	return nil
}
