package checker

import (
	"github.com/sluice/sluice/internal/statehistory"
	"github.com/sluice/sluice/tests/faults/plan"
)

// checkTransactions requires the Transaction messages that succeeded to be serializable.
func (c *historyChecker) checkTransactions() {
	var transactions []statehistory.Transaction
	for _, e := range c.outcomeGroups {
		if e.first.Channel == plan.Transaction && e.first.ResultKind == Succeeded {
			transactions = append(transactions, statehistory.ParseTransaction(e.first.Label, e.first.Reads))
		}
	}
	if err := statehistory.CheckSerializable(transactions, c.TransactionState); err != nil {
		c.report(NotSerializable, "%v", err)
	}
}
