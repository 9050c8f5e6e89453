// Package statehistory tests the isolation of keyed state. It generates random transactions, runs them in a
// handler, and checks that the resulting history is serializable.
package statehistory

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/sluice/sluice/guest-sdk/guest"
)

// A program is a transaction's id followed by its operations, separated by spaces. An operation is a
// name and, after a colon, a key. A write first reads its key, which reveals the order of the key's values.
const (
	operationRead        = "read"
	operationWrite       = "write"
	operationNestedWrite = "nested"
	operationEffect      = "effect"
)

// ReadsRegister is the return register that lists a program's reads, as "key=value" pairs.
const ReadsRegister = "reads"

// keyCount is small, so that transactions conflict.
const keyCount = 5

// GenerateProgram returns a random program that accesses two or three keys. The id must be unique, and have no spaces.
func GenerateProgram(random *rand.Rand, id string) string {
	operations := []string{operationRead, operationRead, operationRead, operationWrite, operationNestedWrite}
	words := []string{id}
	for _, keyIndex := range random.Perm(keyCount)[:2+random.IntN(2)] {
		words = append(words, fmt.Sprintf("%s:k%d", operations[random.IntN(len(operations))], keyIndex))
		if random.IntN(8) == 0 {
			words = append(words, operationEffect)
		}
	}
	return strings.Join(words, " ")
}

// RunProgram executes program, and sets ReadsRegister. The channel's handler must handle
// a call by running its document as a program. performEffect performs an external side effect.
func RunProgram(c *guest.Context, program string, performEffect func(id string) error) (err error) {
	words := strings.Fields(program)
	id := words[0]
	var pairs []string
	for _, word := range words[1:] {
		switch operation, key, _ := strings.Cut(word, ":"); operation {
		case operationEffect:
			err = performEffect(id)
		case operationNestedWrite:
			result := c.Call(c.Register("sys.channel"), []byte(id+" "+operationWrite+":"+key))
			pairs, err = append(pairs, c.Register("called."+ReadsRegister)), guest.Retry(result.Err())
		default:
			var value []byte
			value, err = c.State(key)
			pairs = append(pairs, key+"="+string(value))
			if operation == operationWrite {
				err = errors.Join(err, c.SetState(key, []byte(id)))
			}
		}
		if err != nil {
			return err
		}
	}
	c.Return(ReadsRegister, strings.Join(pairs, " "))
	return nil
}

// ParseTransaction describes a committed run of program, whose ReadsRegister was reads.
func ParseTransaction(program, reads string) Transaction {
	words := strings.Fields(program)
	transaction := Transaction{ID: words[0], Reads: map[string]string{}}
	for _, word := range words[1:] {
		if operation, key, _ := strings.Cut(word, ":"); operation == operationWrite || operation == operationNestedWrite {
			transaction.Writes = append(transaction.Writes, key)
		}
	}
	for pair := range strings.FieldsSeq(reads) {
		key, value, _ := strings.Cut(pair, "=")
		transaction.Reads[key] = value
	}
	return transaction
}
