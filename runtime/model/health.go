package model

// StoreHealth describes a store that answers.
type StoreHealth struct {
	// Durability says what an acknowledged message survives.
	Durability string
	// WriteRefusal, unless empty, says why new messages are refused now, and the remedy.
	WriteRefusal string
	// DataLoss, unless empty, says that the store has lost acknowledged commits, and when that was detected.
	DataLoss string
}

// Err returns ErrUnavailable if the store refuses new messages.
func (h StoreHealth) Err() error {
	if h.WriteRefusal == "" {
		return nil
	}
	return ErrUnavailable.Errorf("new messages are refused: %s", h.WriteRefusal)
}
