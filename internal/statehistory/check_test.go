package statehistory

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestCheckSerializableDetectsPlantedAnomalies(t *testing.T) {
	for name, test := range map[string]struct {
		// Each line is a program and, after a semicolon, its reads.
		lines    []string
		final    string
		expected error
	}{
		"serial":            {[]string{"t1 write:a;a=", "t2 read:a write:b;a=t1 b=", "t3 read:a read:b;a=t1 b="}, "a=t1 b=t2", nil},
		"lost update":       {[]string{"t1 write:a;a=", "t2 nested:a;a="}, "a=t2", ErrLostUpdate},
		"write skew":        {[]string{"t1 read:a write:b;a= b=", "t2 write:a read:b;a= b="}, "a=t2 b=t1", ErrCycle},
		"read skew":         {[]string{"t1 write:a write:b;a= b=", "t2 read:a read:b;a= b=t1"}, "a=t1 b=t1", ErrCycle},
		"circular flow":     {[]string{"t1 write:a read:b;a= b=t2", "t2 read:a write:b;a=t1 b="}, "a=t1 b=t2", ErrCycle},
		"long fork":         {[]string{"t1 write:a;a=", "t2 write:b;b=", "t3 read:a read:b;a=t1 b=", "t4 read:a read:b;a= b=t2"}, "a=t1 b=t2", ErrCycle},
		"read-only anomaly": {[]string{"t1 write:a;a=", "t2 read:a write:b;a= b=", "t3 read:a read:b;a=t1 b="}, "a=t1 b=t2", ErrCycle},
		"applied twice":     {[]string{"t1 write:a;a=t1"}, "a=t1", ErrCycle},
		"aborted read":      {[]string{"t2 read:a;a=t1"}, "", ErrUncommittedRead},
		"lost write":        {[]string{"t1 write:a;a=", "t2 write:a;a=t1"}, "a=t1", ErrFinalState},
		"aborted write":     {[]string{"t2 read:a;a="}, "a=t1", ErrFinalState},
	} {
		var transactions []Transaction
		for _, line := range test.lines {
			program, reads, _ := strings.Cut(line, ";")
			transactions = append(transactions, ParseTransaction(program, reads))
		}
		if err := CheckSerializable(transactions, ParseTransaction("final", test.final).Reads); !errors.Is(err, test.expected) {
			t.Errorf("%s: got %v, expected %v", name, err, test.expected)
		}
	}
}

// simulateHistory runs random programs in groups of groupSize, whose members read one snapshot. A member that
// would overwrite another's write aborts, so the isolation level is snapshot isolation.
func simulateHistory(seed uint64, groupSize int) (transactions []Transaction, state map[string]string) {
	random := rand.New(rand.NewPCG(seed, 0))
	state = map[string]string{}
	var snapshot map[string]string
	for index := range 200 {
		if index%groupSize == 0 {
			snapshot = maps.Clone(state)
		}
		program := GenerateProgram(random, fmt.Sprint("t", index))
		transaction, isAborted := ParseTransaction(program, ""), false
		for word := range strings.FieldsSeq(program) {
			if _, key, hasKey := strings.Cut(word, ":"); hasKey {
				transaction.Reads[key] = snapshot[key]
			}
		}
		for _, key := range transaction.Writes {
			isAborted = isAborted || state[key] != snapshot[key]
		}
		if isAborted {
			continue
		}
		for _, key := range transaction.Writes {
			state[key] = transaction.ID
		}
		transactions = append(transactions, transaction)
	}
	random.Shuffle(len(transactions), func(i, j int) { transactions[i], transactions[j] = transactions[j], transactions[i] })
	return transactions, state
}

func TestRandomHistoriesDistinguishSerialExecutionFromSnapshotIsolation(t *testing.T) {
	for seed := range uint64(20) {
		if err := CheckSerializable(simulateHistory(seed, 1)); err != nil {
			t.Errorf("seed %d, serial execution: got %v, expected no error", seed, err)
		}
		if err := CheckSerializable(simulateHistory(seed, 4)); !errors.Is(err, ErrCycle) {
			t.Errorf("seed %d, snapshot isolation: got %v, expected %v", seed, err, ErrCycle)
		}
	}
}
