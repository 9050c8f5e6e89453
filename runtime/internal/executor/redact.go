package executor

// Redact removes from text the secrets of the run's channel and of its callers, which may have passed theirs to it.
func (r *Run) Redact(text string) string {
	for run := range r.listCallers() {
		text = run.channel.Redact(text)
	}
	return text
}

// MaxSecretLength implements processor.Redactor.
func (r *Run) MaxSecretLength() (maxLength int) {
	for run := range r.listCallers() {
		maxLength = max(maxLength, run.channel.MaxRedactedLength())
	}
	return maxLength
}

// redactedError wraps an error, and replaces its message with text.
type redactedError struct {
	text string
	error
}

func (e redactedError) Error() string { return e.text }

func (e redactedError) Unwrap() error { return e.error }

func (r *Run) redactError(err error) error {
	if err == nil {
		return nil
	}
	return redactedError{r.Redact(err.Error()), err}
}
