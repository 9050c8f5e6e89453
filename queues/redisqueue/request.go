package redisqueue

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/redis/go-redis/v9"
)

// request is one call of a function on one tenant. Every request is safe to retry.
type request struct {
	function *luaFunction
	tenant   string
	args     []any
	// isRetryArg, if set, points to the element of args that tells the function that it may have run already.
	isRetryArg *any
	// channelArg, for a commit, points to the element of args that names the wake-up channel.
	channelArg *any
	// drainOnlyArg, for a commit, points to the element of args that restricts the batch to draining commits.
	drainOnlyArg *any
	// durabilityError is set if any attempt found the master below the durability level.
	durabilityError error
	// staged holds keys and values that exist only while the function runs.
	staged     []any
	stagedKeys []any
	// claim, unless nil, is sent with the first attempt of a commit.
	claim *joinedClaim
}

func (r *request) stage(value []byte) (key string) {
	key = stagingKey(r.tenant, len(r.stagedKeys))
	r.staged, r.stagedKeys = append(r.staged, key, value), append(r.stagedKeys, key)
	return key
}

func (s *Store) call(ctx context.Context, f *luaFunction, tenant string, args ...any) (reply, error) {
	return s.execute(ctx, &request{function: f, tenant: tenant, args: args})
}

// execute runs r with retries. It migrates a format 1 tenant, and loads the library if the master lacks it.
func (s *Store) execute(ctx context.Context, r *request) (result reply, err error) {
	if err := s.getFormatError(); err != nil {
		return nil, err
	}
	key := tenantKey(r.tenant)
	err = s.runWithRetries(ctx, key, func(ctx context.Context, m *master, server *serverInfo, isRetry bool) error {
		if isRetry && r.isRetryArg != nil {
			*r.isRetryArg = 1
		}
		policy := &ackPolicy{}
		if r.channelArg != nil {
			*r.channelArg, policy = server.channel, &server.ackPolicy
			if server.durabilityError != nil {
				*r.drainOnlyArg, r.durabilityError = 1, server.durabilityError
			}
		}
		result, err = s.callFunction(ctx, m, key, r, policy)
		if err != nil && redis.HasErrorPrefix(err, olderFormatCode) {
			_, err = s.callFunction(ctx, m, key, &request{function: migrateFunction}, &ackPolicy{})
			if err == nil {
				result, err = s.callFunction(ctx, m, key, r, policy)
			}
		}
		return err
	})
	return result, err
}

func (s *Store) callFunction(ctx context.Context, m *master, key string, r *request, policy *ackPolicy) (reply, error) {
	call := func(verb, code string) (reply, error) {
		commands := []noRetryCommand{s.buildCommand(ctx, verb, code, key, r.args)}
		if r.claim != nil && !r.claim.isSent {
			r.claim.isSent, commands = true, append(commands, s.buildCommand(ctx, "fcall", claimFunction.name, key, r.claim.args))
		}
		return r.send(ctx, m.client, commands, policy)
	}
	if result, err := call("fcall", r.function.name); err == nil || !redis.HasErrorPrefix(err, "Function not found") {
		return result, explainMissingCommand(err)
	}
	if err := m.client.FunctionLoadReplace(ctx, buildLibrarySource()).Err(); err == nil {
		return call("fcall", r.function.name)
	} else if !isOutOfMemory(err) || len(r.staged) > 0 {
		return nil, explainMissingCommand(err)
	}
	return call("eval", r.function.buildScript())
}

// explainMissingCommand names the requirement if err says that FCALL or FUNCTION LOAD is unknown or denied.
func explainMissingCommand(err error) error {
	if err == nil || !missingCommand.MatchString(err.Error()) {
		return err
	}
	return unsupportedServerError{fmt.Errorf("it does not run Redis Functions: Sluice needs FCALL and FUNCTION LOAD, so use Redis 7.0 or later, "+
		"or Valkey, with a user that is allowed both (%w)", err)}
}

var missingCommand = regexp.MustCompile(`(?i)^(ERR unknown (sub)?command|NOPERM .*'(fcall|function))`)

// buildCommand also declares, on a Cluster, a key that never exists. A master that is migrating a slot replies ASK
// or TRYAGAIN, and runs nothing, if it lacks any declared key. So no function sees a tenant whose keys are on two
// masters.
func (s *Store) buildCommand(ctx context.Context, verb, code, key string, args []any) noRetryCommand {
	all := append(make([]any, 0, 5+len(args)), verb, code, 1, key)
	if s.cluster != nil {
		all[2], all = 2, append(all, key+absentSuffix)
	}
	return noRetryCommand{redis.NewCmd(ctx, append(all, args...)...)}
}

// noRetryCommand disables the automatic retries of a caller's client, since a retried claim must set isRetryArg.
type noRetryCommand struct{ *redis.Cmd }

func (noRetryCommand) NoRetry() bool { return true }

// send returns the reply to the first of commands. A second is r.claim.
func (r *request) send(ctx context.Context, client *redis.Client, commands []noRetryCommand, policy *ackPolicy) (reply, error) {
	isTransaction := len(r.staged) > 0 || len(commands) > 1
	if !isTransaction && !policy.requiresWait() {
		if err := client.Process(ctx, commands[0]); err != nil {
			return nil, err
		}
		return commands[0].Slice()
	}
	// MULTI and EXEC are explicit, because the waits must follow it on its connection and would not block inside it.
	pipe, firstIndex := client.Pipeline(), 0
	if isTransaction {
		pipe.Do(ctx, "multi")
	}
	if len(r.staged) > 0 {
		pipe.MSet(ctx, r.staged...)
		firstIndex++
	}
	for _, command := range commands {
		_ = pipe.Process(ctx, command) // It only queues the command.
	}
	if len(r.staged) > 0 {
		pipe.Do(ctx, append([]any{"del"}, r.stagedKeys...)...)
	}
	resultCommand := commands[0].Cmd
	if isTransaction {
		resultCommand = pipe.Do(ctx, "exec")
	}
	checkWaits := policy.queueWaits(ctx, pipe)
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, err
	}
	results, err := resultCommand.Slice()
	if err != nil {
		return nil, err
	}
	if !isTransaction {
		return results, checkWaits()
	}
	var claimReply reply
	if len(commands) > 1 {
		claimReply, _ = results[firstIndex+1].([]any) // A claim that failed is repeated by itself.
		results[firstIndex+1] = nil
	}
	if i := slices.IndexFunc(results, func(value any) bool { _, failed := value.(error); return failed }); i >= 0 {
		return nil, results[i].(error)
	}
	if err = checkWaits(); err == nil && claimReply != nil {
		r.claim.reply = claimReply
	}
	return reply(results).getArray(firstIndex), err
}

// isOutOfMemory also detects a transaction that was aborted after its commands were queued.
func isOutOfMemory(err error) bool {
	return redis.IsOOMError(err) || redis.HasErrorPrefix(err, "EXECABORT Transaction discarded because of: OOM")
}
