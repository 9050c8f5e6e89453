package statehistory

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Transaction is a committed transaction. The value that it writes is its ID.
type Transaction struct {
	ID string
	// Reads has the value that it read from each key, which is empty for an absent key.
	Reads map[string]string
	// Writes lists the keys that it wrote, each of which is in Reads.
	Writes []string
}

// The anomalies that CheckSerializable reports.
var (
	ErrUncommittedRead = errors.New("read of an uncommitted value")
	ErrLostUpdate      = errors.New("lost update")
	ErrFinalState      = errors.New("wrong final state")
	ErrCycle           = errors.New("dependency cycle")
)

// keyVersion is one value of one key.
type keyVersion struct{ key, value string }

// CheckSerializable returns an error unless some serial order of transactions, starting from an
// empty state, gives each the values that it read and ends in finalState.
func CheckSerializable(transactions []Transaction, finalState map[string]string) error {
	// overwriters maps each version to the transaction that replaced it.
	overwriters, isCommitted := map[keyVersion]string{}, map[keyVersion]bool{}
	for _, transaction := range transactions {
		for _, key := range transaction.Writes {
			replaced := keyVersion{key, transaction.Reads[key]}
			if other, exists := overwriters[replaced]; exists {
				return fmt.Errorf("%w: %s and %s both replaced %s=%q", ErrLostUpdate, other, transaction.ID, key, replaced.value)
			}
			overwriters[replaced], isCommitted[keyVersion{key, transaction.ID}] = transaction.ID, true
		}
	}
	successors := map[string][]string{}
	for _, transaction := range transactions {
		for key, value := range transaction.Reads {
			version := keyVersion{key, value}
			if value != "" && !isCommitted[version] {
				return fmt.Errorf("%w: %s read %s=%q", ErrUncommittedRead, transaction.ID, key, value)
			}
			// A reader follows the version's writer, and precedes its overwriter.
			successors[value] = append(successors[value], transaction.ID)
			if overwriter, exists := overwriters[version]; exists && overwriter != transaction.ID {
				successors[transaction.ID] = append(successors[transaction.ID], overwriter)
			}
		}
	}
	if cycle := findCycle(transactions, successors); cycle != nil {
		return fmt.Errorf("%w: %s", ErrCycle, strings.Join(cycle, " -> "))
	}
	return checkFinalState(overwriters, isCommitted, finalState)
}

func checkFinalState(overwriters map[keyVersion]string, isCommitted map[keyVersion]bool, finalState map[string]string) error {
	for version := range isCommitted {
		if _, isReplaced := overwriters[version]; !isReplaced && finalState[version.key] != version.value {
			return fmt.Errorf("%w: %s is %q, expected %q", ErrFinalState, version.key, finalState[version.key], version.value)
		}
	}
	for key, value := range finalState {
		if !isCommitted[keyVersion{key, value}] {
			return fmt.Errorf("%w: %s is %q, which no committed transaction wrote", ErrFinalState, key, value)
		}
	}
	return nil
}

// findCycle returns the ids along a cycle, found by depth-first search, or nil if the graph has none.
func findCycle(transactions []Transaction, successors map[string][]string) []string {
	var path []string
	isOnPath, isVisited := map[string]bool{}, map[string]bool{}
	var visit func(id string) []string
	visit = func(id string) []string {
		if isOnPath[id] {
			return append(path[slices.Index(path, id):], id)
		}
		if isVisited[id] {
			return nil
		}
		isVisited[id], isOnPath[id], path = true, true, append(path, id)
		for _, successor := range successors[id] {
			if cycle := visit(successor); cycle != nil {
				return cycle
			}
		}
		isOnPath[id], path = false, path[:len(path)-1]
		return nil
	}
	for _, transaction := range transactions {
		if cycle := visit(transaction.ID); cycle != nil {
			return cycle
		}
	}
	return nil
}
