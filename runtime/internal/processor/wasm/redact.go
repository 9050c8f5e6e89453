package wasm

// maxSecretLength returns the length of the longest secret to redact, or 0 if there is none.
func (inst *instance) maxSecretLength() int {
	if inst.task == nil || inst.task.Redactor == nil {
		return 0
	}
	return inst.task.Redactor.MaxSecretLength()
}

func (inst *instance) redact(text []byte) []byte {
	if inst.maxSecretLength() == 0 {
		return text
	}
	inst.memory.Unwatch()
	return []byte(inst.task.Redactor.Redact(string(text)))
}

// splitRedacted redacts text, which is a prefix of a longer text, and splits off a tail that may hold the start of a secret.
// The caller must prepend the tail to the next chunk, or discard it.
func (inst *instance) splitRedacted(text []byte) (head, tail []byte) {
	text = inst.redact(text)
	splitIndex := max(len(text)-inst.maxSecretLength(), 0)
	return text[:splitIndex], text[splitIndex:]
}

// setErrorText stores the guest's error message, redacted and truncated to maxErrorTextBytes.
func (inst *instance) setErrorText(text []byte) {
	if prefixBytes := maxErrorTextBytes + inst.maxSecretLength(); len(text) > prefixBytes {
		text, _ = inst.splitRedacted(text[:prefixBytes])
		if len(text) == 0 {
			text = []byte("the module's error is too long to show without its secrets")
		}
	} else {
		text = inst.redact(text)
	}
	inst.errorText = truncateToValidUTF8(text, maxErrorTextBytes)
}
